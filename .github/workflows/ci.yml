name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  debian:
    name: ${{ matrix.script }} on Debian ${{ matrix.debian || 12 }}
    runs-on: ubuntu-24.04
    container:
      image: debian:${{ matrix.debian || 12 }}
      options: --init # tests wait for orphaned workers to be reaped
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        include:
          - script: ci/test
          - script: ci/quickstart && ci/test
            debian: 13
          - script: ci/measure/run package
            groups: build engines libraries python package test
          - script: ci/measure/run clusterfuzzlite
            groups: build test
          - script: ci/measure/run slurm
            groups: build test cluster
    steps:
      # Without git, the checkout would be an archive, which the scripts cannot clone.
      - name: Install git
        run: |
          apt-get update
          apt-get install --yes --no-install-recommends git ca-certificates
          git config --global --add safe.directory '*'
      - uses: actions/checkout@v5
      - run: ci/setup ${{ matrix.groups }}
      - if: matrix.script == 'ci/measure/run slurm'
        run: |
          cmake -S . -B build -DTILEDIFF_TESTS=ON -DTILEDIFF_ENGINES=OFF
          cmake --build build --parallel "$(nproc)" --target tilediff zoo
      - run: ${{ matrix.script }}
      - if: matrix.script == 'ci/measure/run package'
        uses: actions/upload-artifact@v4
        with:
          name: deb
          path: build-package/*.deb

  workflows:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
      - run: ci/workflows
