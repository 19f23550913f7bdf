---
jdks: [17]
