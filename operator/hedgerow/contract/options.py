"""What a runner profile tells the sidecar."""

import re
from datetime import timedelta
from typing import Annotated

from pydantic import Field, field_validator

from hedgerow.contract.fields import Duration
from hedgerow.contract.model import Model

Line = Annotated[str, Field(min_length=1, max_length=1024, pattern=r"^[^\x00\r\n]+$")]


class IgnoredFile(Model):
    """A file that the workspace needs and the repository does not hold, such as `.env`."""

    path: Line
    """Where it goes, from the root of the checkout. It is kept out of snapshots."""
    source: Line
    """Where it comes from, below `/etc/hedgerow/files` in the sidecar."""

    @field_validator("path", "source")
    @classmethod
    def _inside(cls, path: str) -> str:
        steps = [step for step in path.split("/") if step not in ("", ".")]
        if path.startswith("/") or not steps or {"..", ".git"} & {step.lower() for step in steps}:
            raise ValueError("must be a relative path without `..` or `.git`")
        return "/".join(steps)


class Unavailable(Model):
    """How to tell that a runner failed because the model's API refused it (401, 429)."""

    exit_codes: Annotated[tuple[Annotated[int, Field(ge=1, le=255)], ...], Field(max_length=20)] = (75,)
    """Exit codes that mean so. 75 is `EX_TEMPFAIL`."""
    messages: Annotated[tuple[Line, ...], Field(max_length=50)] = ()
    """Plain text that means so, when it is in the last three lines of a failed runner's output."""


class WorkspaceOptions(Model):
    """How the sidecar prepares and watches a workspace."""

    snapshot_interval: Duration = timedelta(minutes=1)
    """How often uncommitted work is saved, if it has changed."""
    sparse: Annotated[tuple[Line, ...], Field(max_length=1000)] = ()
    """Check out only these paths, written as in `.gitignore`, such as `/packages/billing/`. Empty: all."""
    files: Annotated[tuple[IgnoredFile, ...], Field(max_length=100)] = ()
    """The only ignored files that enter the workspace."""
    unavailable: Unavailable = Unavailable()
    """How a refusal by the model's API is recognised. It costs the task no attempt."""

    @field_validator("sparse")
    @classmethod
    def _as_git_reads_them(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        """Git would match nothing with these spellings, and say nothing."""
        if any(re.search(r"\{[^{}]*,", pattern) for pattern in patterns):
            raise ValueError("git does not expand `{a,b}`: list each pattern")
        return tuple(
            re.sub(r"^(!?)(\./)+", r"\1/", pattern.strip()) for pattern in patterns if pattern.strip()
        )


class StepContainer(Model):
    folder: str
    """What it shares with the sidecar, at the same path in both."""
    seconds: float


class Steps(Model):
    """A profile's `cache` and `setup`, as far as the sidecar needs to know them."""

    containers: dict[str, StepContainer] = Field(default_factory=dict)
    cache: str = "/cache"
    files: tuple[str, ...] = ()
    recipe: str = ""
    """A digest of all else that shapes the cache."""
