# Copy this file to .github/workflows/. It expects trtguard as a submodule at tools/trtguard,
# which pins it to a commit; `uses: OWNER/trtguard@COMMIT` works too.
name: Scan for personal data

on:
  push:
    branches: [main]
  pull_request:

permissions: {}

jobs:
  scan:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      security-events: write # To upload the SARIF report.
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          submodules: true
          lfs: true # A pointer file counts as not scanned.
      - uses: ./tools/trtguard
        with:
          args: scan-calib calibration
      - if: ${{ !cancelled() }}
        uses: ./tools/trtguard
        with:
          args: scan-calib calibration --format sarif --output trtguard.sarif
      - if: ${{ !cancelled() && hashFiles('trtguard.sarif') != '' }}
        uses: github/codeql-action/upload-sarif@ff2f1c621b7f889edc0d3c761ac2e6a3f8cdb0dd # v4.37.7
        with:
          sarif_file: trtguard.sarif
