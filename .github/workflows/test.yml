---
name: test

"on":
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    # The lab needs root on Debian, and makes namespaces and mounts of its own.
    container:
      image: debian:12
      options: --privileged --init
    steps:
      - name: Install what a developer's machine has
        run: |
          apt-get update
          apt-get install --yes --no-install-recommends ca-certificates git make openssh-client python3
      - uses: actions/checkout@v5
        # The upgrade tests run the released commit.
        with: {fetch-depth: 0}
      # The checkout belongs to another account than the container's root.
      - run: HOME=/root git config --global safe.directory "$GITHUB_WORKSPACE"
      # GitHub moves HOME, but SSH goes by the account's own.
      - run: HOME=/root .ci/run
