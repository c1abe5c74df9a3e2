# Each artifact's name tells its platform and shard, so a missing shard is noticed.
# For parity between the platforms, copy paritybot.yml from this folder into .github/.
name: GPU

on:
  pull_request:
  push:
    branches: [main] # pull requests are compared with these runs

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        platform: [cuda, rocm]
        shard: [1, 2]
    runs-on: [self-hosted, "gpu-${{ matrix.platform }}"] # your runners' labels
    steps:
      - uses: actions/checkout@v6
      - run: pip install pytest pytest-split
      - run: pytest --splits 2 --group "$SHARD" --junitxml=junit.xml
        env:
          SHARD: ${{ matrix.shard }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: junit-${{ matrix.platform }}-${{ matrix.shard }}-of-2
          path: junit.xml

  paritybot:
    needs: [test]
    if: always() # GitHub counts a skipped job as a pass
    runs-on: ubuntu-latest
    permissions: {actions: read, checks: read, contents: read, statuses: read, pull-requests: write}
    steps:
      - uses: OWNER/paritybot@main # your own copy
