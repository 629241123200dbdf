# A forward proxy whose log names each request's attempt. It forwards to anywhere: add your own rules.
FROM localhost/hedgerow-system:dev
RUN apt-get update -qq \
 && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends -o Dpkg::Options::=--force-unsafe-io squid \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt
COPY squid.conf /etc/squid/
USER 65532:65532
CMD ["squid", "-N"]
