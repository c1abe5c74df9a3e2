name: paritybot
description: Compare tests and benchmarks with the base branch, and comment on the pull request

inputs:
  command:
    description: "`ci` to report, `bench` to run benchmarks in pairs, or `upload` to store schema v3 records"
    default: ci
  wait:
    description: Seconds to wait for results that other jobs or the base branch have yet to upload
    default: "600"
  history:
    description: How many earlier runs to learn noise and flakes from, at most 50
    default: "30"
  cache:
    description: Whether to keep parsed artifacts with actions/cache
    default: "true"
  run:
    description: For `bench`, the shell command that runs the benchmarks, with `{out}` and `{side}`
    default: ""
  base:
    description: For `bench`, the folder without the change
    default: base
  head:
    description: For `bench`, the folder with the change
    default: head
  pairs:
    description: For `bench`, the most pairs of runs
    default: "60"
  time:
    description: For `bench`, the longest that it may take
    default: 20m
  threshold:
    description: For `bench`, the smallest slowdown that matters, unless the config has one
    default: 3%
  benchmark-results-dir:
    description: For `upload`, the folder of JSON files
    default: ""
  benchmark-metadata:
    description: For `upload`, the run, job and commit as JSON
    default: ""
  runners-info:
    description: For `upload`, the machines as a JSON list
    default: "[]"
  dependencies:
    description: For `upload`, other repositories as a JSON object
    default: "{}"
  to:
    description: For `upload`, s3://BUCKET or file:///FOLDER
    default: ""
  dry-run:
    description: For `upload`, whether to list the files and store nothing
    default: "false"
  if-no-files-found:
    description: For `upload`, `error`, `warn` or `ignore`
    default: warn
  if-records-dropped:
    description: For `upload`, `error`, `warn` or `ignore`, when part of a file cannot be stored
    default: error
  instance-role:
    description: For `upload`, whether to use the credentials of the EC2 machine
    default: "false"

outputs:
  verdict:
    description: "`clean`, `findings` or `incomplete`"
    value: ${{ steps.report.outputs.verdict || steps.bench.outputs.verdict }}
  new-failures:
    description: Tests that this change made fail
    value: ${{ steps.report.outputs.new-failures }}
  slower-benchmarks:
    description: Benchmarks that this change made worse
    value: ${{ steps.report.outputs.slower-benchmarks }}
  findings:
    description: All that this change made worse
    value: ${{ steps.report.outputs.findings }}
  gaps:
    description: Pieces of missing data
    value: ${{ steps.report.outputs.gaps }}
  failed-jobs:
    description: Failed jobs that no failing test explains
    value: ${{ steps.report.outputs.failed-jobs }}
  report-dir:
    description: The folder of the report's files, for actions/upload-artifact
    value: ${{ runner.temp }}/paritybot/report

