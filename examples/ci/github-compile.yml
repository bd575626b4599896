# Copy this file to .github/workflows/. It expects trtguard as a submodule at tools/trtguard,
# which pins it to a commit; `uses: OWNER/trtguard@COMMIT` works too.
name: Compile for this GPU

on:
  workflow_dispatch:
    inputs:
      bundle:
        description: A signed bundle, as a folder on the runner or an oci:// or s3:// address.
        required: true

permissions: {}

jobs:
  compile:
    runs-on: [self-hosted, linux, gpu]
    environment: compile # Holds a key that trtguard.toml lists under compilers, not builders.
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          submodules: true
          sparse-checkout: | # The policy and the public keys, and no data.
            keys
            tools
      - uses: ./tools/trtguard
        env:
          COMPILE_KEY: ${{ secrets.COMPILE_KEY }}
          TRTGUARD_KEY_PASSWORD: ${{ secrets.COMPILE_KEY_PASSWORD }}
        with:
          extras: oci,s3,trt10
          args: compile --backend trt10 --out compiled --key env:COMPILE_KEY -- ${{ toJSON(inputs.bundle) }}
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: compiled
          path: compiled
          if-no-files-found: error
