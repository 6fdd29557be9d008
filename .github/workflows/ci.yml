name: CI
on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 4 * * 1" # the newest dependencies move by themselves
permissions:
  contents: read
concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true
jobs:
  # Everything: the checks, the slow tests, the real agents and the browser. It installs with apt, so it runs on Debian.
  whole:
    runs-on: ubuntu-latest
    container: python:3.11-bookworm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: bash .ci/run

  platforms:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.12", "3.13"]
        dependencies: [pins, newest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    env:
      NEWEST: ${{ matrix.dependencies == 'newest' && '--newest' || '' }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: python scripts/dev.py check
        if: matrix.dependencies == 'pins' # a new linter has new opinions
      - run: python scripts/dev.py ${NEWEST:+"$NEWEST"} demo
      - run: python scripts/dev.py ${NEWEST:+"$NEWEST"} test