# Values reach each script as variables, so none can become script text. Python runs with -I, so
# that it imports nothing from the tested checkout.
runs:
  using: composite
  steps:
    - id: start
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
        SWITCHES: ${{ inputs.cache }},${{ inputs.dry-run }},${{ inputs.instance-role }}
      run: |
        if [[ $COMMAND != ci && $COMMAND != bench && $COMMAND != upload ]]; then
          echo "::error::The input 'command' must be ci, bench or upload"
          exit 2
        fi
        if [[ ! $SWITCHES =~ ^(true|false),(true|false),(true|false)$ ]]; then
          echo "::error::The inputs 'cache', 'dry-run' and 'instance-role' must be true or false"
          exit 2
        fi
        # The runner's own uv will do, from 0.9 on.
        if [[ $(uv --version 2>/dev/null) =~ ^uv\ (0\.9\.|0\.[1-9][0-9]|[1-9]) ]]; then
          echo "uv-path=$(command -v uv)" >> "$GITHUB_OUTPUT"
        fi

    # Pinned to commits, since a policy that demands that reaches even steps that are skipped.
    - id: uv
      if: steps.start.outputs.uv-path == ''
      uses: astral-sh/setup-uv@c771a70e6277c0a99b617c7a806ffedaca235ff9 # v9.0.0
      with:
        version: 0.13.15
        enable-cache: false
        ignore-empty-workdir: true

    # uv takes a Python that the runner has, and failing that brings one.
    - id: install
      shell: bash
      working-directory: ${{ github.action_path }}
      env:
        UV: ${{ steps.start.outputs.uv-path || steps.uv.outputs.uv-path }}
        COMMAND: ${{ inputs.command }}
      run: |
        venv=$RUNNER_TEMP/paritybot/venv
        rm -rf "$RUNNER_TEMP/paritybot"
        "$UV" venv --quiet --no-config --no-project --python 'cpython>=3.11,<3.15' "$venv"
        if ! "$UV" pip install --quiet --no-config --python "$venv/bin/python" --only-binary :all: \
          --constraint constraints.txt --group "$COMMAND"; then
          echo "::error::paritybot's packages could not be installed. docs/guides/action.md lists the runners that have them"
          exit 2
        fi
        packages=("$venv"/lib/python3*/site-packages)
        pwd > "${packages[0]}/paritybot.pth"

    - id: find
      if: inputs.command == 'ci' && inputs.cache == 'true'
      shell: bash
      env:
        GITHUB_TOKEN: ${{ github.token }}
      run: '"$RUNNER_TEMP/paritybot/venv/bin/python" -I -m handlers ci --find-cache'

    - id: restore
      if: steps.find.outputs.restore-key != ''
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ runner.temp }}/paritybot/cache
        key: ${{ steps.find.outputs.restore-key }}

    - id: report
      if: inputs.command == 'ci'
      shell: bash
      env:
        GITHUB_TOKEN: ${{ github.token }}
        WAIT: ${{ inputs.wait }}
        HISTORY: ${{ inputs.history }}
        RESTORED: ${{ steps.restore.outputs.cache-matched-key }}
      run: |
        home=$RUNNER_TEMP/paritybot
        "$home/venv/bin/python" -I -m handlers ci --wait="$WAIT" --history="$HISTORY" \
          --out="$home/report" --cache="$home/cache" --cache-key="$RESTORED"

    - if: ${{ !cancelled() && inputs.cache == 'true' && steps.report.outputs.save-key != '' }}
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ runner.temp }}/paritybot/cache
        key: ${{ steps.report.outputs.save-key }}

    - id: bench
      if: inputs.command == 'bench'
      shell: bash
      env:
        BENCH_RUN: ${{ inputs.run }}
        BENCH_BASE: ${{ inputs.base }}
        BENCH_HEAD: ${{ inputs.head }}
        BENCH_PAIRS: ${{ inputs.pairs }}
        BENCH_TIME: ${{ inputs.time }}
        BENCH_THRESHOLD: ${{ inputs.threshold }}
      run: |
        if [[ -z $BENCH_RUN ]]; then
          echo "::error::bench needs the input 'run'"
          exit 2
        fi
        home=$RUNNER_TEMP/paritybot
        flags=(--base="$BENCH_BASE" --head="$BENCH_HEAD" --pairs="$BENCH_PAIRS" --time="$BENCH_TIME")
        flags+=(--threshold="$BENCH_THRESHOLD" --out="$home/report" --format=markdown)
        # It prints benchmarks' names and errors, which the runner must not take for commands.
        word=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
        echo "::stop-commands::$word"
        status=0
        { "$home/venv/bin/python" -I -m handlers bench "${flags[@]}" -- bash -eo pipefail -c "$BENCH_RUN" \
          | tee -a "$GITHUB_STEP_SUMMARY"; } 2>&1 || status=$?
        echo "::$word::"
        verdicts=(clean findings "" incomplete)
        [[ ! -f $home/report/report.json ]] || echo "verdict=${verdicts[status]}" >> "$GITHUB_OUTPUT"
        exit "$status"

    - if: inputs.command == 'upload'
      shell: bash
      env:
        FOLDER: ${{ inputs.benchmark-results-dir }}
        METADATA: ${{ inputs.benchmark-metadata }}
        RUNNERS: ${{ inputs.runners-info }}
        DEPENDENCIES: ${{ inputs.dependencies }}
        TO: ${{ inputs.to }}
        DRY_RUN: ${{ inputs.dry-run }}
        IF_NO_FILES_FOUND: ${{ inputs.if-no-files-found }}
        IF_RECORDS_DROPPED: ${{ inputs.if-records-dropped }}
        INSTANCE_ROLE: ${{ inputs.instance-role }}
      run: |
        if [[ -z $FOLDER ]]; then
          echo "::error::upload needs the input 'benchmark-results-dir'"
          exit 2
        fi
        flags=(--metadata="$METADATA" --runners="$RUNNERS" --dependencies="$DEPENDENCIES")
        flags+=(--to="$TO" --if-no-files-found="$IF_NO_FILES_FOUND")
        flags+=(--if-records-dropped="$IF_RECORDS_DROPPED")
        [[ $DRY_RUN == false ]] || flags+=(--dry-run)
        [[ $INSTANCE_ROLE == false ]] || flags+=(--instance-role)
        # It prints files' names, which the runner must not take for commands.
        word=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
        echo "::stop-commands::$word"
        trap 'echo "::$word::"' EXIT
        "$RUNNER_TEMP/paritybot/venv/bin/python" -I -m handlers upload "${flags[@]}" -- "$FOLDER" 2>&1
