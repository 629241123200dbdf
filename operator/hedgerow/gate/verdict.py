"""What the gate answers."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum


class Verdict(StrEnum):
    """In rising order of severity."""

    ACCEPT = "Accept"
    REVIEW = "Review"
    REPLAN = "Replan"
    REJECT = "Reject"


class Judgement(StrEnum):
    OWNED = "OWNED"
    SHARED = "SHARED"
    UNKNOWN = "UNKNOWN"


class Rule(StrEnum):
    """Every rule that a change can break. `docs/gate.md` describes them."""

    ANCESTRY = "ancestry"
    OUTSIDE = "outside-contract"
    DENIED = "denied"
    READ_ONLY = "read-only"
    APPEND_ONLY = "append-only"
    NAME = "unsafe-name"
    MODE = "mode"
    SYMLINK = "symlink"
    COLLISION = "collision"
    LFS = "lfs"
    SIZE = "patch-size"
    LIMIT = "limit"
    UNCLAIMED = "unclaimed-resource"
    GENERATED = "generated-output"
    CONFLICT = "conflict"
    MOVED = "resource-moved"
    BREAKING = "breaking-change"
    UNKNOWN = "unknown-resource"
    REVIEW = "review"
    UNREADABLE = "unreadable"


@dataclass(frozen=True, slots=True)
class Violation:
    rule: Rule
    path: str
    """Exact, so it may hold any character: print it with `printable`. Empty if no one path is at fault."""
    message: str
    """Names the path and says how to mend it. Safe to print."""
    verdict: Verdict = Verdict.REJECT

    def __post_init__(self) -> None:
        object.__setattr__(self, "message", printable(self.message))


@dataclass(frozen=True, slots=True)
class ResourceUse:
    name: str
    judgement: Judgement
    reason: str
    single_writer: bool

    def __post_init__(self) -> None:
        object.__setattr__(self, "reason", printable(self.reason))


@dataclass(frozen=True, slots=True)
class Ruling:
    verdict: Verdict
    violations: tuple[Violation, ...] = ()
    """The most severe first."""
    resources: tuple[ResourceUse, ...] = ()
    tree: str | None = None
    """The merged tree, for `Accept` and `Review`."""
    start: str | None = None
    """The commit that the diff starts from."""
    changed: tuple[str, ...] = ()
    """The paths that differ between `start` and the head."""
    alone: bool = False
    """It changes what the checks depend on, so it must not be tested in a pool."""
    waived: tuple[Violation, ...] = ()
    """What would be among `violations` if the policy were enforced."""


def severity(violation: Violation) -> int:
    return list(Verdict).index(violation.verdict)


def verdict_of(violations: Iterable[Violation]) -> Verdict:
    worst = max(violations, key=severity, default=None)
    return worst.verdict if worst else Verdict.ACCEPT


def printable(text: str) -> str:
    """One line of valid Unicode, with control characters and stray bytes escaped."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else _escaped(char) for char in text)


def _escaped(char: str) -> str:
    stray_byte = "\udc80" <= char <= "\udcff"
    return f"\\x{ord(char) & 0xFF:02x}" if stray_byte else ascii(char)[1:-1]
