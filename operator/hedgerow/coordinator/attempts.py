"""An attempt's life between its signing and its submission: its start, its artifacts and its last word."""

from collections.abc import Mapping
from itertools import takewhile

from hedgerow.contract.workspace import Answer, Artifact, Assignment, Finish, Outcome
from hedgerow.coordinator import signing
from hedgerow.coordinator.coordinator import Cause, Coordinator
from hedgerow.coordinator.submission import NO_CHANGE, UNKNOWN_ATTEMPT, Submissions
from hedgerow.ledger.ledger import Transition
from hedgerow.ledger.records import Claim, Manifest, State

MAX_ARTIFACTS = 100
MAX_ATTEMPT_BYTES = 2**30
# Even an empty artifact costs a transition.
_LEAST_BYTES = 2**16
# An agent could claim for ever that its model is away.
_MAX_EXCUSED = 50
_LONGEST_PAUSE_SECONDS = 2 * signing.backoff(100)

OVER = Answer(ok=False, reason="Fenced", message="this attempt is over")
STALE = Answer(ok=False, reason="StaleGeneration", message="that generation is not the current one")


class Attempts:
    def __init__(self, coordinator: Coordinator, submissions: Submissions) -> None:
        self._coordinator = coordinator
        self._ledger = coordinator.ledger
        self._submissions = submissions
        self._attached: dict[str, int] = {}
        self._refusals: dict[str, tuple[int, float]] = {}

    def start_after(self, claim: Claim) -> float:
        """When the attempt's pod may start. While a model's API refuses a runner, all its tasks wait."""
        # A pause that lies far ahead was written by a clock that has been set back since.
        far_ahead = claim.not_before > self._coordinator.leases.awake_at + _LONGEST_PAUSE_SECONDS
        return max(0 if far_ahead else claim.not_before, self._refusals.get(claim.runner or "", (0, 0))[1])

    def assignment(self, attempt: str, now: float) -> Assignment | Answer:
        """The first call starts the attempt's lease and its deadline."""
        self._coordinator.settle(now)
        claim = self._ledger.holder_of(attempt)
        if claim is None or (task := self._coordinator.task_of(claim)) is None:
            return OVER
        if claim.started_at is None:
            self._ledger.commit(Transition("start", [claim.but(started_at=now)]), now)
        return Assignment(
            task=task.name,
            prompt=task.spec.prompt,
            branch=self._coordinator.spec.branch,
            contract=claim.contract,
            policy=self._ledger.terms.policy,
            seconds_left=int(task.spec.timeout.total_seconds() - (now - (claim.started_at or now))),
            expand_within=task.spec.expand_within,
            ports={port.name: port.port for port in task.spec.ports},
            databases=tuple(database.name for database in task.spec.databases) if claim.runner else (),
            inputs=claim.inputs,
            outputs=task.spec.outputs,
            previous=claim.previous and claim.previous.but(commit=self._earlier_work(claim)),
            submodules=tuple(submodule.path for submodule in self._coordinator.spec.upstream.submodules),
            lfs=self._coordinator.spec.upstream.lfs,
        )

    def _earlier_work(self, claim: Claim) -> str | None:
        """Not the handover's commit: any earlier attempt may have pushed since that was written."""
        states = takewhile(lambda state: state.uid == claim.uid, self._ledger.history(claim.task))
        attempts = (state.attempt for state in states if state.attempt not in ("", claim.attempt))
        manifests = filter(None, map(self._ledger.manifest, attempts))
        return next((found.work for found in manifests if found.work not in ("", found.base)), None)

    def refuses(self, attempt: str, generation: int, artifact: Artifact) -> Answer | None:
        claim = self._ledger.holder_of(attempt)
        if claim is None or claim.generation != generation:
            return STALE if claim else OVER
        artifacts = self._coordinator.manifest_of(claim).artifacts
        if artifact in artifacts:
            return None
        others = sum(other.name != artifact.name for other in artifacts)
        if others >= MAX_ARTIFACTS or self._charged(attempt, artifacts, artifact) > MAX_ATTEMPT_BYTES:
            message = (
                f"an attempt may attach {MAX_ARTIFACTS} artifacts, of {MAX_ATTEMPT_BYTES >> 20} MiB in all"
            )
            return Answer(ok=False, reason="TooManyArtifacts", message=message)
        return None

    def _charged(self, attempt: str, kept: tuple[Artifact, ...], new: Artifact) -> int:
        """One that was replaced is still stored, so it still counts."""
        return self._attached.get(attempt, sum(each.size for each in kept)) + max(new.size, _LEAST_BYTES)

    def attach(self, attempt: str, generation: int, artifact: Artifact, now: float) -> Artifact | Answer:
        if answer := self.refuses(attempt, generation, artifact):
            return answer
        manifest = self._ledger.manifest(attempt)
        assert manifest is not None
        if artifact in manifest.artifacts:
            return artifact
        self._attached = {name: size for name, size in self._attached.items() if self._ledger.holder_of(name)}
        self._attached[attempt] = self._charged(attempt, manifest.artifacts, artifact)
        others = tuple(other for other in manifest.artifacts if other.name != artifact.name)
        self._ledger.commit(Transition("attach", [manifest.but(artifacts=(*others, artifact))]), now)
        return artifact

    def record(self, attempt: str, evidence: Mapping[str, object], now: float) -> None:
        """Adds what the operator itself saw, such as the transcript, to the attempt's manifest."""
        if (manifest := self._ledger.manifest(attempt)) and (updated := manifest.but(**evidence)) != manifest:
            self._ledger.commit(Transition("record", [updated]), now)

    def finish(self, attempt: str, finish: Finish, now: float) -> Answer:
        self._coordinator.settle(now)
        if (manifest := self._ledger.manifest(attempt)) is None:
            return UNKNOWN_ATTEMPT
        if finish.outcome == Outcome.DONE and not (
            finish.head and self._ledger.objects.has_commit(finish.head)
        ):
            return Answer(ok=False, reason="UnknownHead", message="push the head before you finish")
        claim = self._ledger.holder_of(attempt)
        if claim and claim.generation != finish.generation:
            return STALE
        if claim:
            self.record(attempt, {"notes": finish}, now)
        answer = OVER
        if finish.outcome == Outcome.DONE and finish.head:
            answer = self._submissions.submit(attempt, finish.head, now)
        claim = self._ledger.holder_of(attempt)
        if claim and claim.state == State.HELD:
            answer = self._end(claim, finish, answer, now)
        elif claim:
            self._refusals.pop(claim.runner or "", None)
            self._ledger.commit(Transition("finish", [claim.but(finished=True)]), now)
            if answer is OVER:
                answer = Answer(ok=True, reason="Submitted", message=f"candidate {claim.candidate} stands")
        if manifest.holder:
            self._coordinator.vacate(manifest.task, attempt, now)
        return answer

    def _end(self, claim: Claim, finish: Finish, answer: Answer, now: float) -> Answer:
        """The runner is done, and nothing of it is in the queue."""
        manifest, said = self._coordinator.manifest_of(claim), f": {finish.message}" if finish.message else ""
        outcome = Outcome.NO_CHANGE if answer is NO_CHANGE else finish.outcome
        runner = claim.runner or ""
        refusals, until = self._refusals.pop(runner, (0, 0))
        match outcome:
            case Outcome.NO_CHANGE if self._only_hands_in_outputs(claim, manifest):
                if missing := self._submissions.missing_outputs(claim, manifest):
                    cause = Cause(missing.reason, missing.message)
                else:
                    cause = Cause("OutputsDelivered", "it handed in its outputs", then=State.LANDED)
            case Outcome.NO_CHANGE:
                cause = Cause("NoChange", f"the runner changed nothing{said}", then=State.FAILED)
            case Outcome.BLOCKED:
                cause = Cause("Blocked", f"the runner could not go on{said}", then=State.FAILED)
            case Outcome.UNAVAILABLE:
                # Runners that were refused together count once.
                refusals += now >= until
                self._refusals[runner] = (refusals, max(until, now + signing.backoff(refusals + 1)))
                claim = claim.but(excused=claim.excused + 1)
                message = f"the model's API refused the runner{said}"
                cause = Cause("ModelUnavailable", message, free=claim.excused <= _MAX_EXCUSED)
            case Outcome.FAILED:
                cause = Cause("RunnerFailed", f"the runner failed{said}")
            case Outcome.DONE:
                cause = Cause(answer.reason, answer.message)
        self._coordinator.end_attempt(claim, cause, now)
        return Answer(ok=outcome != Outcome.DONE, reason=cause.reason, message=cause.message)

    def _only_hands_in_outputs(self, claim: Claim, manifest: Manifest) -> bool:
        return not claim.paths and bool(self._coordinator.tasks[manifest.task].spec.outputs)
