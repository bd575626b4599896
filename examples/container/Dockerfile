# Build from the root of the checkout:
#   docker build -f examples/container/Dockerfile --build-arg BASE=nvcr.io/nvidia/tensorrt@sha256:… .
ARG BASE
FROM ${BASE}
ARG BASE
ENV TRTGUARD_CONTAINER_IMAGE=${BASE} HF_HOME=/opt/hub TRTGUARD_CACHE_DIR=/opt/cache
COPY pyproject.toml README.md LICENSE /src/
COPY trtguard /src/trtguard
# The image brings TensorRT, so no extra is needed. The detector models are baked in.
RUN pip install --no-cache-dir /src && trtguard models fetch && chmod -R a+rX /opt/hub /opt/cache
USER 65532
ENTRYPOINT ["trtguard"]
