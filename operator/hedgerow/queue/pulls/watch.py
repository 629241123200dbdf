"""What is known of one pull request between calls. A restart forgets it, and reads it again. No I/O.

A webhook's word that a check passed, or that someone approved, only gives it a place in line. Before a
merge the forge is asked, or decides by its own rule. Word that contradicts what is known causes a read.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from hedgerow.api.candidate import CandidatePhase
from hedgerow.forge.forge import Outcome, PullRequest, Status, is_named
from hedgerow.forge.webhook import Changed, Checked, Hint, Pushed, Reviewed
from hedgerow.ledger.records import Closing, Pull
from hedgerow.queue.pulls.visits import Sighting
from hedgerow.queue.route import RESULT_SECONDS, next_look, pause

# How long others wait for one that was green, and is being checked again on a newer target.
_TURN_SECONDS = 3600
# Forges refuse a merge for a moment after each push, while they work out whether it is possible.
_SETTLING_SECONDS = 3
_PASSING_REFUSALS = 4
_MAX_REFUSED_SECONDS = 1800
# A busy forge says this for as long as it is behind with that. It is no reason to give up for long.
_BUSY = re.compile(r"try (the merge )?again|out of date|the target has moved")
_MAX_BUSY_SECONDS = 30
_MAX_LOG = 16384
# How long it may follow the target in search of a result.
_UNDECIDED_SECONDS = 7200
_ON_TARGET = {
    "failed": ", which the target itself fails",
    "pending": ", which the target has not finished",
    "cancelled": ", whose run on the target was cancelled",
}

CHECK_UNDECIDED = "CheckUndecided"


@dataclass
class Watch:
    read: bool = True
    """Its state is due to be read."""
    reviews: bool = True
    reviews_unread: bool = False
    """They may have changed. That can wait while it is in line, since they are read before a merge."""
    updated: float = 0
    pushed_at: float = 0
    checks_at: float = 0
    checked: str = ""
    """The commit that `checks` are about."""
    checks: Sequence[Status] = ()
    checks_unread: bool = False
    """Some of `checks` rest on a webhook."""
    failure: Checked | None = None
    """A webhook's word, while nothing speaks against it."""
    checked_at: float = 0
    """By the forge's clock: the last read of its checks, or the last start of one."""
    was_green: bool = False
    blameless_at: float = 0
    """When it was last green, or held up by a check that the target fails."""
    arrived: str = ""
    """The commit on the target that has its trailers."""
    on_target: Outcome = "absent"
    """How the checks that it fails stand on its parent."""
    patient_until: float = 0
    """Set while its present commit is undecided."""
    undecided_at: float = 0
    """When it first was. A new commit keeps this, or a busy target would shield it for ever."""
    approvers: frozenset[str] = frozenset()
    refusal: str = ""
    refusals: int = 0
    tries: int = 0
    """Of those, the ones on its present commit."""
    merge_after: float = 0
    missed: int = 0
    """How often the merge that the API reports was not on the target."""
    failures: int = 0
    retry_at: float = 0

    def is_green(self, pull: Pull, names: Sequence[str]) -> bool:
        passed = {status.name for status in self.checks if status.outcome == "passed"}
        return self.checked == pull.commit and passed.issuperset(names)

    def is_in_line(self, pull: Pull, names: Sequence[str], approvals: int, now: float) -> bool:
        """Whether being brought up to date is all that it lacks."""
        resting = self.tries >= _PASSING_REFUSALS and now < self.merge_after
        green = self.is_green(pull, names) or (self.was_green and now - self.pushed_at < _TURN_SECONDS)
        return green and len(self.approvers) >= approvals and not resting and not self.failures

    def is_patient(self, behind: bool, now: float) -> bool:
        if self.undecided_at and now >= self.undecided_at + _UNDECIDED_SECONDS:
            return False
        return behind or not self.patient_until or now < self.patient_until

    def needs_another_run(self, now: float) -> bool:
        """Its checks can decide nothing on this parent. A newer target starts them again."""
        if self.on_target == "pending":
            return now >= self.patient_until
        return self.on_target == "failed" or bool(self.patient_until)

    def tick(self, pull: Pull, names: Sequence[str], now: float) -> None:
        if self.is_green(pull, names) or self.on_target == "failed":
            self.blameless_at, self.undecided_at = now, 0

    def waits_since(self, fenced_at: float) -> float:
        """Since when its checks have given no result."""
        return max(min(fenced_at, self.undecided_at or fenced_at), self.blameless_at)

    def may_merge(self, now: float) -> bool:
        return now >= max(self.merge_after, self.pushed_at + _SETTLING_SECONDS)

    def hear(self, pull: Pull, target: str, hint: Hint) -> None:
        match hint:
            case Reviewed(number, "") if number == pull.number:
                self.reviews, self.merge_after = True, 0
            case Reviewed(number, approver) if number == pull.number:
                self.approvers, self.reviews_unread, self.merge_after = self.approvers | {approver}, True, 0
            case Pushed(branch, commit) if branch == pull.branch:
                self.read |= commit not in (pull.pushed, *pull.earlier)
            case Changed(number, base, head, is_open) if number == pull.number:
                self.read |= not is_open or base != target or head not in (pull.pushed, *pull.earlier)

    def doubt_checks(self) -> None:
        """They are read next, and no webhook is believed until then."""
        self.checked, self.checks_at, self.failure = "", 0, None

    def hear_check(self, pull: Pull, names: Sequence[str], hint: Checked) -> None:
        status, known = hint.status, {s.name: s for s in self.checks if self.checked == pull.commit}
        meant = [name for name in names if is_named(status.name, name)]
        before = {known[name].outcome if name in known else "absent" for name in meant}
        if status.outcome in ("pending", "cancelled") and "passed" not in before:
            self.checked_at = max(self.checked_at, hint.at)
            return
        # One result says nothing of the others that a name with `*` stands for.
        exact = meant == [status.name]
        if exact and before == {status.outcome}:
            return
        self.merge_after = 0
        if not (exact and self.checks_at and before <= {"absent", "pending"}):
            self.doubt_checks()
        elif status.outcome == "failed":
            self.failure, self.checks_at = None if hint.doubtful else hint, 0
        else:
            self.checked, self.checks = pull.commit, list((known | {status.name: status}).values())
            self.checks_unread, self.was_green = True, self.was_green or self.is_green(pull, names)

    def failure_of(self, pull: Pull) -> Checked | None:
        heard = self.failure
        return heard if heard and heard.commit == pull.commit and heard.at > self.checked_at else None

    def listed(self, pull: Pull, target: str, found: PullRequest, at: float) -> None:
        self.read |= not found.open or found.base != target or found.head != pull.pushed
        if found.updated != self.updated:
            self.reviews_unread, self.merge_after = True, 0
        # Forges count whole seconds, so another change in the same one would not show.
        self.updated = found.updated if found.updated < at - 1 else 0

    def saw(self, seen: Sighting, interval: float, now: float) -> None:
        visit, pull = seen.visit, seen.visit.pull
        if seen.head == pull.commit != pull.pushed:
            self.pushed_at, self.checks_at = now, now + interval
            self.on_target, self.patient_until = "absent", 0
            self.tries, self.merge_after = 0, 0
        if seen.error:
            # A merge whose answer was lost may have happened.
            self.read |= bool(visit.merge) or not pull.number
            self.failures += 1
            self.retry_at = now + pause(self.failures)
            return
        self.read, self.failures = seen.merged, 0
        if seen.checks is not None:
            self.checked, self.checks, self.on_target = pull.commit, seen.checks, seen.on_target
            self.checks_unread, self.failure, self.checked_at = False, None, seen.checked_at
            self.pushed_at = self.pushed_at or now
            self.checks_at = next_look(self.pushed_at, interval, now)
            if seen.is_undecided:
                self.patient_until = self.patient_until or now + RESULT_SECONDS
                self.undecided_at = self.undecided_at or now
            else:
                self.patient_until = 0
            outcomes = {status.outcome for status in seen.checks}
            self.was_green = outcomes <= {"passed"} or (
                self.was_green and not outcomes & {"failed", "cancelled"}
            )
        if seen.reviews:
            self.reviews, self.reviews_unread, self.approvers = False, False, seen.reviews.approvers
        if seen.refusal or seen.merged:
            self.refusal, self.refusals = seen.refusal, self.refusals + 1
            self.tries += 1
            # Each new commit gets its quick tries, or a busy target would outdate it during every rest.
            count = self.tries if self.tries < _PASSING_REFUSALS else self.refusals
            longest = _MAX_BUSY_SECONDS if _BUSY.search(seen.refusal) else _MAX_REFUSED_SECONDS
            self.merge_after = now + min(2 ** min(count, 20) / 2, longest)
            if self.tries % _PASSING_REFUSALS == 0:
                self.read = True
                self.doubt_checks()

    def waits_for(self, pull: Pull, names: Sequence[str], approvals: int) -> str:
        """Empty if it waits only to be merged."""
        outcomes = {status.name: status.outcome for status in self.checks if self.checked == pull.commit}
        if unmet := [name for name in names if outcomes.get(name) != "passed"]:
            said = (f"{name} (cancelled)" if outcomes.get(name) == "cancelled" else name for name in unmet)
            return f"for the forge's checks: {', '.join(said)}{_ON_TARGET.get(self.on_target, '')}"
        if len(self.approvers) < approvals:
            return f"for reviews: {len(self.approvers)} of {approvals} approvals"
        if self.refusal and self.refusals >= _PASSING_REFUSALS:
            return f"for the forge, which will not merge it: {self.refusal}"
        return ""


