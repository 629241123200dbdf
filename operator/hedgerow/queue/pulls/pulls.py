"""The `Route` of `delivery: PullRequest`: one pull request for each candidate that passed the fence.

The ledger records a pull request before the forge hears of it, and the wish to close it before the
forge is asked. Its claim stays `Accepted`, which nothing else ends, until it is read back as closed
or found on the target. So every step can be repeated after a crash. The branch only ever receives
commits that passed the fence; to follow the target, a candidate passes the queue and the fence again.
"""

import secrets
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from hedgerow.api.candidate import CandidatePhase
from hedgerow.coordinator.coordinator import Cause, Coordinator
from hedgerow.coordinator.terms import policy_is_current
from hedgerow.forge.forge import is_named
from hedgerow.forge.link import Link
from hedgerow.forge.webhook import Checked, Hint, Pushed, Reopened, Reviewed
from hedgerow.gate.gate import Gate
from hedgerow.git.transport import UpstreamError, identity, locate
from hedgerow.ledger.records import Candidate, Closing, Pull, Receipt
from hedgerow.queue.delivery import Delivery
from hedgerow.queue.forge_checks import MAX_HINTS
from hedgerow.queue.planning import singly
from hedgerow.queue.planning.planner import Plan
from hedgerow.queue.planning.trials import Snapshot
from hedgerow.queue.preflight import Preflight
from hedgerow.queue.pulls import text, visits
from hedgerow.queue.pulls.outcomes import Outcomes
from hedgerow.queue.pulls.roster import Roster
from hedgerow.queue.pulls.sightings import Sightings
from hedgerow.queue.pulls.visits import Errand, Merge, Trip, Visit
from hedgerow.queue.pulls.watch import CHECK_UNDECIDED, Watch, undecided
from hedgerow.queue.route import branch_prefix

_POLLS_PER_LISTING = 3
# With none open, a listing only looks for one that someone has reopened.
_POLLS_PER_IDLE_LISTING = 9
# Closing, or a merge, must not wait behind a long round of looks.
_VISITS_PER_TRIP = 20
# How far back the last real run of a check that the target skipped is looked for.
_COMMITS_BACK = 5


