---
# Untested.
jdks: [8, 11, 17, 21, 25]
like: debian
