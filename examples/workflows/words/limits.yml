# yaml-language-server: $schema=../../../schemas/limits.schema.json
# Each folder of texts stands for a file server, which bears two readers at a time.
- select: /texts/(\w+)/
  name: server_\1
  capacity: 2
