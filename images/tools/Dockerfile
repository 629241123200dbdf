# For scripted runners and checks. The postgres and upstream images add only their settings to it.
FROM localhost/hedgerow-system:dev
# No default database cluster, host keys or JIT compiler: they are slow to make and large, and no test uses them.
RUN mkdir -p /etc/postgresql-common/createcluster.d \
 && echo 'create_main_cluster = false' >/etc/postgresql-common/createcluster.d/none.conf \
 && printf 'path-exclude=%s\n' '/usr/lib/*/libLLVM*' '/usr/lib/*/libz3*' '/usr/lib/postgresql/*/lib/bitcode/*' \
    '/usr/lib/postgresql/*/lib/llvmjit*' '/usr/share/locale/*' '/usr/share/i18n/*' >/etc/dpkg/dpkg.cfg.d/small \
 && apt-get update -qq \
 && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends -o Dpkg::Options::=--force-unsafe-io \
    lighttpd lighttpd-mod-openssl openssh-server postgresql-17 python-is-python3 python3-psycopg python3-pytest \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt /etc/ssh/ssh_host_*
ENV PATH=/usr/lib/postgresql/17/bin:$PATH LANG=C.UTF-8
USER 65532:65532
