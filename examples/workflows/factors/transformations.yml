pegasus: "5.0"
transformations:
  - name: seq
    sites: [{name: condorpool, type: installed, pfn: /usr/bin/seq}]
    profiles: {pegasus: {runtime: 0.01}}
  - name: factor
    sites: [{name: condorpool, type: installed, pfn: /usr/bin/factor}]
    profiles: {pegasus: {runtime: 0.01}}
  - name: awk
    sites: [{name: condorpool, type: installed, pfn: /usr/bin/awk}]
    profiles: {pegasus: {runtime: 0.01}}
  - name: sort
    sites: [{name: condorpool, type: installed, pfn: /usr/bin/sort}]
    profiles: {pegasus: {runtime: 0.01}}
  - name: uniq
    sites: [{name: condorpool, type: installed, pfn: /usr/bin/uniq}]
    profiles: {pegasus: {runtime: 0.01}}
  - name: add
    sites: [{name: local, type: stageable, pfn: add.sh}]
    profiles: {pegasus: {runtime: 0.01}}
