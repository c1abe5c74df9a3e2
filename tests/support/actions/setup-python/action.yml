name: setup-python
description: Puts the tests' own Python on the path, whatever the version
inputs:
  python-version: {description: Not used}
runs:
  using: composite
  steps:
    - shell: bash
      run: echo "$STANDIN_PYTHON" >> "$GITHUB_PATH"
