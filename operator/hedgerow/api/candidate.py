"""`IntegrationCandidate`: one submitted change."""

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field

from hedgerow.api.ownership import ObjectName
from hedgerow.api.status import Status
from hedgerow.contract.fields import CommitId, Digest
from hedgerow.contract.model import Model

# The fields of a spec that may change after it is created.
MUTABLE = ("approvals",)


class Approval(Model):
    """A person's decision. Writing one needs the `approve` verb."""

    by: Annotated[str, Field(min_length=1, max_length=512)]
    """Your user name, as `kubectl auth whoami` prints it."""
    decision: Literal["Approve", "Reject"] = "Approve"
    """`Reject` sends the task back."""
    findings: Digest
    """The candidate's `status.findings`: what you decided on."""
    message: Annotated[str, Field(max_length=8192)] = ""
    """For `Reject`: what the next attempt is told."""


class CandidateSpec(Model):
    """One submitted change. Only `approvals` may change."""

    repository: ObjectName
    """The `Repository`."""
    ownership: ObjectName
    """The task."""
    base: CommitId | None = None
    """The contract's base commit."""
    head: CommitId
    """The submitted commit. It is fetched from the upstream if the ledger lacks it."""
    generation: Annotated[int, Field(ge=0)] | None = None
    """The ownership generation that it was made under. Work that has none always waits for approval."""
    contract_digest: Digest | None = None
    """The contract that it was made under."""
    manifest: CommitId | None = None
    """The ledger's record of the attempt, as it was at submission."""
    approvals: Annotated[tuple[Approval, ...], Field(max_length=50)] = ()
    """Decisions of reviewers. Entries can only be added."""


class CandidatePhase(StrEnum):
    QUEUED = "Queued"
    CHECKING = "Checking"
    NEEDS_REVIEW = "NeedsReview"
    NEEDS_REPLAN = "NeedsReplan"
    ACCEPTED = "Accepted"
    LANDED = "Landed"
    REJECTED = "Rejected"
    FENCED = "Fenced"


class CandidateStatus(Status):
    """What the ledger says of the candidate."""

    phase: CandidatePhase | None = None
    """Where the candidate stands."""
    violations: tuple[str, ...] = ()
    """What the gate found."""
    findings: str = ""
    """A digest of the head, the contract and what needs review. An approval must repeat it."""
    log: str = ""
    """The end of the failed check's log."""
    flaky: tuple[str, ...] = ()
    """Checks that failed and then passed on the same tree."""
    pull_request: str = ""
    """The address of its pull request."""
    commit: str = ""
    """The commit on the target."""
