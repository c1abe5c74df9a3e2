name: upload-artifact
description: Leaves one file or folder for the stand-in to take when the job ends
inputs:
  name: {description: The artifact, default: artifact}
  path: {description: The file or folder, required: true}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        NAME: ${{ inputs.name }}
        FROM: ${{ inputs.path }}
      run: |
        [[ -e $FROM ]] || exit 0
        [[ -f $FROM ]] || FROM=$FROM/.
        copy=$(mktemp -d "$STANDIN_ARTIFACTS.XXXXXX")
        cp -R "$FROM" "$copy"
        mv "$copy" "$STANDIN_ARTIFACTS/$NAME"
