name: cache/save
description: Keeps a folder under a key
inputs:
  key: {description: The entry, required: true}
  path: {description: The folder, required: true}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        KEY: ${{ inputs.key }}
        FOLDER: ${{ inputs.path }}
      run: cp -R "$FOLDER" "$STANDIN_CACHE/$KEY"
