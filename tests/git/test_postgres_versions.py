"""Shared databases on the oldest and the newest PostgreSQL, whose administrator is no superuser."""

import asyncio
from types import SimpleNamespace

import psycopg
import pytest

from hedgerow.api.pods import DatabaseServer
from hedgerow.cluster.client import REPOSITORY
from hedgerow.cluster.databases import DatabaseError, Databases
from hedgerow.cluster.seal import Seal
from hedgerow.cluster.store import Key, Store
from tests.support import postgres

KEY = Key("agents", "shop")
LONGEST = "n" * 30


def sql(address, query, **options):
    with psycopg.connect(address, autocommit=True, **options) as connection:
        cursor = connection.execute(query)
        return [row[0] for row in cursor] if cursor.description else None


@pytest.fixture(scope="module", params=[13, 18])
def server(request):
    with postgres.on_loopback(request.param) as (port, root):
        for name in ("keeper", "asked"):
            sql(root, f"CREATE ROLE {name} LOGIN CREATEDB CREATEROLE PASSWORD 'secret'")
        sql(root, "CREATE DATABASE seed", user="keeper")
        sql(root, postgres.TEMPLATE, user="keeper", dbname="seed")
        yield SimpleNamespace(port=port, root=root)


class Site:
    """`Databases`, with the Secret in hand."""

    def __init__(self, server, folder):
        self.server, self.folder = server, folder
        self.login = {"username": b"keeper", "password": b"secret"}
        self.restart()

    def restart(self):
        none = Store(REPOSITORY, lambda body: KEY)
        self.databases = Databases(self, Seal(self.folder / "seal"), none, self.folder / "servers")

    async def secret(self, namespace, name):
        return self.login

    def spec(self, template="seed"):
        fields = {"host": "127.0.0.1", "port": self.server.port, "secretName": "keeper", "sslMode": "disable"}
        return DatabaseServer.model_validate(fields | {"template": template})

    def provide(self, user, template="seed"):
        servers = {LONGEST: self.spec(template)}
        asyncio.run(self.databases.provide(KEY, user, servers, fresh=False))
        return self.databases.addresses(KEY, user, servers)[LONGEST]

    def sweep(self, *users):
        """As for a `Repository` that is gone, or has no such profile any more."""
        asyncio.run(self.databases.sweep_former(KEY, (), lambda: users))

    def made(self):
        names = sql(
            self.server.root, "SELECT datname FROM pg_database UNION ALL SELECT rolname FROM pg_roles"
        )
        return [name for name in names if name.startswith("hedgerow_")]


@pytest.fixture
def site(server, tmp_path):
    return Site(server, tmp_path)


@pytest.mark.parametrize("template", ["template0", "seed"])
def test_a_database_is_made_migrated_kept_apart_and_dropped_under_its_sessions(site, template):
    mine, theirs = site.provide("a", template), site.provide("b", template)
    name = site.databases.name(KEY, "a", LONGEST)
    assert (len(name), site.made().count(name)) == (63, 2)
    sql(mine, postgres.MIGRATION if template == "seed" else "CREATE TABLE orders ()")
    with pytest.raises(psycopg.OperationalError, match="permission denied for database"):
        sql(theirs, "SELECT 1", dbname=name)
    with (
        psycopg.connect(mine, autocommit=True),
        psycopg.connect(mine, dbname="postgres", autocommit=True) as elsewhere,
    ):
        elsewhere.execute("CREATE TEMPORARY TABLE pin (); SELECT lo_create(0)")
        elsewhere.execute("SELECT pg_advisory_lock(hashtextextended(%s, 0))", [name])
        for user in "ab":
            asyncio.run(site.databases.reclaim(KEY, user, {LONGEST: site.spec(template)}))
    assert site.made() == []


def test_the_administrators_password_is_not_told_to_a_server_that_was_not_verified(site):
    site.login["username"] = b"asked"
    with pytest.raises(DatabaseError, match="cleartext password"):
        asyncio.run(site.databases.reach(KEY, {"main": site.spec()}))


def test_databases_are_dropped_after_a_restart_though_no_repository_names_their_server(site):
    site.provide("running")
    site.provide("gone")
    site.restart()
    assert site.databases.repositories() == [KEY]
    site.sweep("running")
    assert site.made() == [site.databases.name(KEY, "running", LONGEST)] * 2
    site.login = None
    with pytest.raises(DatabaseError, match="no Secret"):
        site.provide("new")
    site.sweep()
    site.restart()
    assert (site.made(), site.databases.repositories()) == ([], [])


def test_a_server_or_a_database_that_cannot_be_swept_keeps_no_other_from_it(site):
    for user in "abc":
        site.provide(user)
    first = sql(site.server.root, "SELECT rolname FROM pg_roles WHERE rolname ~ '^hedgerow_'")[0]
    sql(site.server.root, f"ALTER DATABASE {first} IS_TEMPLATE true")
    refusing = site.spec().but(ssl_mode="require")
    with pytest.raises(DatabaseError, match="does not support SSL"):
        asyncio.run(site.databases.sweep(KEY, [refusing, site.spec()], list))
    assert site.made() == [first] * 2
    sql(site.server.root, f"ALTER DATABASE {first} IS_TEMPLATE false")
    site.sweep()
    assert site.made() == []
