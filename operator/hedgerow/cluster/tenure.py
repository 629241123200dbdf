"""A `Repository` belongs to one operator, which its status names.

Two that served it from ledgers of their own would each grant every claim, and delete the other's pods.
No time limit ends a tenure, since an operator that is silent may still be landing work. A person does.
"""

import logging

from hedgerow import metrics
from hedgerow.api.status import Status
from hedgerow.cluster.client import REPOSITORY, Body
from hedgerow.cluster.context import Context
from hedgerow.cluster.mirror import tell
from hedgerow.cluster.store import Key

logger = logging.getLogger(__name__)


def operator_of(repository: Body) -> str:
    return str(repository.get("status", {}).get("operator", ""))


def is_anothers(repository: Body, us: str) -> bool:
    return operator_of(repository) not in ("", us)


def unchanged(repository: Body) -> list[Body]:
    """What a write of its status must test first: a person may just have given it to another."""
    operator = repository.get("status", {}).get("operator")
    return [] if operator is None else [{"op": "test", "path": "/status/operator", "value": operator}]


class Tenure:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._us = context.settings.gateway_host
        self._elsewhere: dict[Key, str] = {}

    async def ours(self, key: Key) -> Body | None:
        """The `Repository`, unless it is gone or another's. One that is nobody's is taken."""
        body = self._context.repositories.get(*key[:2])
        if body and not operator_of(body):
            body = await self._take(body)
        return None if body and is_anothers(body, self._us) else body

    async def _take(self, repository: Body) -> Body | None:
        """Of two that try at once, the API server refuses the later."""
        version = repository["metadata"]["resourceVersion"]
        operations: list[Body] = [
            {"op": "test", "path": "/metadata/resourceVersion", "value": version},
            {"op": "add", "path": "/status", "value": repository.get("status", {}) | {"operator": self._us}},
        ]
        taken = await self._context.api.patch(REPOSITORY, repository, operations, "status")
        self._context.repositories.refresh(taken)
        return taken

    async def report(self, key: Key) -> None:
        """Says once that another serves it, by a metric and an Event. Its status is that one's to write."""
        body, before = self._context.repositories.get(*key[:2]), self._elsewhere.pop(key, None)
        if body is None or not is_anothers(body, self._us):
            if before:
                metrics.forget(key.served)
            return
        other = self._elsewhere[key] = operator_of(body)
        if other != before:
            message = f"{other} serves it, so {self._us} does not; to move it, set status.operator to that"
            logger.warning("%s", message, extra={"repository": key.served})
            metrics.set_problem(key.served, "ServedElsewhere")
            said = Status(reason="ServedElsewhere", message=message)
            await tell(self._context, self._context.repositories, body, said, True)
