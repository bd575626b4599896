# Copy this file to .gitlab-ci.yml, and follow the set-up list in trtguard's docs/ci.md.
# A merge request is scanned. A push to main is scanned, built, staged, approved and promoted.
# Start a pipeline on main by hand to roll back or to revoke.
spec:
  inputs:
    roll_back_to:
      description: An earlier version to put back in prod, such as s3://example-engines/prod/net/1
      default: ""
    revoke:
      description: A bundle to revoke, by its digest or its address
      default: ""
    reason:
      description: Why it is revoked. The ledger keeps this for good.
      default: ""
---
stages: [scan, build, compile, stage, approve, promote]

variables:
  GIT_SUBMODULE_STRATEGY: normal
  INSTALL: slim
  EXTRAS: s3
  RELEASED: bundle # The artefact that is released.
  # Not expanded, so that what was typed cannot name a secret.
  ROLL_BACK_TO: { value: "$[[ inputs.roll_back_to ]]", expand: false }
  REVOKE: { value: "$[[ inputs.revoke ]]", expand: false }
  REASON: { value: "$[[ inputs.reason ]]", expand: false }

workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $TENSORRT
      variables: { RELEASED: compiled }
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

default:
  image: python:3.11
  before_script:
    - tools/trtguard/packaging/install.sh .trtguard-venv "$INSTALL" "$EXTRAS"
    - export PATH="$PWD/.trtguard-venv/bin:$PATH"

scan:
  stage: scan
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" || $CI_PIPELINE_SOURCE == "merge_request_event"
  variables: { EXTRAS: scan }
  script:
    - trtguard scan-calib calibration --format junit --output trtguard.xml
  artifacts:
    when: always
    reports:
      junit: trtguard.xml

build:
  stage: build
  rules:
    - if: $CI_PIPELINE_SOURCE == "push"
  environment: { name: build, action: prepare }
  variables: { INSTALL: full, EXTRAS: "" }
  script:
    - trtguard build net.onnx --calib calibration --out bundle --key env:SIGNING_KEY
  artifacts:
    paths: [bundle]

# Only where the variable TENSORRT names the back end of your GPU runner: trt10 or trt11.
compile:
  stage: compile
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $TENSORRT
  tags: [gpu]
  environment: { name: compile, action: prepare }
  variables: { EXTRAS: "s3,$TENSORRT", GIT_LFS_SKIP_SMUDGE: "1" } # It needs no samples.
  script:
    - trtguard compile bundle --backend "$TENSORRT" --out compiled --key env:SIGNING_KEY
  artifacts:
    paths: [compiled]

stage:
  stage: stage
  rules:
    - if: $CI_PIPELINE_SOURCE == "push"
  environment: { name: staging }
  script:
    - trtguard promote "$RELEASED" --env staging --key env:SIGNING_KEY
    # For the approvers. The first release has nothing to be compared with.
    - trtguard diff s3://example-engines/prod/net "$RELEASED" || true

approve:
  stage: approve
  rules:
    - if: $CI_PIPELINE_SOURCE == "push"
      when: manual # Only those who may deploy to the protected environment can start it.
      allow_failure: false
  environment: { name: approval }
  script:
    - trtguard approve "$RELEASED" --env prod --key env:SIGNING_KEY --comment "Reviewed in job $CI_JOB_ID"

promote:
  stage: promote
  rules:
    - if: $CI_PIPELINE_SOURCE == "push"
      when: manual # Otherwise it would run as the approver, who may not deploy to prod.
      allow_failure: false
  environment: { name: prod }
  script:
    - trtguard promote "$RELEASED" --env prod --key env:SIGNING_KEY
    - trtguard status

roll-back:
  stage: promote
  rules:
    - if: $CI_PIPELINE_SOURCE == "web" && $ROLL_BACK_TO
  environment: { name: prod }
  script:
    - trtguard promote --again --env prod --key env:SIGNING_KEY -- "$ROLL_BACK_TO"

revoke:
  stage: promote
  rules:
    - if: $CI_PIPELINE_SOURCE == "web" && $REVOKE
  environment: { name: prod }
  script:
    - trtguard revoke --key env:SIGNING_KEY --reason "$REASON" -- "$REVOKE"
