pegasus: "5.0"
replicas:
  - lfn: size.awk
    pfns: [{site: local, pfn: size.awk}]
