"""Turns a `Repository`'s spec and Secret into a git remote and a forge."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hedgerow import metrics
from hedgerow.api.forge import ForgeSettings
from hedgerow.api.repository import RepositorySpec
from hedgerow.forge.forge import Forge
from hedgerow.forge.gitea import Gitea
from hedgerow.forge.github import GitHub
from hedgerow.forge.http import Http
from hedgerow.git.transport import Remote, UpstreamError, locate, tidied

# An App's token must outlast the longest push.
_RENEW_SECONDS = 600


@dataclass(frozen=True)
class Link:
    remote: Remote
    api: Forge | None = None

    @property
    def forge(self) -> Forge:
        if self.api is None:
            raise UpstreamError("ForgeMissing", "put spec.forge back until its pull requests are closed")
        return self.api


def address(settings: ForgeSettings, url: str) -> tuple[str, str]:
    """The root of the API, and `owner/name`."""
    host, port, path = locate(url)
    *folders, owner, name = ["", *path.split("/")]
    site = f"https://{host}{port if url.startswith('https:') else ''}"
    if settings.kind == "Gitea":
        root = f"{site}{'/'.join(folders)}/api/v1"
    elif hosted := re.fullmatch(r"(?:www\.|ssh\.)?(github\.com|.+\.ghe\.com)", host.lower()):
        root = f"https://api.{hosted[1]}"
    else:
        root = f"{site}/api/v3"
    return settings.url or root, f"{owner}/{name}"


class Connection:
    """Keeps what is worth keeping between calls: sockets, cached replies, a rate limit and an App's token."""

    def __init__(self, name: str, git_dir: Path) -> None:
        self._name = name
        self._git_dir = git_dir
        self._made_from: object = None
        self._forge: Forge | None = None
        self._token, self._renew_at = b"", 0.0

    def close(self) -> None:
        if self._forge:
            self._forge.http.close()
        self._made_from, self._forge, self._renew_at = None, None, 0

    def link(self, spec: RepositorySpec, secret: Mapping[str, bytes]) -> Link:
        """It may wait for the network. For one thread at a time."""
        secret = tidied(secret)
        forge = self._connect(spec, secret)
        if "github-app-id" in secret:
            if not isinstance(forge, GitHub):
                raise UpstreamError("SecretInvalid", "a GitHub App needs spec.forge: {kind: GitHub}")
            granted = self._app_token(forge, spec, secret)
            secret |= {"username": b"x-access-token", "password": granted, "token": granted}
        if forge:
            token = secret.get("token", secret.get("password", b""))
            if not re.fullmatch(rb"[!-~]+", token):
                message = "spec.forge needs an access token, as `token` in the upstream's Secret"
                raise UpstreamError("SecretInvalid", message)
            forge.http.headers["Authorization"] = f"Bearer {token.decode()}"
        return Link(Remote(self._git_dir, spec.upstream.url, spec.branch, secret), forge)

    def _connect(self, spec: RepositorySpec, secret: Mapping[str, bytes]) -> Forge | None:
        if spec.forge is None:
            return None
        root, repository = address(spec.forge, spec.upstream.url)
        if (
            made_from := (spec.forge.kind, root, repository, spec.upstream.submodules, dict(secret))
        ) != self._made_from:
            self.close()
            http = Http(root, secret, metrics.FORGE_CALLS.labels(self._name).inc)
            self._forge = (GitHub if spec.forge.kind == "GitHub" else Gitea)(http, repository, spec.branch)
            self._made_from = made_from
        return self._forge

    def _app_token(self, forge: GitHub, spec: RepositorySpec, secret: Mapping[str, bytes]) -> bytes:
        if time.monotonic() >= self._renew_at or forge.http.unauthorized:
            app = secret["github-app-id"].decode(errors="replace")
            key = secret.get("github-app-private-key", b"")
            token, seconds = forge.app_token(app, key, alone=not spec.upstream.submodules)
            self._token, self._renew_at = token.encode(), time.monotonic() + seconds - _RENEW_SECONDS
        return self._token
