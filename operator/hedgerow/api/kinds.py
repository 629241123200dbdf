"""The three kinds as Kubernetes knows them: names, columns and the rules that span fields."""

from dataclasses import dataclass
from typing import NamedTuple

from hedgerow.api import candidate, ownership, repository
from hedgerow.contract.model import Model


class Column(NamedTuple):
    name: str
    path: str
    type: str = "string"
    wide: bool = False
    """Shown only by `kubectl get -o wide`."""


class Rule(NamedTuple):
    """A CEL expression on the spec."""

    field: str
    rule: str
    message: str


@dataclass(frozen=True)
class Kind:
    name: str
    plural: str
    short_names: tuple[str, ...]
    spec: type[Model]
    status: type[Model]
    immutable: tuple[str, ...]
    columns: tuple[Column, ...]
    rules: tuple[Rule, ...] = ()


def _all_but(model: type[Model], mutable: tuple[str, ...]) -> tuple[str, ...]:
    names = (field.alias or name for name, field in model.model_fields.items())
    return tuple(name for name in names if name not in mutable)


_PHASE = Column("Phase", ".status.phase")
_REASON = Column("Reason", ".status.reason")
_REPOSITORY = Column("Repository", ".spec.repository", wide=True)
_COMMIT = Column("Commit", ".status.commit", wide=True)
# The message has no fixed width, so it comes last.
_LAST = (Column("Age", ".metadata.creationTimestamp", "date"), Column("Message", ".status.message"))

KINDS = (
    Kind(
        name="Repository",
        plural="repositories",
        short_names=("hrepo",),
        spec=repository.RepositorySpec,
        status=repository.RepositoryStatus,
        immutable=("branch",),
        columns=(
            Column("Ready", '.status.conditions[?(@.type=="Ready")].status'),
            Column("Branch", ".spec.branch"),
            Column("Head", ".status.head", wide=True),
            Column("Claims", ".status.claims", "integer"),
            Column("Waiting", ".status.waiting", "integer"),
            Column("Queued", ".status.queued", "integer"),
            _REASON._replace(wide=True),
            Column("Upstream", ".spec.upstream.url", wide=True),
            *_LAST,
        ),
        rules=(
            Rule(
                "checks",
                "!has(self.checks) || self.checks.all(c, !has(c.databases) || "
                "c.databases.all(d, has(self.databases) && d.profile in self.databases))",
                "a check names a database profile that is not in spec.databases",
            ),
        ),
    ),
    Kind(
        name="WorkspaceOwnership",
        plural="workspaceownerships",
        short_names=("wso", "task"),
        spec=ownership.OwnershipSpec,
        status=ownership.OwnershipStatus,
        immutable=_all_but(ownership.OwnershipSpec, ownership.MUTABLE),
        columns=(
            _REPOSITORY,
            _PHASE,
            Column("Generation", ".status.generation", "integer"),
            Column("Attempt", ".status.attempt", wide=True),
            _COMMIT,
            _REASON,
            *_LAST,
        ),
        rules=(Rule("cancel", "self.cancel || !oldSelf.cancel", "cannot be undone; create a new task"),),
    ),
    Kind(
        name="IntegrationCandidate",
        plural="integrationcandidates",
        short_names=("ic", "candidate"),
        spec=candidate.CandidateSpec,
        status=candidate.CandidateStatus,
        immutable=_all_but(candidate.CandidateSpec, candidate.MUTABLE),
        columns=(
            _REPOSITORY,
            Column("Task", ".spec.ownership"),
            _PHASE,
            Column("Generation", ".spec.generation", "integer"),
            Column("Head", ".spec.head", wide=True),
            _COMMIT,
            _REASON,
            *_LAST,
        ),
        rules=(
            Rule(
                "approvals",
                "!has(oldSelf.approvals) || size(oldSelf.approvals) == 0 || "
                "has(self.approvals) && size(self.approvals) >= size(oldSelf.approvals) && "
                "oldSelf.approvals.all(a, self.approvals.indexOf(a) == oldSelf.approvals.indexOf(a))",
                "entries can only be added, at the end",
            ),
        ),
    ),
)