def objection(seen: Sighting, where: str) -> Closing | None:
    """What the next attempt must answer, if anything."""
    failed = [s for s in seen.checks or () if s.outcome == "failed" and not seen.is_excused]
    if seen.reviews and seen.reviews.objectors:
        message = f"{', '.join(seen.reviews.objectors)} asked for changes on {where}"
        return _sent_back("ChangesRequested", message, failed, seen.reviews.comments)
    if failed:
        return _sent_back("CheckFailed", f"{_names(failed)} failed on {where}", failed)
    if seen.checks and seen.is_undecided and not seen.visit.patient:
        return undecided(seen.checks, where)
    return None


def undecided(checks: Sequence[Status], where: str) -> Closing:
    """The wait for a result is over, and nothing shows whose fault that is."""
    if failed := [status for status in checks if status.outcome == "failed"]:
        message = f"{_names(failed)} failed on {where}, and the target has no result to compare"
        return _sent_back(CHECK_UNDECIDED, message, failed)
    unmet = [status for status in checks if status.outcome != "passed"]
    message = f"{_names(unmet) or 'a check'} was cancelled, timed out or never ended on {where}"
    return _sent_back(CHECK_UNDECIDED, message, unmet)


def _names(checks: Sequence[Status]) -> str:
    return ", ".join(status.name for status in checks)


def _sent_back(reason: str, message: str, checks: Sequence[Status], *said: str) -> Closing:
    share = (_MAX_LOG - 1000) // max(1, min(len(checks), 4))
    logs = (f"--- {status.name}\n{_ends(status.detail, share)}" for status in checks)
    log = "\n".join((*said, *logs))[:_MAX_LOG].encode(errors="replace").decode()
    return Closing(reason=reason, message=message, log=log, verdict=CandidatePhase.NEEDS_REPLAN)


def _ends(text: str, size: int) -> str:
    """A summary comes first, and a log says most at its end."""
    return text if len(text) <= size else f"{text[: size // 4]}\n…\n{text[-(size * 3 // 4) :]}"
