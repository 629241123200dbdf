"""JSON over HTTPS, as forges want it: conditional, paged, and silent while a rate limit lasts."""

import contextlib
import json
import logging
import ssl
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

import httpx2
from cachetools import LRUCache

from hedgerow.git.transport import UpstreamError, redacted

MAX_REPLY_BYTES = 16 * 2**20
MAX_PAGES = 200
PAGE = 50
_CACHED_BYTES = 8 * 2**20
_MAX_SILENCE_SECONDS = 3700

logging.getLogger("httpx2").setLevel(logging.WARNING)


class Refused(UpstreamError):
    """The forge answered, and said no."""

    def __init__(self, status: int, message: str, location: str = "") -> None:
        super().__init__("CredentialsRefused" if status == 401 else "ForgeRefused", message)
        self.status = status
        self.location = location


@dataclass(frozen=True)
class _Reply:
    content: bytes
    headers: httpx2.Headers
    has_next: bool

    def json(self) -> Any:
        try:
            return json.loads(self.content)
        except (ValueError, RecursionError):
            raise UpstreamError("ForgeRefused", "the reply is not JSON; is spec.forge.url the API?") from None


def _time_of(date: str) -> float:
    return parsedate_to_datetime(date).timestamp()


def silence(status: int, headers: Mapping[str, str], text: str, now: float, last: float = 0) -> float:
    """For how many seconds the forge wants no call. `now` is by its clock, and `last` is the pause before."""
    waits = []
    with contextlib.suppress(KeyError, ValueError):
        after = headers["retry-after"]
        waits.append(float(after) if after.isdecimal() else _time_of(after) - now)
    with contextlib.suppress(KeyError, ValueError):
        if headers["x-ratelimit-remaining"] == "0":
            waits.append(int(headers["x-ratelimit-reset"]) - now)
    if not waits and (status == 429 or (status == 403 and "rate limit" in text.lower())):
        # GitHub asks for ever longer pauses, and may ban a client that keeps trying.
        waits.append(max(60, 2 * last))
    return min(max(1, *waits), _MAX_SILENCE_SECONDS) if waits else 0


class Http:
    """For one thread at a time. The token follows no redirect, which could carry it elsewhere."""

    def __init__(self, root: str, secret: Mapping[str, bytes], count: Callable[[], None]) -> None:
        self._root = root.rstrip("/")
        self._secret = secret
        self._count = count
        self._cache: LRUCache[str, _Reply] = LRUCache(_CACHED_BYTES, lambda reply: len(reply.content) + 1000)
        self._silent_until = 0.0
        # By method, because reads go on succeeding under a limit on what is created.
        self._pauses: dict[str, float] = {}
        self.headers = {"User-Agent": "hedgerow", "Accept": "application/json"}
        self.date = 0.0
        """The time of the last reply, by the forge's clock."""
        self.unauthorized = False
        """Whether that reply refused the token."""
        trust = ssl.create_default_context()
        # Git accepts private authorities that lack the extensions which this flag demands.
        trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
        try:
            if "ca.crt" in secret:
                trust.load_verify_locations(cadata=secret["ca.crt"].decode("ascii", "ignore"))
            proxy = secret.get("proxy", b"").decode() or None
            self._client = httpx2.Client(verify=trust, proxy=proxy, timeout=60)
        except (ssl.SSLError, ValueError, httpx2.InvalidURL):
            message = "the Secret's ca.crt must be PEM certificates, and its proxy an http(s):// address"
            raise UpstreamError("SecretInvalid", message) from None

    def close(self) -> None:
        self._client.close()

    def get(self, path: str, **query: str | int) -> Any:
        return self._exchange("GET", path, query).json()

    def send(self, method: str, path: str, body: Mapping[str, object]) -> Any:
        reply = self._exchange(method, path, {}, body)
        return reply.json() if reply.content else None

    def download(self, path: str) -> str:
        """Text that the forge may keep on another host, which gets no token."""
        try:
            return self._exchange("GET", path, {}).content.decode(errors="replace")
        except Refused as refusal:
            if refusal.status != 302 or not refusal.location.startswith("https://"):
                raise
            location = refusal.location
        try:
            with self._client.stream("GET", location) as response:
                return _content(response.raise_for_status()).decode(errors="replace")
        except (httpx2.HTTPError, httpx2.InvalidURL):
            # The address is signed, so it is a secret.
            raise UpstreamError("ForgeUnreachable", f"GET {path}: the download failed") from None

    def pages(self, path: str, key: str = "", **query: str | int) -> Iterator[Any]:
        """Every item, as it is needed. Pages go by number, because links may name the forge's public host."""
        seen = 0
        for page in range(1, MAX_PAGES + 1):
            reply = self._exchange("GET", path, query | {"page": page})
            items = (reply.json()[key] if key else reply.json()) or []
            yield from items
            seen += len(items)
            more = reply.has_next or seen < int(reply.headers.get("x-total-count", 0)) or len(items) >= PAGE
            if not (items and more):
                return
        raise UpstreamError("ForgeRefused", f"GET {path} has more than {MAX_PAGES} pages")

    def _exchange(
        self, method: str, path: str, query: Mapping[str, str | int], body: object = None
    ) -> _Reply:
        if time.monotonic() < self._silent_until:
            raise UpstreamError("RateLimited", "the forge asked for a pause; calls resume when it ends")
        url = str(httpx2.URL(self._root + path, params=query))
        cached = self._cache.get(url) if method == "GET" else None
        headers = self.headers | ({"If-None-Match": cached.headers["etag"]} if cached else {})
        self._count()
        try:
            with self._client.stream(method, url, headers=headers, json=body) as response:
                reply = _Reply(_content(response), response.headers, "next" in response.links)
        except httpx2.HTTPError as error:
            said = redacted(f"{method} {self._root}{path}: {error}", self._secret)
            raise UpstreamError("ForgeUnreachable", said) from None
        status, self.date = response.status_code, time.time()
        self.unauthorized = status == 401
        with contextlib.suppress(KeyError, ValueError):
            self.date = _time_of(reply.headers["date"])
        text = reply.content[:2000].decode(errors="replace")
        pause = self._pauses[method] = silence(
            status, reply.headers, text, self.date, self._pauses.get(method, 0)
        )
        if pause:
            self._silent_until = time.monotonic() + pause
        if cached and status == 304:
            return cached
        if status < 300:
            if method == "GET" and "etag" in reply.headers and len(reply.content) < _CACHED_BYTES // 4:
                self._cache[url] = reply
            return reply
        with contextlib.suppress(UpstreamError, KeyError, TypeError):
            said = reply.json()
            text = " ".join([said["message"], *map(str, said.get("errors") or ())])
        message = redacted(f"{method} {path}: {status} {text}", self._secret)
        if pause or status >= 500:
            raise UpstreamError("RateLimited" if pause else "ForgeUnreachable", message)
        raise Refused(status, message, reply.headers.get("location", ""))


def _content(response: httpx2.Response) -> bytes:
    content = bytearray()
    for block in response.iter_bytes():
        content += block
        if len(content) > MAX_REPLY_BYTES:
            raise UpstreamError("ForgeRefused", f"a reply is larger than {MAX_REPLY_BYTES >> 20} MiB")
    return bytes(content)
