---
jdks: [21, 25]
packages:
  condor_master: [condor]
