"""One cluster, used as people use it. The tests leave it as they found it."""
