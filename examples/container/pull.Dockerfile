# The image of the init container in triton.yaml. Build from the root of the checkout:
#   docker build -f examples/container/pull.Dockerfile --build-arg BASE=python:3.12-slim@sha256:… .
ARG BASE
FROM ${BASE}
COPY LICENSE /src/
COPY packaging/slim /src/packaging/slim
COPY trtguard /src/trtguard
# Add oci for a registry, and keyless for Sigstore identities.
RUN pip install --no-cache-dir "/src/packaging/slim[s3]"
USER 65532
ENTRYPOINT ["trtguard"]
