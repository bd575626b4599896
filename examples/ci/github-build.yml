# Copy this file to .github/workflows/. It expects trtguard as a submodule at tools/trtguard,
# which pins it to a commit; `uses: OWNER/trtguard@COMMIT` works too.
name: Build engines

on:
  push:
    branches: [main]

permissions: {}

jobs:
  build:
    runs-on: ubuntu-latest
    environment: build # Holds the builder's key, and admits only the main branch.
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          submodules: true
          lfs: true
      - uses: ./tools/trtguard
        env:
          BUILD_KEY: ${{ secrets.BUILD_KEY }}
          TRTGUARD_KEY_PASSWORD: ${{ secrets.BUILD_KEY_PASSWORD }}
        with:
          args: build model.onnx --synthetic --preprocess imagenet --out bundle --key env:BUILD_KEY
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: bundle
          path: bundle
          if-no-files-found: error
