# A forge for tests: conda-forge's Gitea, over HTTPS on port 3000. `serve` says what it expects.
FROM localhost/hedgerow-system:dev AS download
USER root
ENV SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt
RUN python3 -m venv /tmp/conda && /tmp/conda/bin/pip install --quiet py-rattler \
 && /tmp/conda/bin/python -c 'import asyncio, rattler; \
found = asyncio.run(rattler.solve(["conda-forge"], ["gitea 1.25.*"], virtual_packages=rattler.VirtualPackage.detect())); \
asyncio.run(rattler.install([each for each in found if each.name.normalized == "gitea"], "/tmp/gitea"))' \
 && mv /tmp/gitea/bin/gitea /opt/gitea && rm -rf /tmp/* /root/.cache

FROM localhost/hedgerow-system:dev
COPY --from=download /opt/gitea /usr/local/bin/gitea
COPY serve /usr/local/bin/
USER 65532:65532
CMD ["serve"]
