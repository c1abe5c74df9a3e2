# Base and head run in turn on one machine, so the first pull request already gets a verdict.
name: Paired benchmarks

on:
  pull_request:
  push:
    branches: [main] # only for the trends; pull requests need no baseline

permissions:
  contents: read

jobs:
  bench:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          path: head
          fetch-depth: 2
      # A pull request is checked out as merged into its base, which is then the first parent.
      - run: git -C head worktree add --detach ../base HEAD^
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Build both sides
        run: |
          pip install pytest pytest-benchmark
          pip install --target base-build ./base
          pip install --target head-build ./head
      - id: bench
        uses: OWNER/paritybot@main # your own copy
        continue-on-error: true # the last job gives the verdict
        with:
          command: bench
          base: base
          head: head
          time: 20m
          # Many short runs tell more than a few long ones.
          run: >-
            pytest -o pythonpath=../{side}-build --benchmark-only --benchmark-max-time=0.1
            --benchmark-json="{out}"
      - uses: actions/upload-artifact@v7
        with:
          name: benchmarks-paired
          path: ${{ steps.bench.outputs.report-dir }}
          if-no-files-found: error

  paritybot:
    needs: [bench]
    if: always() # GitHub counts a skipped job as a pass
    runs-on: ubuntu-latest
    permissions: {actions: read, checks: read, contents: read, statuses: read, pull-requests: write}
    steps:
      - uses: OWNER/paritybot@main # your own copy
