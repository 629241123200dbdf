"""What a runner may ask of its sidecar, over plain HTTP or as MCP tools."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hedgerow.contract.fields import Patterns, ResourceName, ResourceNames
from hedgerow.contract.model import Model
from hedgerow.contract.workspace import ArtifactName, Note, RanCommand

FilePath = Annotated[str, Field(min_length=1, max_length=4096, pattern=r"^[^\x00]+$")]


class ShowContract(Model):
    """Show your contract: the paths and resources that you may change."""


class MayWrite(Model):
    """Ask whether you may write a file. This claims nothing."""

    path: FilePath
    """Absolute, or from the root of the checkout."""


class Holders(Model):
    """Ask which tasks hold a path or a resource."""

    path: FilePath | None = None
    """Absolute, or from the root of the checkout."""
    resource: ResourceName | None = None
    """Such as `lockfile:uv.lock`."""

    @model_validator(mode="after")
    def _one(self) -> Self:
        if (self.path is None) == (self.resource is None):
            raise ValueError("give either a path or a resource")
        return self


class Expand(Model):
    """Claim more paths or resources. Do it before you write to them: afterwards it is refused."""

    paths: Patterns = ()
    """Files, folders or patterns, from the root of the checkout."""
    resources: ResourceNames = ()
    """Such as `lockfile:uv.lock` or `migration-slot:billing`."""
    reason: Note = ""
    """Why you need them."""
    wait: bool = False
    """If they are not free, end this attempt; a new one gets your work and the wider claim."""

    @model_validator(mode="after")
    def _some(self) -> Self:
        if not self.paths and not self.resources:
            raise ValueError("give paths or resources")
        return self


class Checkpoint(Model):
    """Save your work now, committed or not. A later attempt is offered it."""


class Attach(Model):
    """Hand in a file of the checkout as an artifact. It may be an ignored file."""

    name: ArtifactName
    """The name of the artifact."""
    path: FilePath
    """Absolute, or from the root of the checkout."""


class Conclude(Model):
    """Say how the task ended, then exit. With `done`, your work is submitted when you exit."""

    outcome: Literal["done", "blocked", "no-change"]
    """`blocked`: you cannot do it. `no-change`: it needs none."""
    message: Note = ""
    """For `done`, the commit message. Otherwise, why."""
    commands: Annotated[tuple[RanCommand, ...], Field(max_length=200)] = ()
    """The commands that you checked your work with."""
    limits: Annotated[tuple[Note, ...], Field(max_length=50)] = ()
    """What you know to be missing or untested."""


OPERATIONS: dict[str, type[Model]] = {
    "contract": ShowContract,
    "may-write": MayWrite,
    "holders": Holders,
    "expand": Expand,
    "checkpoint": Checkpoint,
    "attach": Attach,
    "finish": Conclude,
}
READ_ONLY = ("contract", "may-write", "holders")
