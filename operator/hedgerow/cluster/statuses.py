"""What Kubernetes shows of a task or a candidate. No I/O."""

from collections.abc import Mapping

from hedgerow.api.candidate import CandidatePhase, CandidateStatus
from hedgerow.api.ownership import OwnershipPhase as Phase
from hedgerow.api.ownership import OwnershipStatus
from hedgerow.cluster import pods
from hedgerow.cluster.mirror import condition
from hedgerow.cluster.workspace_pod import RUNNER
from hedgerow.cluster.workspaces import Progress
from hedgerow.coordinator.tasks import Task, Wait
from hedgerow.ledger.records import Candidate, Claim, State

DECIDED = (CandidatePhase.LANDED, CandidatePhase.REJECTED, CandidatePhase.NEEDS_REPLAN, CandidatePhase.FENCED)


def _phased(
    status: OwnershipStatus, phase: Phase, reason: str, message: str, claimed: bool
) -> OwnershipStatus:
    conditions = (
        condition("Claimed", claimed, "Granted" if claimed else reason, "" if claimed else message),
        condition("Landed", phase == Phase.LANDED, phase),
        condition("Finished", phase in (Phase.LANDED, Phase.FAILED), phase),
    )
    return status.but(phase=phase, reason=reason, message=message, conditions=conditions)


def waiting_status(wait: Wait, status: OwnershipStatus) -> OwnershipStatus:
    return _phased(status, Phase.FAILED if wait.failed else Phase.WAITING, wait.reason, wait.message, False)


def task_status(
    task: Task,
    claim: Claim,
    epoch: str,
    wait: Wait | None,
    candidate: Candidate | None,
    progress: Progress,
    flags: Mapping[str, Wait],
) -> OwnershipStatus:
    status = OwnershipStatus(
        generation=claim.generation,
        epoch=epoch,
        attempt=claim.attempt,
        attempts=claim.attempts,
        contract_digest=claim.contract.digest if claim.signed else "",
        base_commit=claim.contract.base_commit if claim.signed else "",
        paths=claim.paths if claim.paths != task.spec.paths else (),
        resources=claim.resources if claim.resources != task.spec.resources else (),
        candidate=claim.candidate,
        commit=claim.commit,
        artifacts=claim.artifacts,
    )
    if candidate and candidate.phase == CandidatePhase.LANDED:
        status = status.but(contract_digest=candidate.contract_digest, base_commit=candidate.base)
    if wait and not claim.signed and not progress.stuck:
        return waiting_status(wait, status)
    phase, reason, message = _where(task, claim, candidate, progress)
    if phase == Phase.RUNNING and flags:
        flag = next(iter(flags.values()))
        reason, message = flag.reason, flag.message
    status = _phased(status, phase, reason, message, claim.signed is not None)
    raised = (condition(aspect, False, flag.reason, flag.message) for aspect, flag in flags.items())
    return status.but(conditions=(*status.conditions, *raised))


def _where(
    task: Task, claim: Claim, candidate: Candidate | None, progress: Progress
) -> tuple[Phase, str, str]:
    if progress.stuck:
        return Phase.QUARANTINED, progress.stuck.reason, progress.stuck.message
    match claim.state:
        case State.LANDED:
            return Phase.LANDED, claim.reason or "Landed", claim.message or f"landed as {claim.commit[:12]}"
        case State.FAILED if claim.reason == "Cancelled" and claim.workspaces:
            return Phase.CANCELLING, "Fenced", f"fenced; waits until {claim.workspaces[0]} is gone"
        case State.FAILED:
            step = "" if claim.reason == "Cancelled" else "; raise spec.maxAttempts to try again"
            return Phase.FAILED, claim.reason, claim.message.rstrip(".") + step
        case State.YIELDED:
            return Phase.WAITING, claim.reason, claim.message
        case State.SUBMITTED if candidate and candidate.phase == CandidatePhase.NEEDS_REVIEW:
            return (
                Phase.SUBMITTED,
                "NeedsReview",
                f"{claim.candidate} waits for approval: {candidate.message}",
            )
        case State.SUBMITTED:
            return Phase.SUBMITTED, "Queued", f"{claim.candidate} is in the queue"
        case State.ACCEPTED if candidate and candidate.waits_for:
            return Phase.SUBMITTED, "PullRequest", _pull_request(candidate)
        case State.ACCEPTED:
            return Phase.SUBMITTED, "Delivering", f"{claim.candidate} passed, and is being pushed"
    after = f", after {claim.reason}: {claim.message}" if claim.previous else ""
    tally = f"attempt {claim.attempts} of {task.spec.max_attempts}{after}"
    if not claim.runner:
        return Phase.RUNNING, "Claimed", tally
    if progress.wait:
        return Phase.PROVISIONING, progress.wait.reason, progress.wait.message
    if progress.pod and (obstacle := pods.obstacle(progress.pod)):
        return Phase.PROVISIONING, "PodNotStarting", obstacle
    if claim.started_at is not None and progress.pod and pods.has_started(progress.pod, RUNNER):
        return Phase.RUNNING, "Working", tally
    return Phase.PROVISIONING, "Starting", tally


def _pull_request(candidate: Candidate) -> str:
    return f"{candidate.pull_request or 'its pull request'} waits {candidate.waits_for}"


def candidate_status(candidate: Candidate, checking: bool) -> CandidateStatus:
    phase, reason, message, receipt = candidate.phase, candidate.reason, candidate.message, candidate.receipt
    match phase:
        case CandidatePhase.QUEUED if checking:
            phase, message = CandidatePhase.CHECKING, "its checks are under way"
        case CandidatePhase.QUEUED:
            message = "waits for a slot"
        case CandidatePhase.NEEDS_REVIEW:
            message = f"waits for approval: {message}"
        case CandidatePhase.ACCEPTED if candidate.waits_for:
            reason, message = "PullRequest", _pull_request(candidate)
        case CandidatePhase.ACCEPTED:
            message = "passed, and is being pushed"
        case CandidatePhase.LANDED if receipt:
            message = f"landed as {receipt.commit[:12]}"
    return decided_status(phase, reason or phase, message).but(
        violations=candidate.violations,
        findings=candidate.findings,
        log=candidate.log,
        pull_request=candidate.pull_request,
        flaky=tuple(check.name for check in receipt.checks if check.flaky) if receipt else (),
        commit=receipt.commit if receipt else "",
    )


def decided_status(phase: CandidatePhase, reason: str, message: str) -> CandidateStatus:
    conditions = (
        condition("Landed", phase == CandidatePhase.LANDED, phase),
        condition("Finished", phase in DECIDED, phase),
    )
    return CandidateStatus(phase=phase, reason=reason, message=message, conditions=conditions)
