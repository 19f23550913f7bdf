---
# Untested.
jdks: [21]
