"""The parts of a `Repository` that shape pods."""

from datetime import timedelta
from typing import Annotated, Any

from pydantic import Field

from hedgerow.contract.fields import Command, Duration, Name, Patterns
from hedgerow.contract.model import Model
from hedgerow.contract.options import WorkspaceOptions

# A piece of Kubernetes' own API. The API server validates it when the pod is made.
Fragment = dict[str, Any]
Fragments = Annotated[tuple[Fragment, ...], Field(max_length=100)]
Image = Annotated[str, Field(min_length=1, max_length=512)]

SIDECAR_PORT = 7411
FIRST_DATABASE_PORT = 5432


class Database(Model):
    """A private, empty PostgreSQL database."""

    name: Annotated[str, Field(max_length=30, pattern=r"^[a-z]([-a-z0-9]*[a-z0-9])?$")]
    """Its address is in `<NAME>_DATABASE_URL`; that of the first is in `DATABASE_URL` too."""
    profile: Name
    """One of the repository's `databases`."""


Databases = Annotated[tuple[Database, ...], Field(max_length=8)]


class Container(Model):
    image: Image
    """The image. It needs `sh`."""
    env: Fragments = ()
    """Environment variables, as in a pod's container."""
    resources: Fragment | None = None
    """Requests and limits, as in a pod's container."""
    volume_mounts: Fragments = ()
    """Mounts of the volumes that `pod` adds."""
    pod: Fragment = Field(default_factory=dict)
    """Further fields of the pod's spec, such as `nodeSelector`, `imagePullSecrets` or `volumes`."""


class RunnerProfile(WorkspaceOptions, Container):
    """How to run an agent. The image needs `git` and `sh`, and `curl` for hooks."""

    command: Command
    """Run in the checkout, with the task's brief on standard input."""
    start_timeout: Duration = timedelta(minutes=10)
    """How long the pod may take to start."""
    grace_period: Duration = timedelta(seconds=30)
    """How long a pod has to save its work when it is told to stop."""
    files_secret_name: Annotated[str, Field(min_length=1, max_length=253)] | None = None
    """The Secret whose keys are the `source` of each of `files`."""


class Check(Container):
    """A command that must pass on the merged tree."""

    name: Name
    """Names it in statuses, receipts and tasks."""
    command: Command
    """Run in a checkout of the staging commit. It passes by exiting 0."""
    paths: Patterns = ()
    """Run it only when these paths, or what they depend on, change. Empty: always."""
    optional: bool = False
    """Run it only for tasks that list it in `requiredChecks`."""
    databases: Databases = ()
    """Databases of its own."""
    timeout: Duration = timedelta(minutes=30)
    """It fails if it runs for longer."""


class DatabaseProfile(Model):
    """How to provide a PostgreSQL database."""

    image: Image
    """Runs in the pod. It must start as the official `postgres` image does, and have `pg_isready`."""
    env: Fragments = ()
    """Environment variables, as in a pod's container."""
    resources: Fragment | None = None
    """Requests and limits, as in a pod's container."""
