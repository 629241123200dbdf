"""The rules that a repository's owners set for the gate."""

from collections import Counter
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from hedgerow.contract.fields import Command, Patterns, ResourceName
from hedgerow.contract.model import Model
from hedgerow.contract.patterns import fold
from hedgerow.contract.resources import kind_of

DECLARED_KINDS = ("api", "schema", "generated", "feature-flag", "release", "file")


class Generator(Model):
    """Makes a resource's outputs from its sources."""

    image: Annotated[str, Field(min_length=1, max_length=512)]
    """The image to run it in. It needs `sh` and `git`."""
    command: Command
    """Run in the checkout. The check fails if it changes an output."""


class DeclaredResource(Model):
    """A resource with a single writer that Hedgerow cannot find by itself."""

    name: ResourceName
    """`api:`, `schema:`, `generated:`, `feature-flag:`, `release:` or `file:`, then a name."""
    files: Patterns = ()
    """The files that make it up."""
    sources: Patterns = ()
    """The files that `outputs` are generated from. Default: `files`."""
    outputs: Patterns = ()
    """Generated files. They may change only together with a source."""
    consumers: Patterns = ()
    """Files that depend on it. Their checks run when it changes."""
    generator: Generator | None = None
    """When set, a check proves that the outputs are what it makes."""

    @property
    def members(self) -> tuple[str, ...]:
        """The patterns of every file that only its holder may change."""
        return (*self.files, *self.sources, *self.outputs)

    @field_validator("name")
    @classmethod
    def _declarable(cls, name: str) -> str:
        if kind_of(name) not in DECLARED_KINDS:
            raise ValueError(
                f"`{kind_of(name)}:` resources are built in; a policy declares {', '.join(DECLARED_KINDS)}"
            )
        return name

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.members:
            raise ValueError("it names no file: give `files`, or `sources` and `outputs`")
        if self.outputs and not set(self.sources or self.files) - set(self.outputs):
            raise ValueError("`outputs` may change only with a source: give `sources` that are not outputs")
        if self.generator and not self.outputs:
            raise ValueError("`generator` has nothing to prove: give `outputs`")
        return self


class Policy(Model):
    """What the gate enforces for every task."""

    deny: Patterns = ()
    """Paths that no task may change."""
    read_only: Patterns = ()
    """Paths that tasks rely on and may not change."""
    append_only: Patterns = ()
    """Files to which every task may add lines without claiming them."""
    review: Patterns = ()
    """A change to one of these paths waits for approval. `**` reviews everything."""
    ci: Patterns = ()
    """Files that the checks depend on. With forge workflows, they are the resource `ci:config`."""
    resources: Annotated[tuple[DeclaredResource, ...], Field(max_length=1000)] = ()
    """Resources beyond the built-in lockfiles, migrations and workflows."""
    max_patch_bytes: Annotated[int, Field(ge=1, le=2**30)] = 1048576
    """The largest change that one candidate may make."""
    mode: Literal["Enforce", "Observe", "Shadow"] = "Enforce"
    """`Observe` records path and resource violations and lets them through. `Shadow` also lands nothing."""
    enforce: Annotated[
        tuple[Literal["Lockfiles", "Migrations", "Schemas", "Generated", "CI"], ...], Field(max_length=5)
    ] = ()
    """The kinds of file that are enforced all the same, under `Observe` or `Shadow`."""
    revision: Annotated[int, Field(ge=0, le=2**31)] = 0
    """Change it to revoke every unfinished contract, and have each signed again."""

    @field_validator("resources")
    @classmethod
    def _distinct(cls, resources: tuple[DeclaredResource, ...]) -> tuple[DeclaredResource, ...]:
        uses = Counter(fold(resource.name) for resource in resources)
        for resource in resources:
            if uses[fold(resource.name)] > 1:
                raise ValueError(f"{resource.name!r} is declared twice")
        return resources