class PullRequests:
    def __init__(
        self,
        coordinator: Coordinator,
        delivery: Delivery,
        gate: Gate,
        preflight: Preflight,
        closed: Callable[[], bool],
        deleted: Callable[[], bool],
    ) -> None:
        """`closed`: the policy that should be in force cannot be read. `deleted`: the `Repository` is."""
        self._coordinator = coordinator
        self._ledger = coordinator.ledger
        self._delivery = delivery
        self._preflight = preflight
        self._closed = closed
        self._deleted = deleted
        self._outcomes = Outcomes(coordinator, gate)
        self._prefix = branch_prefix(coordinator.spec.branch, "pull")
        self._roster = Roster(self._ledger, preflight, self._outcomes)
        self._sightings = Sightings(coordinator, delivery, preflight, self._outcomes, self._roster)
        self._hints: deque[Hint] = deque(maxlen=MAX_HINTS)
        self._litter: set[str] = set()
        self._spec = coordinator.spec
        self._started = coordinator.leases.listening_since
        self._moved = self._reopened = False
        self._poll_at = self._list_at = self._listed_at = 0.0

    @property
    def error(self) -> UpstreamError | None:
        return self._sightings.error

    @property
    def _upstream(self) -> str:
        return identity(self._coordinator.spec.upstream.url, self._spec.branch)

    def step(self, now: float) -> None:
        upstream = self._upstream
        for pull in [pull for pull in self._ledger.pulls.values() if pull.upstream != upstream]:
            # There, its number may be someone else's. It is looked for by its branch.
            self._roster.watches[pull.branch] = Watch()
            self._roster.note(pull.but(upstream=upstream, number=0, url="", pushed=""), now)
        for pull in self._roster.standing():
            self._roster.watch(pull).tick(pull, self._roster.checks, now)
            if closing := self._must_close(pull, now):
                self._roster.note(pull.but(closing=closing), now)

    def _must_close(self, pull: Pull, now: float) -> Closing | None:
        claim = self._ledger.claims[pull.task]
        if cause := self._coordinator.must_end(claim):
            return Closing(reason=cause.reason, message=cause.message)
        if self._deleted():
            return Closing(reason="RepositoryDeleted", message="its Repository was deleted")
        if halt := self._ledger.halt:
            return Closing(reason=halt.reason, message=f"landing is stopped: {halt.message}")
        if not policy_is_current(self._coordinator):
            return Closing(reason="PolicyChanged", message="the policy changed before this work landed")
        watch = self._roster.watch(pull)
        waited = now - max(watch.waits_since(claim.at), self._started)
        # Time in review does not count, so only checks and the opening can be late.
        late = waited > self._coordinator.spec.queue.deadline.total_seconds()
        if late and not pull.number:
            message = "it waited for the forge beyond the Repository's spec.queue.deadline"
            return Closing(reason="QueueDeadline", message=message, verdict=CandidatePhase.NEEDS_REPLAN)
        return undecided(watch.checks, pull.url) if late and watch.checked else None

    def waiting(self, now: float) -> Mapping[str, Candidate]:
        turn, rules = self._roster.next_to_merge(now), self._preflight.rules
        # A person can merge only what is up to date. A merge queue would drop what is pushed to.
        all_follow = not self._preflight.method and rules is not None and not rules.merge_queue

        def is_due(pull: Pull) -> bool:
            watch = self._roster.watch(pull)
            if watch.arrived or not self._roster.is_judged(pull):
                return not watch.arrived
            settled = pull.number and pull.pushed == pull.commit and not watch.read
            follows = watch.needs_another_run(now) or (
                watch.is_green(pull, self._roster.checks) and (all_follow or pull is turn)
            )
            return bool(settled and follows and self._roster.is_behind(pull))

        due = map(self._outcomes.candidate_of, filter(is_due, self._roster.standing()))
        new = (c for c in self._ledger.queued.values() if not self._sightings.refusals.rests(c.name, now))
        return {candidate.name: candidate for candidate in (*due, *new)}

    def plan(self, snapshot: Snapshot) -> Plan:
        return singly.plan(snapshot)

    def takes(self, now: float) -> bool:
        return self._preflight.allows_pulls and policy_is_current(self._coordinator) and not self._deleted()

    def accept(self, receipts: Sequence[Receipt], now: float) -> None:
        (receipt,) = receipts
        if pull := self._ledger.pulls.get(receipt.task):
            pull = pull.but(receipt=receipt, earlier=(*pull.earlier[-3:], pull.commit))
        else:
            branch = f"{self._prefix}{self._ledger.claims[receipt.task].attempt}-{secrets.token_hex(2)}"
            pull = Pull(task=receipt.task, upstream=self._upstream, branch=branch, since=now, receipt=receipt)
            self._roster.watches[branch] = Watch(read=False, reviews=False)
        self._ledger.fence_pull(receipt, pull, now)

    def send_back(self, candidate: Candidate, cause: Cause | None, now: float) -> None:
        if (pull := self._ledger.pulls.get(candidate.task)) is None:
            self._delivery.send_back(candidate, cause, now)
            return
        closing = Closing(reason=candidate.reason, message=f"it needs approval first: {candidate.message}")
        if cause:
            closing = Closing(
                reason=cause.reason, message=cause.message, log=cause.log, verdict=cause.verdict
            )
        self._roster.note(pull.but(closing=closing), now)

    def hear(self, hint: Hint) -> None:
        self._hints.append(hint)

    def _take_hints(self, now: float) -> None:
        target, objects = self._spec.branch, self._ledger.objects
        while self._hints:
            match hint := self._hints.popleft():
                case Pushed(branch, commit) if branch == target:
                    known = objects.has_commit(commit) and objects.is_ancestor(commit, self._ledger.target)
                    self._moved |= not known
                case Reopened(branch) if branch.startswith(self._prefix):
                    self._reopened = True
                case Checked():
                    self._take_check(hint, now)
                    continue
                case Reviewed(number, approver) if approver not in self._roster.approvers:
                    hint = Reviewed(number)
            for pull in list(self._ledger.pulls.values()):
                self._roster.watch(pull).hear(pull, target, hint)
                if isinstance(hint, Reviewed) and hint.number == pull.number:
                    self._roster.note(pull, now)

    def _take_check(self, hint: Checked, now: float) -> None:
        checks = self._roster.checks
        if not any(is_named(hint.status.name, check) for check in checks):
            return
        # A fork or a mirror has the same commits, and an organisation's webhook speaks of them all.
        ours = f"/{locate(self._spec.upstream.url)[2]}".lower().endswith(f"/{hint.repository.lower()}")
        for pull in [pull for pull in self._ledger.pulls.values() if pull.commit == hint.commit]:
            if ours:
                self._roster.watch(pull).hear_check(pull, checks, hint)
                self._roster.note(pull, now)
            else:
                self._roster.watch(pull).doubt_checks()
        if hint.status.outcome != "pending":
            for pull in self._ledger.pulls.values():
                watch = self._roster.watch(pull)
                if watch.on_target == "pending" and self._outcomes.parent_of(pull.commit) == hint.commit:
                    watch.checks_at = 0

    def errand(self, now: float) -> Errand | None:
        if self._spec is not self._coordinator.spec:
            self._spec, self._poll_at = self._coordinator.spec, 0
        self.step(now)
        self._take_hints(now)
        pulls = self._ledger.pulls.values()
        merging = (
            self._roster.next_to_merge(now)
            if self.takes(now) and not (self._closed() or self._moved)
            else None
        )
        due = [
            replace(visit, arrived=bool(self._roster.watch(pull).arrived), required=self._roster.checks)
            for pull in pulls
            if (visit := self._visit(pull, pull is merging, now))
        ]
        due.sort(key=lambda visit: not visit.is_urgent)
        polls = _POLLS_PER_LISTING if pulls else _POLLS_PER_IDLE_LISTING
        listing = (
            self._reopened or now >= self._list_at + polls * self._spec.upstream.poll_interval.total_seconds()
        )
        poll = now >= self._poll_at
        if not (due or poll or listing or self._moved):
            return None
        return Errand(
            target=self._ledger.target,
            visits=due[:_VISITS_PER_TRIP],
            ours={pull.branch for pull in pulls},
            litter=tuple(self._litter),
            poll=poll,
            moved=self._moved,
            list_since=self._listed_at if listing else None,
        )

    def _visit(self, pull: Pull, its_turn: bool, now: float) -> Visit | None:
        watch, checks = self._roster.watch(pull), self._roster.checks
        parent = self._outcomes.parent_of(pull.commit)
        if now < watch.retry_at:
            return None
        if pull.closing:
            return Visit(pull, parent, body=self._body(pull))
        if watch.arrived or not self._roster.is_judged(pull):
            return Visit(pull, parent, read=True) if watch.read or watch.arrived else None
        green, message = watch.is_green(pull, checks), self._ledger.objects.commit(pull.commit).message
        push = pull.pushed != pull.commit
        # What only a webhook said is read before the merge, or else now.
        aside = not self._roster.is_in_line(pull, now)
        reviews = watch.reviews or (watch.reviews_unread and aside)
        unsure = not green or (watch.checks_unread and aside)
        look = unsure and (not checks or (not push and now >= watch.checks_at))
        merge = None
        if its_turn and green and watch.may_merge(now) and not (push or self._roster.is_behind(pull)):
            assert self._preflight.method
            merge = Merge(self._preflight.method, message, self._roster.approvals)
            # A check can be run again, and fail, while it waits for a review.
            look = not self._roster.forge_decides
        if pull.number and not (push or look or merge or watch.read or reviews):
            return None
        title, body = ("", "") if pull.number else (text.title(message), self._body(pull))
        names, failure = checks if look else None, watch.failure_of(pull)
        visit = Visit(pull, parent, push, title, body, watch.read, reviews, names, merge, failure)
        # To be sent back undecided again would cost an attempt, so then it waits until the deadline.
        spared = self._ledger.claims[pull.task].reason == CHECK_UNDECIDED
        patient = spared or watch.is_patient(self._roster.is_behind(pull), now)
        before = islice(self._ledger.objects.first_parents(parent), 1, 1 + _COMMITS_BACK)
        return replace(visit, patient=patient, before=tuple(before))

    def _body(self, pull: Pull) -> str:
        claim, task = self._ledger.claims[pull.task], self._coordinator.tasks.get(pull.task)
        prompt = task.spec.prompt if task and task.uid == claim.uid else ""
        return text.body(self._coordinator.name, prompt, claim, self._outcomes.candidate_of(pull), pull)

    def travel(self, link: Link, errand: Errand) -> Trip:
        return visits.travel(link, errand)

    def settle(self, trip: Trip, now: float) -> None:
        interval = self._spec.upstream.poll_interval.total_seconds()
        if trip.swept:
            self._litter -= set(trip.errand.litter)
        if trip.tip:
            self._moved, self._poll_at = False, now + interval
            self._delivery.observe(trip.tip, now)
            self._sightings.find_arrivals(trip.tip)
        for seen in trip.sightings:
            self._roster.approvers |= seen.reviews.approvers if seen.reviews else set()
            # The queue may have fenced it again, or sent it back, during the trip.
            pull = self._ledger.pulls.get(seen.visit.pull.task)
            if pull and (pull.upstream, pull.branch) == (seen.visit.pull.upstream, seen.visit.pull.branch):
                self._roster.watch(pull).saw(seen, interval, now)
                self._sightings.settle(pull, seen, trip.tip, now)
        ours = {pull.branch: pull for pull in self._ledger.pulls.values()}
        if trip.listed_at is not None and trip.error is None:
            self._list_at, self._reopened = now, False
            self._listed_at = trip.listed_at - 5
            for found in trip.listed:
                if pull := ours.get(found.branch):
                    self._roster.watch(pull).listed(pull, self._spec.branch, found, trip.listed_at)
            merged = {found.url for found in trip.listed if found.merged and found.base == self._spec.branch}
            self._outcomes.audit_closed(merged, now)
        tidy = {seen.visit.pull.branch for seen in trip.sightings if seen.branch_deleted}
        self._litter |= self._roster.watches.keys() - ours.keys() - tidy
        self._roster.watches = {
            branch: watch for branch, watch in self._roster.watches.items() if branch in ours
        }
        self._sightings.forget_ended()
        if trip.error:
            raise trip.error
