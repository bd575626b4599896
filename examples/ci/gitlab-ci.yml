# Copy this file to .gitlab-ci.yml. It expects trtguard as a submodule at tools/trtguard.
stages: [scan, build, promote]

default:
  image: python:3.11
  before_script:
    - pip install "./tools/trtguard[s3]"

variables:
  GIT_SUBMODULE_STRATEGY: normal

scan:
  stage: scan
  script:
    - trtguard scan-calib calibration --format junit --output trtguard.xml
  artifacts:
    when: always
    reports:
      junit: trtguard.xml

build:
  stage: build
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    # BUILD_KEY is a protected variable that holds the key.
    - trtguard build model.onnx --synthetic --preprocess imagenet --out bundle --key env:BUILD_KEY
  artifacts:
    paths: [bundle]

promote:
  stage: promote
  tags: [release] # This runner mounts the ledger where trtguard.toml says.
  environment: prod # Protect it. It alone holds RELEASE_KEY.
  resource_group: prod
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: manual
  script:
    # BUNDLE is the address of the bundle that the approvers signed.
    - trtguard promote "$BUNDLE" --env prod --key env:RELEASE_KEY --to "$TARGET"
