# Copy this file to .github/workflows/. It expects trtguard as a submodule at tools/trtguard,
# which pins it to a commit; `uses: OWNER/trtguard@COMMIT` works too.
name: Promote to production

on:
  workflow_dispatch:
    inputs:
      bundle:
        description: The approved bundle, as a folder on the runner or an oci:// or s3:// address.
        required: true

permissions: {}

concurrency: promote-prod

jobs:
  promote:
    # The ledger must outlive the job, so this runner mounts it where trtguard.toml says.
    runs-on: [self-hosted, linux]
    environment: prod # Protect it with required reviewers. It alone holds the promoter's key.
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          submodules: true
      - uses: ./tools/trtguard
        env:
          RELEASE_KEY: ${{ secrets.RELEASE_KEY }}
          TRTGUARD_KEY_PASSWORD: ${{ secrets.RELEASE_KEY_PASSWORD }}
        with:
          extras: oci,s3
          args: promote --env prod --key env:RELEASE_KEY --to ${{ vars.TARGET }} -- ${{ toJSON(inputs.bundle) }}
