---
# Untested.
jdks: [11, 17, 21]
like: rhel
