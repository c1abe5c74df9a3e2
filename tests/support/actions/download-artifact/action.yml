name: download-artifact
description: Copies one artifact of this run
inputs:
  name: {description: The artifact, required: true}
  path: {description: The folder to fill, default: .}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        NAME: ${{ inputs.name }}
        TO: ${{ inputs.path }}
      run: mkdir -p "$TO" && cp -R "$STANDIN_ARTIFACTS/$NAME/." "$TO"
