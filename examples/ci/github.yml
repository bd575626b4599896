# Copy this file to .github/workflows/, and follow the set-up list in trtguard's docs/ci.md.
# A pull request is scanned. A push to main is scanned, built, staged, approved and promoted.
# Run it by hand to roll back or to revoke.
name: Engines

on:
  pull_request:
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      roll_back_to:
        description: An earlier version to put back in prod, such as s3://example-engines/prod/net/1
      revoke:
        description: A bundle to revoke, by its digest or its address
      reason:
        description: Why it is revoked. The ledger keeps this for good.

permissions:
  contents: read

env:
  AWS_DEFAULT_REGION: ${{ vars.AWS_DEFAULT_REGION }}
  RELEASED: ${{ vars.TENSORRT && 'compiled' || 'bundle' }} # The artefact that is released.

jobs:
  scan:
    if: github.event_name != 'workflow_dispatch'
    runs-on: ubuntu-latest
    permissions:
      contents: read
      security-events: write # To upload the SARIF report.
      actions: read # The upload needs this too in a private repository.
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          submodules: true
          lfs: true # A pointer file counts as not scanned.
      - uses: ./tools/trtguard
        with:
          install: slim
          extras: scan
          args: scan-calib calibration --format sarif --output trtguard.sarif
      - if: ${{ !cancelled() && hashFiles('trtguard.sarif') != '' }}
        uses: github/codeql-action/upload-sarif@ff2f1c621b7f889edc0d3c761ac2e6a3f8cdb0dd # v4.37.7
        with:
          sarif_file: trtguard.sarif

  build:
    needs: scan
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    environment: build
    env:
      SIGNING_KEY: ${{ secrets.SIGNING_KEY }}
      TRTGUARD_KEY_PASSWORD: ${{ secrets.TRTGUARD_KEY_PASSWORD }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          submodules: true
          lfs: true
      - uses: ./tools/trtguard
        with:
          args: build net.onnx --calib calibration --out bundle --key env:SIGNING_KEY
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: bundle
          path: bundle
          if-no-files-found: error

  # Only where the variable TENSORRT names the back end of your GPU runner: trt10 or trt11.
  compile:
    needs: build
    if: vars.TENSORRT != ''
    runs-on: [self-hosted, linux, gpu]
    environment: compile
    env:
      SIGNING_KEY: ${{ secrets.SIGNING_KEY }}
      TRTGUARD_KEY_PASSWORD: ${{ secrets.TRTGUARD_KEY_PASSWORD }}
      AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
      AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          submodules: true
          sparse-checkout: | # The policy and the public keys, and no samples.
            keys
            tools
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: bundle
          path: bundle
      - uses: ./tools/trtguard
        with:
          install: slim
          extras: s3,${{ vars.TENSORRT }}
          args: compile bundle --backend ${{ vars.TENSORRT }} --out compiled --key env:SIGNING_KEY
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: compiled
          path: compiled
          if-no-files-found: error

  stage:
    needs: [build, compile]
    # Without these conditions, a skipped compile would skip every later job.
    if: ${{ !cancelled() && !failure() && needs.build.result == 'success' }}
    runs-on: ubuntu-latest
    environment: staging
    env:
      SIGNING_KEY: ${{ secrets.SIGNING_KEY }}
      TRTGUARD_KEY_PASSWORD: ${{ secrets.TRTGUARD_KEY_PASSWORD }}
      AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
      AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          submodules: true
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: ${{ env.RELEASED }}
          path: bundle
      - uses: ./tools/trtguard
        with:
          install: slim
          extras: s3
          args: promote bundle --env staging --key env:SIGNING_KEY
      - uses: ./tools/trtguard
        name: Show the approvers what changes
        continue-on-error: true # The first release has nothing to be compared with.
        with:
          install: slim
          extras: s3
          args: diff s3://example-engines/prod/net bundle

  approve:
    needs: stage
    if: ${{ !cancelled() && needs.stage.result == 'success' }}
    runs-on: ubuntu-latest
    environment: approval # The job waits here for the environment's required reviewers.
    env:
      SIGNING_KEY: ${{ secrets.SIGNING_KEY }}
      TRTGUARD_KEY_PASSWORD: ${{ secrets.TRTGUARD_KEY_PASSWORD }}
      AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
      AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          submodules: true
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: ${{ env.RELEASED }}
          path: bundle
      - uses: ./tools/trtguard
        with:
          install: slim
          extras: s3
          args: >-
            approve bundle --env prod --key env:SIGNING_KEY
            --comment "Reviewed in run ${{ github.run_id }}"

  promote:
    needs: approve
    if: ${{ !cancelled() && needs.approve.result == 'success' }}
    runs-on: ubuntu-latest
    environment: prod
    env:
      SIGNING_KEY: ${{ secrets.SIGNING_KEY }}
      TRTGUARD_KEY_PASSWORD: ${{ secrets.TRTGUARD_KEY_PASSWORD }}
      AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
      AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          submodules: true
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: ${{ env.RELEASED }}
          path: bundle
      - uses: ./tools/trtguard
        with:
          install: slim
          extras: s3
          args: promote bundle --env prod --key env:SIGNING_KEY
      - uses: ./tools/trtguard
        with:
          install: slim
          extras: s3
          args: status

  # toJSON quotes what was typed, so that it stays one argument.
  roll-back:
    if: inputs.roll_back_to != ''
    runs-on: ubuntu-latest
    environment: prod
    env:
      SIGNING_KEY: ${{ secrets.SIGNING_KEY }}
      TRTGUARD_KEY_PASSWORD: ${{ secrets.TRTGUARD_KEY_PASSWORD }}
      AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
      AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          submodules: true
      - uses: ./tools/trtguard
        with:
          install: slim
          extras: s3
          args: promote --again --env prod --key env:SIGNING_KEY -- ${{ toJSON(inputs.roll_back_to) }}

  revoke:
    if: inputs.revoke != ''
    runs-on: ubuntu-latest
    environment: prod
    env:
      SIGNING_KEY: ${{ secrets.SIGNING_KEY }}
      TRTGUARD_KEY_PASSWORD: ${{ secrets.TRTGUARD_KEY_PASSWORD }}
      AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
      AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          submodules: true
      - uses: ./tools/trtguard
        with:
          install: slim
          extras: s3
          args: >-
            revoke --key env:SIGNING_KEY --reason ${{ toJSON(inputs.reason) }}
            -- ${{ toJSON(inputs.revoke) }}
