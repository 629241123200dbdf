# Codex, with a write hook and an MCP server that the agent cannot turn off.
# TOOLCHAIN is an image with your project's tools: Debian or Ubuntu, with git and curl.
ARG TOOLCHAIN=localhost/hedgerow-system:dev

FROM ${TOOLCHAIN} AS download
USER root
RUN apt-get update -qq \
 && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends -o Dpkg::Options::=--force-unsafe-io npm
ENV NODE_EXTRA_CA_CERTS=/etc/ssl/certs/ca-certificates.crt
ARG VERSION=0.177.4
# The package only wraps a native program, so Node.js stays behind.
RUN npm install --prefix /tmp/npm --cache /tmp/npm/cache --ignore-scripts --no-audit --no-fund "@openai/codex@${VERSION}" \
 && mv /tmp/npm/node_modules/@openai/codex-linux-*/vendor/* /opt/codex && rm -rf /opt/codex/codex-resources/voice \
 && rm -rf /tmp/npm

FROM ${TOOLCHAIN}
COPY --from=download /opt/codex /opt/codex
COPY requirements.toml managed_config.toml /etc/codex/
ENV PATH=/opt/codex/bin:$PATH
USER 65532:65532
