name: cache/restore
description: Copies back the folder that was saved under a key
inputs:
  key: {description: The entry, required: true}
  path: {description: The folder, required: true}
outputs:
  cache-matched-key:
    description: The entry
    value: ${{ inputs.key }}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        KEY: ${{ inputs.key }}
        FOLDER: ${{ inputs.path }}
      run: cp -R "$STANDIN_CACHE/$KEY" "$FOLDER"
