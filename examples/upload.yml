# Stores an artifact's schema v3 records in the bucket of PyTorch's benchmark database.
name: Upload benchmarks

on:
  workflow_call:
    inputs:
      benchmark-artifact: {type: string, required: true}
      benchmark-metadata: {type: string, required: true}
      runners-info: {type: string, default: "[]"}

permissions:
  contents: read

jobs:
  upload:
    runs-on: self-hosted
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: ${{ inputs.benchmark-artifact }}
          path: ${{ runner.temp }}/results
      - uses: OWNER/paritybot@main # your own copy
        with:
          command: upload
          benchmark-results-dir: ${{ runner.temp }}/results
          benchmark-metadata: ${{ inputs.benchmark-metadata }}
          runners-info: ${{ inputs.runners-info }}
          to: s3://ossci-benchmarks
          instance-role: true
