# Save as .github/workflows/ci.yml.
name: CI

on:
  pull_request:
  push:
    branches: [main] # pull requests are compared with these runs

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install pytest
      - run: pytest --junitxml=junit.xml
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: junit
          path: junit.xml

  paritybot:
    needs: [test]
    if: always() # GitHub counts a skipped job as a pass
    runs-on: ubuntu-latest
    permissions: {actions: read, checks: read, contents: read, statuses: read, pull-requests: write}
    steps:
      - uses: OWNER/paritybot@main # your own copy
