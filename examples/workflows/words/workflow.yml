# The words that two texts have in common. Each task waits for those that write its inputs.
pegasus: "5.0"
name: words

transformationCatalog:
  transformations:
    - name: vocabulary
      sites: [{name: local, type: stageable, pfn: vocabulary.sh}]
      profiles: {pegasus: {runtime: 0.1}}
    - name: comm
      sites: [{name: condorpool, type: installed, pfn: /usr/bin/comm}]
      profiles: {pegasus: {runtime: 0.1}}

replicaCatalog:
  replicas:
    - {lfn: first.txt, pfns: [{site: local, pfn: texts/north/tides.txt}]}
    - {lfn: second.txt, pfns: [{site: local, pfn: texts/south/winds.txt}]}

jobs:
  - id: first
    name: vocabulary
    arguments: [first.txt]
    stdout: first.words
    uses:
      - {lfn: first.txt, type: input}
      - {lfn: first.words, type: output, stageOut: false}
  - id: second
    name: vocabulary
    arguments: [second.txt]
    stdout: second.words
    uses:
      - {lfn: second.txt, type: input}
      - {lfn: second.words, type: output, stageOut: false}
  - id: both
    name: comm
    arguments: [-12, first.words, second.words]
    stdout: common.txt
    uses:
      - {lfn: first.words, type: input}
      - {lfn: second.words, type: input}
      - {lfn: common.txt, type: output, stageOut: true}
