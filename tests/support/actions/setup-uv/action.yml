name: setup-uv
description: Names the uv that .ci/tools installed
inputs:
  version: {description: Not used}
  enable-cache: {description: Not used}
  ignore-empty-workdir: {description: Not used}
outputs:
  uv-path:
    description: The program
    value: ${{ steps.name.outputs.path }}
runs:
  using: composite
  steps:
    - id: name
      shell: bash
      run: |
        echo "Installed uv"
        echo "path=$STANDIN_UV" >> "$GITHUB_OUTPUT"
