# Each night is compared with the run before. The report is the job's summary, and an artifact.
name: Nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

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
    permissions: {actions: read, checks: read, contents: read, statuses: read, pull-requests: read}
    steps:
      - uses: OWNER/paritybot@main # your own copy
        id: report
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: paritybot-report
          path: ${{ steps.report.outputs.report-dir }}
