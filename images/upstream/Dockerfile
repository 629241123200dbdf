# A git server for tests and the demo: /srv/git over HTTPS (8443) and SSH (2222).
# It expects tls.crt, tls.key, users, host-key and authorized_keys in /etc/upstream.
FROM localhost/hedgerow-tools:dev
USER root
RUN usermod --login git hedgerow
COPY lighttpd.conf sshd_config serve /opt/upstream/
USER 65532:65532
CMD ["/opt/upstream/serve"]
