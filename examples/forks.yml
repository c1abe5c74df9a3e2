# A fork's job may not comment, so this does it once the workflow named CI has ended.
# It can write to the repository: never add a step that checks out or runs the fork's code.
name: Comment on forks

on:
  workflow_run:
    workflows: [CI]
    types: [completed]

jobs:
  paritybot:
    if: github.event.workflow_run.head_repository.full_name != github.repository
    runs-on: ubuntu-latest
    permissions: {actions: read, checks: read, contents: read, statuses: read, pull-requests: write}
    steps:
      - uses: OWNER/paritybot@main # your own copy
        id: report
        continue-on-error: true # this job shows on main's commit, which the fork did not break
      - name: Fail if no report was made
        if: steps.report.outputs.verdict == ''
        run: exit 1
