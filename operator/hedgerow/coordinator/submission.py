"""Turns a pushed head into a candidate. Only the current attempt's can reach the queue."""

from hedgerow import metrics
from hedgerow.api.candidate import CandidatePhase, CandidateSpec
from hedgerow.contract.workspace import Answer
from hedgerow.coordinator import review
from hedgerow.coordinator.coordinator import Coordinator
from hedgerow.coordinator.terms import apply_policy
from hedgerow.gate.gate import Gate
from hedgerow.gate.verdict import printable
from hedgerow.ledger.layout import attempt_ref
from hedgerow.ledger.ledger import Transition
from hedgerow.ledger.records import UNDECIDED, Candidate, Claim, Manifest, Record, State

MAX_SUBMISSIONS = 50
_PATHS_IN_MANIFEST = 1000
_ON_ITS_WAY = (*UNDECIDED, CandidatePhase.LANDED)

UNKNOWN_ATTEMPT = Answer(ok=False, reason="Fenced", message="the ledger does not know this attempt")
NO_CHANGE = Answer(ok=False, reason="NoChange", message="there is nothing in it that the target lacks")


def answer_for(candidate: Candidate) -> Answer:
    details, found = candidate.message, candidate.violations
    # The gate's own message begins with its first finding. Any other came later, and says more.
    if not details or details.startswith(found[:1]):
        details = "\n".join(found)
    return Answer(
        ok=candidate.phase in _ON_ITS_WAY,
        reason=candidate.phase,
        message=f"candidate {candidate.name}\n{details}".strip(),
    )


