"""Starts a workspace. Nothing heavy is imported until the clone is under way."""

import json
import socket
import threading
from concurrent.futures import Future
from typing import TYPE_CHECKING

from hedgerow.agent import checkout
from hedgerow.agent.git import Git
from hedgerow.agent.settings import Settings

if TYPE_CHECKING:
    from hedgerow.agent.session import Session


def start(settings: Settings) -> "Session":
    """Return once the runner can start, with the lease kept and the runner's server listening."""
    listener = socket.create_server(("127.0.0.1", settings.port))
    address = f"http://127.0.0.1:{listener.getsockname()[1]}"
    git = Git(settings, checkout.origin(address))
    cloned: Future[None] = Future()

    def clone() -> None:
        try:
            if not settings.cloned:
                checkout.clone(git, checkout.origin(address), json.loads(settings.profile).get("sparse", ()))
            cloned.set_result(None)
        except Exception as error:
            cloned.set_exception(error)

    threading.Thread(target=clone, daemon=True).start()
    from hedgerow.agent.session import Session

    return Session(settings, git, listener, address, cloned)
