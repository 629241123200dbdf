"""Keeps the stores current. kopf's event handlers write nothing, and all retrying is the work queues'."""

import asyncio
import logging
from typing import Any

import kopf

from hedgerow.cluster.client import ApiError
from hedgerow.cluster.context import Context
from hedgerow.cluster.store import Store

logger = logging.getLogger(__name__)

_RESYNC_SECONDS = 300


async def list_all(context: Context) -> None:
    for store in context.stores:
        while True:
            try:
                await store.resync(context.api, context.settings.namespaces)
                break
            except ApiError as error:
                logger.warning("cannot list %s: %s", store.kind.plural, error)
                await asyncio.sleep(2)


async def keep_resyncing(context: Context) -> None:
    while True:
        await asyncio.sleep(_RESYNC_SECONDS)
        await list_all(context)


def _register(registry: kopf.OperatorRegistry, settings: kopf.OperatorSettings, store: Store) -> None:
    group, _, version = store.kind.api_version.rpartition("/")

    @kopf.on.event(group, version, store.kind.plural, registry=registry, id=store.kind.plural)
    async def seen(event: Any, **_: Any) -> None:
        (store.remove if event["type"] == "DELETED" else store.put)(event["object"])

    if store.selector:
        settings.watching.label_selectors[group, version, store.kind.plural] = store.selector


async def watch(context: Context, stop: asyncio.Event) -> None:
    """Runs until `stop` is set or a signal asks us to end."""
    registry, settings = kopf.OperatorRegistry(), kopf.OperatorSettings()
    settings.posting.enabled = False
    # Scanning would need the right to list every CRD and namespace.
    settings.scanning.disabled = True
    # With `inactivity_timeout`, these end a watch that has gone silent.
    settings.watching.server_timeout = 540
    settings.watching.client_timeout = 600
    settings.watching.connect_timeout = 10
    settings.watching.chunk_size = 500
    settings.networking.error_backoffs = [1] * 5 + [3] * 1200
    settings.queueing.idle_timeout = 0.5
    for store in context.stores:
        _register(registry, settings, store)

    @kopf.on.login(registry=registry)
    async def login(**details: Any) -> kopf.ConnectionInfo | None:
        return kopf.login_with_service_account(**details) or await kopf.login_via_async_client(**details)

    namespaces = context.settings.namespaces
    await kopf.operator(
        registry=registry,
        settings=settings,
        standalone=True,
        clusterwide=not namespaces,
        namespaces=namespaces,
        stop_flag=stop,
    )
