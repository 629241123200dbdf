"""The databases that attempts and check runs have on shared servers. Either is called a user here."""

import logging
import re
import tempfile
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import psycopg

from hedgerow.api.pods import DatabaseServer
from hedgerow.cluster.client import Api, ApiError
from hedgerow.cluster.postgres import Server
from hedgerow.cluster.seal import Seal
from hedgerow.cluster.server_list import ServerList
from hedgerow.cluster.store import Key, Store

logger = logging.getLogger(__name__)

# For a server that its `Repository` no longer names.
_PATIENCE_SECONDS = 86400

Servers = Mapping[str, DatabaseServer]
"""By the database's name in the task or check."""


class DatabaseError(Exception):
    """Its text is fit for a status."""


@contextmanager
def _noting(failures: list[DatabaseError]) -> Iterator[None]:
    try:
        yield
    except DatabaseError as error:
        failures.append(error)


class Databases:
    def __init__(self, api: Api, seal: Seal, repositories: Store, server_list: Path) -> None:
        self._api, self._seal, self._repositories = api, seal, repositories
        self._known: dict[str, set[str]] = defaultdict(set)
        self._used = ServerList(server_list)
        self._logins: dict[tuple[str, str], Mapping[str, bytes]] = {}
        self._failing_since: dict[tuple[Key, str], float] = {}

    def repositories(self) -> list[Key]:
        """Those that may have databases on some server, whether or not they still exist."""
        return self._used.keys()

    def _prefix(self, key: Key, user: str = "") -> str:
        """Sealed, so that two installations on one server never take each other's for their own."""
        repository = f"hedgerow_{self._seal('repository', key.served)[:10]}_"
        return f"{repository}{self._seal('user', user)[:12]}_" if user else repository

    def _mark(self, key: Key) -> str:
        """A comment on each role, by which it is still found if the seal is lost with its volume."""
        body = self._repositories.get(key.namespace, key.repository)
        return f"Hedgerow {key.served} {body['metadata']['uid'] if body else self._prefix(key)}"

    def name(self, key: Key, user: str, database: str) -> str:
        return self._prefix(key, user) + database.replace("-", "_")

    def addresses(self, key: Key, user: str, servers: Servers) -> dict[str, str]:
        found = {}
        for database, server in servers.items():
            name = self.name(key, user, database)
            login = f"{name}:{self._seal('password', name)}"
            found[database] = f"postgresql://{login}@{server.address}/{name}?sslmode={server.ssl_mode}"
        return found

    async def reach(self, key: Key, servers: Servers) -> None:
        """Raises unless each of them lets us in."""
        for spec in servers.values():
            async with self._server(key, spec) as server:
                await server.roles(self._prefix(key), self._mark(key))

    async def provide(self, key: Key, user: str, servers: Servers, *, fresh: bool) -> None:
        """Unless `fresh`, a database that is there is kept: a pod may be using it."""
        for database, spec in servers.items():
            name = self.name(key, user, database)
            self._known[key.served].add(name)
            self._used.add(key, spec)
            async with self._server(key, spec) as server, server.locked(name) as admin:
                if fresh or not await server.is_whole(admin, name):
                    await server.drop(admin, name)
                    await server.create(admin, name, self._seal("password", name), self._mark(key))

    async def reclaim(self, key: Key, user: str, servers: Servers) -> None:
        for database, spec in servers.items():
            name = self.name(key, user, database)
            async with self._server(key, spec, dropping=True) as server, server.locked(name) as admin:
                await server.drop(admin, name)
            self._known[key.served].discard(name)

    def _unused(self, key: Key, names: Iterable[str], users: Iterable[str]) -> list[str]:
        used, length = {self._prefix(key, user) for user in users}, len(self._prefix(key, "any"))
        return [name for name in names if name[:length] not in used]

    def has_unused(self, key: Key, users: Callable[[], Iterable[str]]) -> bool:
        """As far as we know without asking the servers."""
        known = self._known.get(key.served)
        return bool(known and self._unused(key, known, users()))

    async def sweep(
        self, key: Key, servers: Iterable[DatabaseServer], users: Callable[[], Iterable[str]]
    ) -> bool:
        """Drops those of the repository's databases that belong to none of `users`. True if any are left.

        It raises its first failure only after it has tried all the rest.
        """
        known, left = self._known[key.served], False
        known.difference_update(self._unused(key, known, users()))
        failures: list[DatabaseError] = []
        for spec in servers:
            names: list[str] = []
            with _noting(failures):
                async with self._server(key, spec, dropping=True) as server:
                    known.update(names := await server.roles(self._prefix(key), self._mark(key)))
            for name in self._unused(key, names, users()):
                with _noting(failures):
                    async with self._server(key, spec, dropping=True) as server, server.locked(name) as admin:
                        # A check run can be wanted again.
                        if self._unused(key, [name], users()):
                            await server.drop(admin, name)
                            known.discard(name)
            if known.intersection(names):
                self._used.add(key, spec)
                left = True
        if failures:
            raise failures[0]
        return left

    async def sweep_former(
        self, key: Key, current: Iterable[DatabaseServer], users: Callable[[], Iterable[str]]
    ) -> None:
        """Sweeps the servers that it has used and no longer names, and forgets those that are clear."""
        named = {spec.address for spec in current}
        for spec in self._used.of(key):
            if spec.address in named:
                continue
            try:
                left = await self.sweep(key, [spec], users)
                self._failing_since.pop((key, spec.address), None)
            except DatabaseError as error:
                since = self._failing_since.setdefault((key, spec.address), time.monotonic())
                left = time.monotonic() - since < _PATIENCE_SECONDS
                what = "will try again to drop" if left else "giving up on"
                where = {"repository": key.served}
                logger.warning("%s the databases %s*: %s", what, self._prefix(key), error, extra=where)
            if not left:
                self._used.remove(key, spec)
                self._failing_since.pop((key, spec.address), None)
                self._logins.pop((key.served, spec.secret_name), None)

    async def _secret(self, key: Key, name: str, dropping: bool) -> Mapping[str, bytes]:
        """A Secret is often deleted with its `Repository`. To drop what it made, the last one read serves."""
        last = self._logins.get((key.served, name)) if dropping else None
        try:
            secret = await self._api.secret(key.namespace, name) or last or {}
        except ApiError as error:
            if last is None:
                raise DatabaseError(f"the Secret {name} cannot be read: {error}") from None
            secret = last
        if not {"username", "password"} <= secret.keys():
            raise DatabaseError(f"this namespace has no Secret {name} with username and password")
        self._logins[key.served, name] = secret
        return secret

    @asynccontextmanager
    async def _server(
        self, key: Key, spec: DatabaseServer, *, dropping: bool = False
    ) -> AsyncIterator[Server]:
        secret = await self._secret(key, spec.secret_name, dropping)
        # A Secret made from a file has the file's line end.
        user, password = (
            secret[item].decode("utf-8-sig", "replace").rstrip("\r\n") for item in ("username", "password")
        )
        login = {"user": user, "password": password}
        try:
            with tempfile.NamedTemporaryFile(buffering=0) as authority:
                if spec.ssl_mode == "require" and authority.write(secret.get("ca.crt", b"")):
                    login |= {"sslmode": "verify-full", "sslrootcert": authority.name}
                else:
                    # Anyone could be answering, and could simply ask for the password.
                    login["require_auth"] = "!password"
                yield Server(spec, login)
        except (psycopg.Error, PermissionError) as error:
            said = re.sub(rf'(user|role) "{re.escape(user)}"', "the administrator", str(error))
            raise DatabaseError(f"the database server {spec.address}: {' '.join(said.split())}") from None