class Submissions:
    def __init__(self, coordinator: Coordinator, gate: Gate) -> None:
        self._coordinator = coordinator
        self._ledger = coordinator.ledger
        self._gate = gate

    def store(self, attempt: str, leaf: str, commit: str, now: float) -> Answer:
        """Keeps a pushed `head` or `snapshot`, whether or not the attempt is still current."""
        if (manifest := self._ledger.manifest(attempt)) is None:
            return UNKNOWN_ATTEMPT
        stored = manifest.but(work=commit, head=commit if leaf == "head" else manifest.head)
        if stored != manifest:
            self._ledger.commit(Transition("store", [stored], pins={attempt_ref(attempt, leaf): commit}), now)
        return Answer(ok=True, reason="Stored", message="")

    def submit(self, attempt: str, head: str, now: float) -> Answer:
        self.store(attempt, "head", head, now)
        if (manifest := self._ledger.manifest(attempt)) is None:
            return UNKNOWN_ATTEMPT
        claim = self._open_claim(attempt, now)
        name = f"{attempt}-{head[:8]}"
        known = self._ledger.candidates.get(name)
        if known and known.head != head:
            return Answer(ok=False, reason="NameTaken", message="amend the commit, and push again")
        if known and (known.phase != CandidatePhase.FENCED or claim is None):
            return answer_for(known)
        if manifest.submissions >= MAX_SUBMISSIONS:
            message = f"an attempt may submit {MAX_SUBMISSIONS} times; the work is stored"
            return Answer(ok=False, reason="TooManySubmissions", message=message)
        manifest = self._ledger.manifest(attempt) or manifest
        manifest = manifest.but(submissions=manifest.submissions + 1)
        candidate = Candidate(
            name=name,
            task=manifest.task,
            uid=manifest.uid,
            attempt=attempt,
            base=manifest.base,
            head=head,
            generation=manifest.generation,
            contract_digest=manifest.contracts[-1],
            manifest=self._ledger.manifest_id(attempt),
            policy_generation=self._ledger.terms.generation,
            phase=CandidatePhase.QUEUED,
            submitted_at=now,
            at=now,
        )
        if claim is None:
            return self._fence(candidate, now, manifest)
        return self.missing_outputs(claim, manifest) or self._judge(claim, candidate, manifest, now)

    def adopt(self, name: str, spec: CandidateSpec, now: float) -> Answer:
        """A person's candidate could pair old work with today's digest, so it needs approval."""
        if known := self._ledger.candidates.get(name):
            return answer_for(known)
        named = self._ledger.claims.get(spec.ownership)
        claim = self._open_claim(named.attempt, now) if named else None
        if not self._ledger.objects.has_commit(spec.head):
            message = "spec.head: neither the ledger nor the upstream has that commit"
            return Answer(ok=False, reason="UnknownHead", message=message)
        terms, contract = self._ledger.terms, claim.contract if claim else None
        current = (contract.base_commit, contract.ownership_generation, contract.digest) if contract else None
        stated = (spec.base, spec.generation, spec.contract_digest)
        base, generation, digest = (
            own if said is None else said
            for said, own in zip(stated, current or (self._ledger.target, 0, ""), strict=True)
        )
        candidate = Candidate.model_validate(
            {"base": base, "generation": generation, "contract_digest": digest}
            | {"name": name, "task": spec.ownership, "uid": named.uid if named else "", "head": spec.head}
            | {"attempt": claim.attempt if claim else "", "phase": CandidatePhase.QUEUED}
            | {"submitted_at": now, "at": now, "policy_generation": terms.generation}
            # In shadow mode nothing lands, and leaving it fences every candidate.
            | {"by_person": terms.policy.mode != "Shadow"}
        )
        if claim is None or (base, generation, digest) != current:
            return self._fence(candidate, now)
        if (
            claim.state == State.SUBMITTED
            and candidate.by_person
            and not self._ledger.candidates[claim.candidate].by_person
        ):
            message = f"the task's own candidate, {claim.candidate}, is undecided; reject that one first"
            return Answer(ok=False, reason="AlreadySubmitted", message=message)
        # Until it is approved it must not cost the task anything, so a refusal ends only the candidate.
        ruling = self._gate.judge(claim.contract, terms.policy, spec.head, self._ledger.target)
        if cause := review.refusal(ruling):
            refused = review.judged(candidate, ruling).but(
                phase=cause.verdict, reason=cause.reason, message=cause.message
            )
            self._ledger.commit(Transition("refuse", [refused]), now)
            return answer_for(refused)
        manifest = self._coordinator.manifest_of(claim)
        return self.missing_outputs(claim, manifest) or self._judge(claim, candidate, manifest, now)

    def missing_outputs(self, claim: Claim, manifest: Manifest) -> Answer | None:
        attached = {artifact.name for artifact in manifest.artifacts}
        declared = self._coordinator.tasks[claim.task].spec.outputs
        if missing := [output.name for output in declared if output.name not in attached]:
            return Answer(ok=False, reason="OutputsMissing", message=f"attach first: {', '.join(missing)}")
        return None

    def _open_claim(self, attempt: str, now: float) -> Claim | None:
        """The attempt's claim if it may submit, once every cancel and policy change that we know of is in."""
        self._coordinator.settle(now)
        apply_policy(self._coordinator, now)
        claim = self._ledger.holder_of(attempt)
        return claim if claim and claim.state != State.ACCEPTED else None

    def _fence(self, candidate: Candidate, now: float, *also: Record) -> Answer:
        current = self._ledger.claims.get(candidate.task)
        if current and current.generation > candidate.generation:
            why = f"generation {candidate.generation} was superseded by {current.generation}"
        elif current and current.state in (State.ACCEPTED, State.LANDED):
            why = "other work of this task was already accepted"
        else:
            why = "its contract is not the task's current one"
        candidate = candidate.but(
            phase=CandidatePhase.FENCED,
            reason="StaleGeneration",
            message=f"{why}; the work is kept, not landed",
        )
        self._ledger.commit(Transition("stale", [candidate, *also]), now)
        self._coordinator.count([candidate])
        metrics.STALE_SUBMISSIONS.labels(self._coordinator.name).inc()
        return answer_for(candidate)

    def _judge(self, claim: Claim, candidate: Candidate, manifest: Manifest, now: float) -> Answer:
        ledger = self._ledger
        with metrics.GATE_DURATION.labels(self._coordinator.name).time():
            ruling = self._gate.judge(claim.contract, ledger.terms.policy, candidate.head, ledger.target)
        if ruling.tree == ledger.objects.tree_of(ledger.target):
            return NO_CHANGE
        candidate = review.judged(candidate.but(changed=len(ruling.changed)), ruling)
        manifest = manifest.but(changed_paths=tuple(map(printable, ruling.changed[:_PATHS_IN_MANIFEST])))
        replaced: list[Record] = []
        if claim.state == State.SUBMITTED:
            message = f"{candidate.name} replaced it"
            old = ledger.candidates[claim.candidate]
            replaced.append(old.but(phase=CandidatePhase.FENCED, at=now, reason="Replaced", message=message))
        claim = claim.but(state=State.SUBMITTED, at=now, candidate=candidate.name)
        cause = review.refusal(ruling) or review.contested(
            ledger, claim.task, review.shared_resources(ruling)
        )
        records = replaced + (
            self._coordinator.ending(claim, cause, now, manifest, candidate)
            if cause
            else [claim, candidate, manifest]
        )
        ledger.commit(Transition("submit", records), now)
        self._coordinator.count(records)
        return answer_for(ledger.candidates[candidate.name])
