# .buildkite/pipeline.yml: tests on ROCm in four shards. docs/guides/other-ci.md explains it.
# The agents have `paritybot` installed and set PARITYBOT_TOKEN. Those that run pull requests must
# not be the ones that hold the token for baselines.
env:
  PARITYBOT_SERVER: https://paritybot.example.com

steps:
  - label: Test on ROCm
    parallelism: 4
    agents: {queue: rocm}
    # Buildkite turns $$ into $. `send` adds the shard to the name, as in junit-rocm-1-4.
    command: |
      bash -o pipefail -c 'pytest --splits 4 --group $$((BUILDKITE_PARALLEL_JOB + 1)) --junitxml=reports/junit.xml 2>&1 | tee test.log' || failed=--failed
      paritybot send reports --name junit-rocm --log test.log $$failed
      test -z "$$failed"

  - wait: ~
    continue_on_failure: true

  - label: End the build for paritybot
    agents: {queue: rocm}
    command: paritybot send --last
