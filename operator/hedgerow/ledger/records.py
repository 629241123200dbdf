"""What the ledger stores. Each record is the JSON message of a commit. `docs/ledger.md` has the layout."""

import secrets
from enum import StrEnum
from typing import Literal, Self

from pydantic import Field

from hedgerow.api.candidate import Approval, CandidatePhase
from hedgerow.api.forge import DeliveryMode
from hedgerow.api.pods import Check, DatabaseServer
from hedgerow.contract.contract import Contract
from hedgerow.contract.model import Model, digest_of
from hedgerow.contract.policy import Policy
from hedgerow.contract.workspace import Artifact, Finish, Handover

FORMAT: Literal[1] = 1
UNDECIDED = (CandidatePhase.QUEUED, CandidatePhase.NEEDS_REVIEW, CandidatePhase.ACCEPTED)


class Terms(Model):
    """The policy in force: all that decides what may land."""

    format: Literal[1]
    repo: str
    epoch: str
    generation: int
    policy: Policy
    checks: tuple[Check, ...]
    forge_checks: tuple[str, ...] = ()
    delivery: DeliveryMode = "Push"

    @property
    def digest(self) -> str:
        # Defaults are left out, so that a release which adds a field fences nobody.
        return digest_of(self.plain())


class Entry(Model):
    """One transition in the journal, and where it left the branch."""

    kind: str
    at: float
    subjects: tuple[str, ...]
    target: str
    queue: str


class Halt(Model):
    """Why landing is stopped until a person repeats `token`."""

    reason: str
    message: str
    token: str

    @classmethod
    def because(cls, reason: str, message: str) -> Self:
        return cls(reason=reason, message=message, token=secrets.token_hex(4))


class State(StrEnum):
    HELD = "Held"
    SUBMITTED = "Submitted"
    ACCEPTED = "Accepted"
    YIELDED = "Yielded"  # Gave up its claim and is back in line.
    LANDED = "Landed"
    FAILED = "Failed"


class Claim(Model):
    """Where one task stands."""

    task: str
    uid: str
    generation: int
    state: State
    at: float
    """When it entered this state."""
    signed: Contract | None = None
    """The current contract. Only a live claim has one."""
    paths: tuple[str, ...] = ()
    resources: tuple[str, ...] = ()
    runner: str | None = None
    attempts: int = 0
    excused: int = 0
    """Attempts that did not count, because the model's API refused them."""
    max_attempts: int = 0
    """The task's limit when it failed. A higher one revives it."""
    granted_at: float = 0
    """When its time budget began."""
    not_before: float = 0
    started_at: float | None = None
    finished: bool = False
    """The current attempt's runner is done, so its workspace can go."""
    workspaces: tuple[str, ...] = ()
    """Attempts whose workspace may still exist."""
    checks: tuple[Check, ...] = ()
    required_checks: tuple[str, ...] = ()
    inputs: tuple[Artifact, ...] = ()
    artifacts: tuple[Artifact, ...] = ()
    previous: Handover | None = None
    candidate: str = ""
    commit: str = ""
    reason: str = ""
    message: str = ""

    @property
    def contract(self) -> Contract:
        assert self.signed is not None, f"{self.task} is {self.state}"
        return self.signed

    @property
    def attempt(self) -> str:
        return self.signed.attempt_id if self.signed else ""


class Waiver(Model):
    """A violation that was let through, because the policy only observes."""

    rule: str
    path: str
    message: str


MAX_WAIVERS = 500


class CheckReceipt(Model):
    name: str
    definition: str
    log: str
    flaky: bool = False


class Receipt(Model):
    """Ties a landed commit to what allowed it."""

    task: str
    uid: str
    contract_digest: str
    commit: str
    contract: Contract | None = None
    """Missing from a receipt that was rebuilt from the commit's trailers."""
    candidate: str = ""
    head: str = ""
    tested_tree: str = ""
    """The tree that the checks passed on: that of the last commit of its batch."""
    checks: tuple[CheckReceipt, ...] = ()
    waived: tuple[Waiver, ...] = ()
    approvals: tuple[Approval, ...] = ()
    pull_request: str = ""
    at: float = 0


class Candidate(Model):
    """One submitted head, and what became of it."""

    name: str
    task: str
    uid: str
    attempt: str
    base: str
    head: str
    generation: int
    contract_digest: str
    phase: CandidatePhase
    submitted_at: float
    at: float
    """When it entered this phase."""
    manifest: str | None = None
    by_person: bool = False
    reason: str = ""
    message: str = ""
    violations: tuple[str, ...] = ()
    findings: str = ""
    approvals: tuple[Approval, ...] = ()
    waived: tuple[Waiver, ...] = ()
    policy_generation: int = 0
    alone: bool = False
    changed: int = 0
    log: str = ""
    pull_request: str = ""
    waits_for: str = ""
    """What its pull request waits for, while that may be open."""
    receipt: Receipt | None = None
    """Drawn up at the fence, and filed once the commit is read back."""


class Closing(Model):
    """Why a pull request is being closed, and what follows once it is."""

    reason: str
    message: str
    log: str = ""
    verdict: CandidatePhase | None = None
    """What becomes of the candidate as its attempt ends. With none, it returns to the queue."""


class Pull(Model):
    """A pull request that may be open. It is written at the fence, before the forge hears of it."""

    task: str
    upstream: str
    branch: str
    since: float
    receipt: Receipt
    """Of the newest commit that passed the fence, which the branch should be at."""
    earlier: tuple[str, ...] = ()
    """The commits that passed the fence before it."""
    pushed: str = ""
    """What the branch was last seen at."""
    number: int = 0
    url: str = ""
    closing: Closing | None = None

    @property
    def commit(self) -> str:
        return self.receipt.commit


class Manifest(Model):
    """The record of one attempt. Its history is the append-only index of the attempt's artifacts."""

    task: str
    uid: str
    attempt: str
    generation: int
    base: str
    contracts: tuple[str, ...]
    holder: str = ""
    """The digest of the secret of a holder outside the cluster."""
    given: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """The credentials, egress rules and images that its pod had."""
    servers: dict[str, DatabaseServer] = Field(default_factory=dict)
    """By database: the shared server that it is on, written before it is made."""
    head: str = ""
    changed_paths: tuple[str, ...] = ()
    work: str = ""
    """The newest commit that it pushed, snapshots included."""
    submissions: int = 0
    artifacts: tuple[Artifact, ...] = ()
    transcript: Artifact | None = None
    notes: Finish | None = None
    """What the agent said of its work. It is not evidence."""
    ended_at: float | None = None
    cause: str = ""


class Result(Model):
    """All runs of one check on one tree."""

    tree: str
    """For a check of the forge, which speaks of commits, the commit."""
    definition: str
    passed: bool
    failures: int
    log: str
    at: float


Record = Terms | Halt | Claim | Candidate | Manifest | Pull | Receipt | Result
