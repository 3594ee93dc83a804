# Copy this to .github/workflows/tilediff.yml. Change the lines that are marked.
name: tilediff
on: [push, pull_request]
permissions:
  contents: read

jobs:
  kernels:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    env:
      TARGET: ./libmine.so # change: your plug-in or Python module
    steps:
      - uses: actions/checkout@v5
      - uses: actions/checkout@v5
        with:
          repository: OWNER/tilediff # change: where you get tilediff
          ref: main # change: pin a tag or a commit
          path: .tilediff
      - name: Install tilediff
        run: |
          .tilediff/ci/setup build python
          cmake -S .tilediff -B .tilediff/build -DTILEDIFF_ENGINES=OFF
          cmake --build .tilediff/build --parallel "$(nproc)"
          sudo cmake --install .tilediff/build
      - name: Build the kernel
        run: cc -O2 -shared -fPIC mine.c -o libmine.so # change
      - name: Replay the corpus
        if: hashFiles('corpus/**/*.json') != ''
        run: tilediff replay corpus --target "$TARGET"
      - name: Search
        run: tilediff fuzz --target "$TARGET" --time 2m --jobs "$(nproc)" --seed "$GITHUB_RUN_NUMBER"
      - name: Keep the findings and the report
        if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: tilediff-findings
          path: tilediff-out
          if-no-files-found: ignore
