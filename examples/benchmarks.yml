# Each benchmark's usual noise is learned from the earlier runs on main.
name: Benchmarks

on:
  pull_request:
  push:
    branches: [main] # pull requests are compared with these runs

permissions:
  contents: read

jobs:
  bench:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install pytest pytest-benchmark
      - run: pytest --benchmark-only --benchmark-json=bench.json
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: benchmarks
          path: bench.json

  paritybot:
    needs: [bench]
    if: always() # GitHub counts a skipped job as a pass
    runs-on: ubuntu-latest
    permissions: {actions: read, checks: read, contents: read, statuses: read, pull-requests: write}
    steps:
      - uses: OWNER/paritybot@main # your own copy
