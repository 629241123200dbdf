"""What a ruling means for a candidate, and what people decide about it."""

from hedgerow.api.candidate import Approval, CandidatePhase
from hedgerow.contract.model import digest_of
from hedgerow.coordinator.coordinator import Cause, Coordinator
from hedgerow.gate.verdict import Judgement, Ruling, Verdict, Violation, printable
from hedgerow.ledger.ledger import Ledger, Transition
from hedgerow.ledger.records import MAX_WAIVERS, Candidate, Waiver

_SHOWN = 20


def judged(candidate: Candidate, ruling: Ruling) -> Candidate:
    """The candidate with the gate's findings: queued, unless they need an approval that it lacks."""
    found = sorted([str(v.rule), printable(v.path)] for v in ruling.violations)
    findings = digest_of([candidate.head, candidate.contract_digest, found])
    violations = tuple(violation.message for violation in _decisive(ruling)[:_SHOWN])
    candidate = candidate.but(
        findings=findings, violations=violations, waived=waivers(ruling), alone=ruling.alone
    )
    if (ruling.verdict == Verdict.REVIEW or candidate.by_person) and not approved(candidate):
        why = violations[0] if violations else "a person wrote this candidate"
        reason = ruling.violations[0].rule if violations else "WrittenByPerson"
        return candidate.but(phase=CandidatePhase.NEEDS_REVIEW, reason=_camel(reason), message=why)
    return candidate.but(phase=CandidatePhase.QUEUED, reason="", message="")


def waivers(ruling: Ruling) -> tuple[Waiver, ...]:
    return tuple(
        Waiver(rule=v.rule, path=printable(v.path), message=v.message) for v in ruling.waived[:MAX_WAIVERS]
    )


def _decisive(ruling: Ruling) -> list[Violation]:
    """An approval cannot help a change that is sent back, so it is not told what would need one."""
    return [v for v in ruling.violations if v.verdict != Verdict.REVIEW or ruling.verdict == Verdict.REVIEW]


def approved(candidate: Candidate) -> bool:
    return any(a.decision == "Approve" and a.findings == candidate.findings for a in candidate.approvals)


def shared_resources(ruling: Ruling) -> tuple[str, ...]:
    return tuple(use.name for use in ruling.resources if use.judgement == Judgement.SHARED)


def refusal(ruling: Ruling) -> Cause | None:
    """Why the gate sends the task back, if it does."""
    if ruling.verdict not in (Verdict.REJECT, Verdict.REPLAN):
        return None
    worst, *more = violations = _decisive(ruling)
    return Cause(
        _camel(worst.rule),
        worst.message + (f" ({len(more)} more in the candidate's status.)" if more else ""),
        log="\n".join(violation.message for violation in violations[:_SHOWN]) if more else "",
        verdict=CandidatePhase.REJECTED if ruling.verdict == Verdict.REJECT else CandidatePhase.NEEDS_REPLAN,
    )


def contested(ledger: Ledger, task: str, shared: tuple[str, ...]) -> Cause | None:
    """A shared resource may be changed only while no other live contract names it."""
    for name in shared:
        for holder in ledger.index.resource_holders(name):
            if holder != task:
                message = f"it changes {printable(name)}, which {holder} holds"
                return Cause("ResourceHeld", message, verdict=CandidatePhase.REJECTED)
    return None


def decide(coordinator: Coordinator, name: str, approvals: tuple[Approval, ...], now: float) -> None:
    """Copies decisions into the ledger. One that answers other findings than today's has no effect."""
    ledger = coordinator.ledger
    candidate = ledger.candidates.get(name)
    if not candidate or candidate.phase not in (CandidatePhase.NEEDS_REVIEW, CandidatePhase.QUEUED):
        return
    new = [a for a in approvals if a.findings == candidate.findings and a not in candidate.approvals]
    if not new:
        return
    candidate = candidate.but(approvals=(*candidate.approvals, *new))
    if rejection := next((a for a in new if a.decision == "Reject"), None):
        message = f"{rejection.by} rejected it: {rejection.message or 'no reason given'}"
        cause = Cause("RejectedInReview", message, free=candidate.by_person, verdict=CandidatePhase.REJECTED)
        coordinator.end_attempt(ledger.claims[candidate.task], cause, now, candidate)
        return
    if candidate.phase == CandidatePhase.NEEDS_REVIEW:
        candidate = candidate.but(phase=CandidatePhase.QUEUED, at=now, reason="", message="")
    ledger.commit(Transition("approve", [candidate]), now)


def _camel(rule: str) -> str:
    return "".join(word[0].upper() + word[1:] for word in rule.split("-"))
