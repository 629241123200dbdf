# The operator, the sidecar and the checkout containers. Layers go from what changes least to the source.
ARG BASE=docker.io/library/debian:trixie-slim

FROM ${BASE} AS system
# ssh refuses to run for a user that has no passwd entry.
RUN apt-get update -qq \
 && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends -o Dpkg::Options::=--force-unsafe-io \
    ca-certificates curl git openssh-client python3 python3-venv \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt \
 && groupadd --gid 65532 hedgerow \
 && useradd --uid 65532 --gid 65532 --no-log-init --home-dir /tmp --password '*' hedgerow

FROM system
RUN apt-get update -qq \
 && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends git-lfs \
 && git lfs uninstall --system --skip-repo && rm -rf /var/lib/apt/lists/* /var/cache/apt
ENV PATH=/opt/hedgerow/venv/bin:$PATH PYTHONUNBUFFERED=1
COPY requirements/runtime.txt /opt/hedgerow/
RUN python3 -m venv /opt/hedgerow/venv \
 && pip install --quiet --no-cache-dir --no-deps --requirement /opt/hedgerow/runtime.txt
# Installed in place before its source arrives, so that an edit rebuilds only the last layers.
COPY pyproject.toml /opt/hedgerow/
RUN cd /opt/hedgerow && mkdir -p operator/hedgerow && touch README.md operator/hedgerow/__init__.py \
 && pip install --quiet --no-cache-dir --no-deps --editable .
COPY operator/hedgerow /opt/hedgerow/operator/hedgerow
RUN python -m compileall -q --invalidation-mode unchecked-hash /opt/hedgerow/operator
USER 65532:65532
CMD ["hedgerow", "operator"]
