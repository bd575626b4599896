name: trtguard
description: Install trtguard, run one of its commands, and put the result in the job summary.

inputs:
  args:
    description: The command and its arguments, quoted as in a shell. Nothing in them is expanded.
    required: true
  install:
    description: >-
      "full", which can build, or "slim", which verifies and releases and needs extras for more.
    default: full
  extras:
    description: Extras to install, with commas between them, such as "oci,trt10".
    default: ""

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
      with:
        python-version: "3.11"
        # The job's later steps keep their own Python. action.sh sets the library path for this one.
        update-environment: false
    - shell: bash
      env:
        ARGS: ${{ inputs.args }}
        INSTALL: ${{ inputs.install }}
        EXTRAS: ${{ inputs.extras }}
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: '"$GITHUB_ACTION_PATH/.github/action.sh"'
