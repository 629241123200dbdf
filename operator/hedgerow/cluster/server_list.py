"""The database servers that each `Repository` has used. It is on the volume, to outlast a deletion."""

from pathlib import Path

from pydantic import TypeAdapter

from hedgerow.api.pods import DatabaseServer
from hedgerow.cluster.store import Key
from hedgerow.ledger.files import write_whole

_FORM = TypeAdapter(dict[str, dict[str, DatabaseServer]])


class ServerList:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._servers = _FORM.validate_json(path.read_bytes()) if path.exists() else {}

    def keys(self) -> list[Key]:
        return [Key(*served.split("/")) for served in self._servers]

    def of(self, key: Key) -> list[DatabaseServer]:
        return list(self._servers.get(key.served, {}).values())

    def add(self, key: Key, server: DatabaseServer) -> None:
        # Profiles that differ in their template need one sweep between them.
        entry = server.but(template="template0", connections=1)
        if (own := self._servers.get(key.served, {})).get(server.address) != entry:
            self._save(key, own | {server.address: entry})

    def remove(self, key: Key, server: DatabaseServer) -> None:
        self._save(key, {other.address: other for other in self.of(key) if other.address != server.address})

    def _save(self, key: Key, own: dict[str, DatabaseServer]) -> None:
        servers = {served: each for served, each in (self._servers | {key.served: own}).items() if each}
        write_whole(self._path, _FORM.dump_json(servers, by_alias=True))
        self._servers = servers
