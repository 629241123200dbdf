# Claude Code, with a write hook and an MCP server that the agent cannot turn off.
# TOOLCHAIN is an image with your project's tools: Debian or Ubuntu, with git and curl.
ARG TOOLCHAIN=localhost/hedgerow-system:dev

FROM ${TOOLCHAIN} AS download
USER root
RUN apt-get update -qq \
 && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends -o Dpkg::Options::=--force-unsafe-io npm
ENV NODE_EXTRA_CA_CERTS=/etc/ssl/certs/ca-certificates.crt
ARG VERSION=2.1.358
# The package only wraps a native program, so Node.js stays behind.
RUN npm install --prefix /tmp/npm --cache /tmp/npm/cache --ignore-scripts --no-audit --no-fund "@anthropic-ai/claude-code@${VERSION}" \
 && mv /tmp/npm/node_modules/@anthropic-ai/claude-code-linux-*64/claude /opt/claude \
 && rm -rf /tmp/npm

FROM ${TOOLCHAIN}
COPY --from=download /opt/claude /usr/local/bin/claude
COPY managed-settings.json managed-mcp.json /etc/claude-code/
ENV DISABLE_AUTOUPDATER=1 CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1
USER 65532:65532
