---
# Untested.
jdks: [21]
like: rhel
