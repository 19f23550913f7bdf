{ print NF - 1 }
