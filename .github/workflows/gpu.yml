# Runs the tests marked gpu on real hardware, once for each TensorRT library.
name: GPU

on:
  workflow_dispatch:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        backend: [rtx, trt10, trt11]
    env:
      TRTGUARD_TEST_BACKEND: ${{ matrix.backend }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.11"
      - run: make install
      - if: matrix.backend != 'rtx'
        run: .venv/bin/python -m pip install --editable ".[$TRTGUARD_TEST_BACKEND]"
      - run: make test-gpu
