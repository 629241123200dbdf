# Debian's PostgreSQL, started as the official image is. For throwaway databases: it never syncs to disk.
FROM localhost/hedgerow-tools:dev
USER root
# Copying a ready data directory is several times quicker than initdb.
RUN install -d -o 65532 -g 65532 /var/lib/postgresql/data /usr/share/postgresql/template \
 && chown 65532:65532 /var/run/postgresql \
 && setpriv --reuid 65532 --regid 65532 --clear-groups initdb --pgdata /usr/share/postgresql/template \
    --username bootstrap --auth-local trust --auth-host scram-sha-256 --locale C.UTF-8 --wal-segsize 1 --no-sync \
    -c listen_addresses='*' -c fsync=off -c jit=off -c shared_buffers=32MB \
 && echo 'host all all all scram-sha-256' >>/usr/share/postgresql/template/pg_hba.conf \
 && chmod -R a+rX /usr/share/postgresql/template
COPY entrypoint /usr/local/bin/
ENV PGDATA=/var/lib/postgresql/data
USER 65532:65532
STOPSIGNAL SIGINT
ENTRYPOINT ["entrypoint"]
CMD ["postgres"]
