"""The names of resources, `kind:name`, and when two of them are the same thing."""

import re

from hedgerow.contract.globs import fold, nfc

KINDS = (
    "api",
    "ci",
    "feature-flag",
    "file",
    "generated",
    "lockfile",
    "migration-slot",
    "port-range",
    "release",
    "schema",
    "submodule",
    "symbol",
    "test-tenant",
)
MAX_LENGTH = 1024

_RANGE = re.compile(r"([0-9]{1,5})(?:\s*-\s*([0-9]{1,5}))?")


def normalise(text: str) -> str:
    """The one spelling of a resource's name. Raises `ValueError` if it is invalid."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"a resource's name may have at most {MAX_LENGTH} characters")
    kind, _, name = (part.strip() for part in nfc(text).partition(":"))
    kind = kind.lower()
    if kind not in KINDS:
        raise ValueError(f"unknown resource kind; write `kind:name` with one of {', '.join(KINDS)}")
    if not name:
        raise ValueError(f"`{kind}:` needs a name after it")
    if "\0" in name:
        raise ValueError("a resource's name cannot hold NUL")
    if kind in ("lockfile", "submodule", "file"):
        name = _path(name)
    elif kind == "symbol":
        path, _, symbol = name.rpartition("#")
        if not path or not symbol:
            raise ValueError("write a symbol as `symbol:<path>#<name>`")
        name = f"{_path(path)}#{symbol}"
    elif kind == "port-range":
        name = "{}-{}".format(*_range(name))
    elif kind == "ci":
        name = name.lower()
        if name != "config":
            raise ValueError("the only `ci:` resource is `ci:config`")
    return f"{kind}:{name}"


def kind_of(name: str) -> str:
    return name.partition(":")[0]


def is_lease(name: str) -> bool:
    """Whether it stands for something outside the repository, and so has no files."""
    return kind_of(name) in ("test-tenant", "port-range")


def ports(name: str) -> range | None:
    """The ports of a `port-range`, or None for any other kind."""
    kind, _, text = name.partition(":")
    if kind != "port-range":
        return None
    first, last = _range(text)
    return range(first, last + 1)


def clash(a: str, b: str) -> bool:
    """Whether two contracts may not hold these at once."""
    ours, theirs = ports(a), ports(b)
    if ours and theirs:
        return ours.start < theirs.stop and theirs.start < ours.stop
    return fold(a) == fold(b)


def _path(text: str) -> str:
    if "\\" in text:
        raise ValueError("separate the folders in a resource's path with `/`, not a backslash")
    segments = [segment for segment in text.split("/") if segment not in ("", ".")]
    path = "/".join(segments)
    if not path or ".." in segments or path != path.strip():
        raise ValueError("a resource's path starts at the repository's root, and has no `..` segment")
    return path


def _range(text: str) -> tuple[int, int]:
    if found := _RANGE.fullmatch(text):
        first, last = int(found[1]), int(found[2] or found[1])
        if 1 <= first <= last <= 65535:
            return first, last
    raise ValueError("write ports as `port-range:<from>-<to>`, rising, between 1 and 65535")
