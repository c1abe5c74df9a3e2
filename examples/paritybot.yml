# Not a workflow: save as .github/paritybot.yml. It goes with gpu-matrix.yml.
suites:
  tests:
    reference: cuda
