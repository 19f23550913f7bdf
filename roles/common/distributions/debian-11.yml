---
# Untested.
jdks: [11, 17]
