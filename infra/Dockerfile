# Three images, all from uv.lock and all non-root. Build from a checkout, or from what
# `python -m pipelines infra DIR` writes:
#   docker build -f infra/Dockerfile -t headpose .                           the pipeline's pods
#   docker build -f infra/Dockerfile -t headpose-mlflow --target mlflow .    the MLflow server
#   docker build -f infra/Dockerfile -t headpose-slim --target slim .        prediction only

# Any Debian image with Python 3.14
ARG BASE=python:3.14-slim-bookworm

FROM ${BASE} AS base
RUN python3 -m venv /opt/uv \
    && /opt/uv/bin/pip install --quiet --no-cache-dir uv==0.14.0 \
    && python3 -m venv --without-pip /opt/venv \
    && useradd --uid 10001 --create-home headpose \
    && install -d -m 1777 /scratch
ENV PATH=/opt/venv/bin:/opt/uv/bin:$PATH \
    VIRTUAL_ENV=/opt/venv \
    UV_PROJECT_ENVIRONMENT=/opt/venv \
    UV_LINK_MODE=copy \
    UV_COMPILE_BYTECODE=1 \
    UV_SYSTEM_CERTS=true \
    PYTHONUNBUFFERED=1 \
    HOME=/home/headpose \
    UV_CACHE_DIR=/var/cache/uv \
    TMPDIR=/scratch
WORKDIR /opt/headpose
COPY pyproject.toml uv.lock ./


FROM base AS mlflow
RUN --mount=type=cache,target=/var/cache/uv uv sync --frozen --only-group server
COPY infra/start_mlflow.py ./
ENV MLFLOW_DISABLE_TELEMETRY=true MLFLOW_MODEL_CATALOG_URI="" MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false
USER 10001
WORKDIR /home/headpose
ENTRYPOINT ["python", "/opt/headpose/start_mlflow.py"]


FROM base AS slim
RUN --mount=type=cache,target=/var/cache/uv uv sync --frozen --only-group slim
RUN --mount=type=cache,target=/var/cache/uv --mount=type=bind,target=/source uv pip install --no-deps /source
USER 10001
WORKDIR /home/headpose
ENTRYPOINT ["headpose"]


FROM base AS pipeline
# cuda is the locked build, for CUDA 13: driver 580, and cards from Turing on. It also runs without a GPU.
# Any other is the same version of torch from PyTorch's own builds: cpu, or cu126 for older cards and drivers.
ARG TORCH=cuda
RUN --mount=type=cache,target=/var/cache/uv set -e; \
    if [ "$TORCH" != cpu ]; then \
        apt-get update -qq; \
        apt-get install -y -qq --no-install-recommends gcc libc6-dev; \
        rm -rf /var/lib/apt/lists/*; \
    fi; \
    if [ "$TORCH" = cuda ]; then \
        uv sync --frozen --no-default-groups --no-install-project; \
    else \
        uv export --frozen --no-default-groups --no-emit-project --no-hashes \
            | grep -vE '^(nvidia-|cuda-|triton)' > locked.txt; \
        uv pip install --torch-backend "$TORCH" --requirements locked.txt; \
    fi
# GKE mounts the driver here, and does not tell the loader. Elsewhere, NVIDIA's runtime mounts these parts of it.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64:/usr/local/nvidia/lib NVIDIA_DRIVER_CAPABILITIES=compute,utility
RUN --mount=type=cache,target=/var/cache/uv --mount=type=bind,target=/source uv pip install --no-deps /source
USER 10001
WORKDIR /home/headpose
CMD ["headpose", "--help"]
