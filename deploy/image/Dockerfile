# From the repository's root:
#   docker build -f deploy/image/Dockerfile -t hearthcast .
#   docker build -f deploy/image/Dockerfile -t hearthcast-cuda --build-arg DEVICE=cuda .
ARG DEVICE=cpu

FROM docker.io/library/python:3.14-slim-trixie AS base
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
# LightGBM needs OpenMP.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*

FROM base AS cpu
RUN pip install torch --index-url https://download.pytorch.org/whl/cpu

# PyPI's torch brings CUDA's libraries. Triton compiles its launchers as it runs.
FROM base AS cuda
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev && rm -rf /var/lib/apt/lists/*
RUN pip install torch
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility

FROM base AS wheel
WORKDIR /source
COPY pyproject.toml README.md ./
COPY schemas schemas
COPY stream stream
COPY batch batch
RUN pip wheel --no-deps --wheel-dir /wheels .

FROM ${DEVICE}
RUN --mount=type=bind,from=wheel,source=/wheels,target=/wheels pip install --no-cache-dir /wheels/*.whl
COPY --chmod=755 deploy/image/entrypoint.sh /usr/local/bin/entrypoint
RUN useradd --uid 10001 --user-group --no-log-init --home-dir /tmp hearthcast \
    && install -d -o hearthcast -g hearthcast /data /scratch /var/cache/hearthcast
USER 10001:10001
WORKDIR /data

# The demo compiles the kernels and reduces the card table. It also fails the build if the install does not work.
RUN XDG_CACHE_HOME=/var/cache/hearthcast NUMBA_CACHE_DIR=/var/cache/hearthcast/numba hearthcast demo --exit \
    && chmod -R a+rX /var/cache/hearthcast

ENV XDG_CACHE_HOME=/tmp/cache NUMBA_CACHE_DIR=/tmp/cache/numba TRITON_CACHE_DIR=/tmp/cache/triton
ENTRYPOINT ["entrypoint"]
CMD ["--help"]
