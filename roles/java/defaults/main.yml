---
# meta/argument_specs.yml describes these.
java_state: started
java_version: null
java_archive: null
java_checksum: null
java_fallbacks: []
java_download: true
java_mirror: null
