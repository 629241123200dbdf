"""The rules that a repository's owners set for the gate."""

from typing import Annotated

from pydantic import Field

from hedgerow.contract.fields import Command, Patterns, ResourceName
from hedgerow.contract.model import Model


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
    """The files that `outputs` are generated from."""
    outputs: Patterns = ()
    """Generated files. They may change only together with a source."""
    consumers: Patterns = ()
    """Files that depend on it. Their checks run when it changes."""
    generator: Generator | None = None
    """When set, a check proves that the outputs are what it makes."""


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
