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

from hedgerow.api.candidate import CandidatePhase
from hedgerow.coordinator.coordinator import Cause, Coordinator
from hedgerow.coordinator.terms import policy_is_current
from hedgerow.forge.forge import is_named
from hedgerow.forge.link import Link
from hedgerow.forge.webhook import Checked, Hint, Pushed, Reopened
from hedgerow.gate.gate import Gate
from hedgerow.git.transport import UpstreamError, identity
from hedgerow.ledger.ledger import Transition
from hedgerow.ledger.records import Candidate, Closing, Pull, Receipt
from hedgerow.queue import trailers
from hedgerow.queue.delivery import Delivery
from hedgerow.queue.forge_checks import MAX_HINTS
from hedgerow.queue.planner import Plan
from hedgerow.queue.preflight import Preflight
from hedgerow.queue.pulls import singly, text, visits
from hedgerow.queue.pulls.declined import Declined
from hedgerow.queue.pulls.outcomes import CLOSED_BY_PERSON, Outcomes
from hedgerow.queue.pulls.visits import Errand, Merge, Sighting, Trip, Visit
from hedgerow.queue.pulls.watch import Watch, objection
from hedgerow.queue.route import branch_prefix, pause
from hedgerow.queue.trials import Snapshot

_POLLS_PER_LISTING = 3
# With none open, a listing only looks for one that someone has reopened.
_POLLS_PER_IDLE_LISTING = 9
# Closing, or a merge, must not wait behind a long round of looks.
_VISITS_PER_TRIP = 20
_LOOKS_FOR_A_MERGE = 7


class PullRequests:
    def __init__(
        self,
        coordinator: Coordinator,
        delivery: Delivery,
        gate: Gate,
        preflight: Preflight,
        closed: Callable[[], bool],
    ) -> None:
        """`closed` says whether the policy that should be in force cannot be read."""
        self._coordinator = coordinator
        self._ledger = coordinator.ledger
        self._delivery = delivery
        self._preflight = preflight
        self._closed = closed
        self._outcomes = Outcomes(coordinator, gate)
        self._prefix = branch_prefix(coordinator.spec.branch, "pull")
        self._watches: dict[str, Watch] = {}
        self._errors: dict[str, UpstreamError] = {}
        self._declined = Declined()
        self._hints: deque[Hint] = deque(maxlen=MAX_HINTS)
        self._litter: set[str] = set()
        self._spec = coordinator.spec
        self._started = coordinator.leases.listening_since
        self._moved, self._reopened, self._searched = False, False, ""
        self._poll_at = self._list_at = self._listed_at = 0.0

    @property
    def error(self) -> UpstreamError | None:
        return next(iter(list(self._errors.values())), self._declined.error)

    @property
    def _checks(self) -> tuple[str, ...]:
        required = self._preflight.rules.checks if self._preflight.rules else ()
        return tuple(dict.fromkeys((*self._ledger.terms.forge_checks, *required)))

    @property
    def _approvals(self) -> int:
        return self._preflight.rules.approvals if self._preflight.rules else 0

    @property
    def _upstream(self) -> str:
        return identity(self._coordinator.spec.upstream.url, self._spec.branch)

    def _watch(self, pull: Pull) -> Watch:
        return self._watches.setdefault(pull.branch, Watch())

    def _standing(self) -> list[Pull]:
        return sorted((p for p in self._ledger.pulls.values() if not p.closing), key=lambda pull: pull.since)

    def _is_judged(self, pull: Pull) -> bool:
        return self._ledger.claims[pull.task].candidate == pull.receipt.candidate

    def _is_behind(self, pull: Pull) -> bool:
        return self._outcomes.parent_of(pull.commit) != self._ledger.target

    def _next_to_merge(self, now: float) -> Pull | None:
        """Only this one follows the target: each merge would outdate the checks of all the others."""
        checks = self._checks
        in_line = (p for p in self._standing() if self._watch(p).is_in_line(p, checks, self._approvals, now))
        return next(in_line, None) if self._preflight.method else None

    def step(self, now: float) -> None:
        upstream = self._upstream
        for pull in [pull for pull in self._ledger.pulls.values() if pull.upstream != upstream]:
            # There, its number may be someone else's. It is looked for by its branch.
            self._watches[pull.branch] = Watch()
            self._note(pull.but(upstream=upstream, number=0, url="", pushed=""), now)
        for pull in self._standing():
            if closing := self._must_close(pull, now):
                self._note(pull.but(closing=closing), now)

    def _must_close(self, pull: Pull, now: float) -> Closing | None:
        claim = self._ledger.claims[pull.task]
        if cause := self._coordinator.must_end(claim):
            return Closing(reason=cause.reason, message=cause.message)
        if halt := self._ledger.halt:
            return Closing(reason=halt.reason, message=f"landing is stopped: {halt.message}")
        if not policy_is_current(self._coordinator):
            return Closing(reason="PolicyChanged", message="the policy changed before this work landed")
        watch = self._watch(pull)
        watch.green_at = now if watch.is_green(pull, self._checks) else watch.green_at
        waited = now - max(claim.at, self._started, watch.green_at)
        # Time in review does not count, so only checks and the opening can be late.
        late = waited > self._coordinator.spec.queue.deadline.total_seconds()
        if late and (not pull.number or (watch.checked and not watch.is_green(pull, self._checks))):
            message = "it waited for the forge beyond the Repository's spec.queue.deadline"
            return Closing(reason="QueueDeadline", message=message, verdict=CandidatePhase.NEEDS_REPLAN)
        return None

    def waiting(self, now: float) -> Mapping[str, Candidate]:
        turn, rules = self._next_to_merge(now), self._preflight.rules
        # A person can merge only what is up to date. A merge queue would drop what is pushed to.
        all_follow = not self._preflight.method and rules is not None and not rules.merge_queue

        def is_due(pull: Pull) -> bool:
            watch = self._watch(pull)
            if watch.arrived or not self._is_judged(pull):
                return not watch.arrived
            settled = pull.number and pull.pushed == pull.commit and not watch.read
            follows = watch.target_fails or (
                watch.is_green(pull, self._checks) and (all_follow or pull is turn)
            )
            return bool(settled and follows and self._is_behind(pull))

        due = map(self._outcomes.candidate_of, filter(is_due, self._standing()))
        new = (c for c in self._ledger.queued.values() if not self._declined.rests(c.name, now))
        return {candidate.name: candidate for candidate in (*due, *new)}

    def plan(self, snapshot: Snapshot) -> Plan:
        return singly.plan(snapshot)

    def takes(self, now: float) -> bool:
        return self._preflight.allows_pulls and policy_is_current(self._coordinator)

    def accept(self, receipts: Sequence[Receipt], now: float) -> None:
        (receipt,) = receipts
        if pull := self._ledger.pulls.get(receipt.task):
            pull = pull.but(receipt=receipt, earlier=(*pull.earlier[-3:], pull.commit))
        else:
            branch = f"{self._prefix}{self._ledger.claims[receipt.task].attempt}-{secrets.token_hex(2)}"
            pull = Pull(task=receipt.task, upstream=self._upstream, branch=branch, since=now, receipt=receipt)
            self._watches[branch] = Watch(read=False, reviews=False)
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
        self._note(pull.but(closing=closing), now)

    def hear(self, hint: Hint) -> None:
        self._hints.append(hint)

    def _take_hints(self) -> None:
        target, pulls, objects = self._spec.branch, self._ledger.pulls.values(), self._ledger.objects
        while self._hints:
            match hint := self._hints.popleft():
                case Pushed(branch, commit) if branch == target:
                    known = objects.has_commit(commit) and objects.is_ancestor(commit, self._ledger.target)
                    self._moved |= not known
                case Reopened(branch) if branch.startswith(self._prefix):
                    self._reopened = True
                case Checked(_, name) if not any(is_named(name, check) for check in self._checks):
                    continue
            for pull in pulls:
                self._watch(pull).hear(pull, target, hint)

    def errand(self, now: float) -> Errand | None:
        if self._spec is not self._coordinator.spec:
            self._spec, self._poll_at = self._coordinator.spec, 0
        self.step(now)
        self._take_hints()
        pulls = self._ledger.pulls.values()
        merging = (
            self._next_to_merge(now) if self.takes(now) and not (self._closed() or self._moved) else None
        )
        due = [
            replace(visit, arrived=bool(self._watch(pull).arrived), required=self._checks)
            for pull in pulls
            if (visit := self._visit(pull, pull is merging, now))
        ]
        due.sort(key=lambda visit: not (visit.merge or visit.pull.closing))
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
        watch, parent, checks = self._watch(pull), self._outcomes.parent_of(pull.commit), self._checks
        if now < watch.retry_at:
            return None
        if pull.closing:
            return Visit(pull, parent, body=self._body(pull))
        if watch.arrived or not self._is_judged(pull):
            return Visit(pull, parent, read=True) if watch.read or watch.arrived else None
        green, message = watch.is_green(pull, checks), self._ledger.objects.commit(pull.commit).message
        push = pull.pushed != pull.commit
        look = not green and (not checks or (not push and now >= watch.checks_at))
        merge = None
        if its_turn and green and watch.may_merge(now) and not (push or self._is_behind(pull)):
            assert self._preflight.method
            merge = Merge(self._preflight.method, message, self._approvals)
            # A check can be run again, and fail, while it waits for a review.
            look = now >= watch.checks_at
        if pull.number and not (push or look or merge or watch.read or watch.reviews):
            return None
        title, body = ("", "") if pull.number else (text.title(message), self._body(pull))
        return Visit(
            pull, parent, push, title, body, watch.read, watch.reviews, checks if look else None, merge
        )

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
            self._find_arrivals(trip.tip)
        for seen in trip.sightings:
            # The queue may have fenced it again, or sent it back, during the trip.
            pull = self._ledger.pulls.get(seen.visit.pull.task)
            if pull and (pull.upstream, pull.branch) == (seen.visit.pull.upstream, seen.visit.pull.branch):
                self._watch(pull).saw(seen, interval, now)
                self._settle_one(pull, seen, trip.tip, now)
        ours = {pull.branch: pull for pull in self._ledger.pulls.values()}
        if trip.listed_at is not None and trip.error is None:
            self._list_at, self._reopened = now, False
            self._listed_at = trip.listed_at - 5
            for found in trip.listed:
                if pull := ours.get(found.branch):
                    self._watch(pull).listed(pull, self._spec.branch, found, trip.listed_at)
        tidy = {seen.visit.pull.branch for seen in trip.sightings if seen.branch_deleted}
        self._litter |= self._watches.keys() - ours.keys() - tidy
        self._watches = {branch: watch for branch, watch in self._watches.items() if branch in ours}
        self._errors = {branch: error for branch, error in self._errors.items() if branch in ours}
        self._declined.keep({*self._ledger.queued, *(pull.receipt.candidate for pull in ours.values())})
        if trip.error:
            raise trip.error

    def _find_arrivals(self, tip: str) -> None:
        """A commit on the target with a pull request's trailers has landed it, whatever the API says."""
        pulls = {pull.receipt.contract_digest: pull for pull in self._ledger.pulls.values()}
        if pulls and tip != self._searched:
            since = self._searched or self._delivery.oldest_base()
            for found in trailers.landings(self._ledger.objects.git_dir, self._coordinator.name, tip, since):
                if pull := pulls.get(found.contract_digest):
                    self._watch(pull).arrived = found.commit
        self._searched = tip

    def _merged(self, pull: Pull, last: str, now: float) -> None:
        """`last` ends what was merged. Someone may have pushed it on top of our own commit."""
        objects, watch, rules = self._ledger.objects, self._watch(pull), self._preflight.rules
        if objects.has_commit(last) and objects.is_ancestor(last, self._searched):
            first = watch.arrived if watch.arrived and objects.is_ancestor(watch.arrived, last) else last
            queued = bool(rules and rules.merge_queue)
            self._outcomes.merged(pull, (first, last), self._searched, watch.checks, queued, now)
        elif (missed := watch.missed + 1) < _LOOKS_FOR_A_MERGE:
            watch.missed, watch.read, watch.retry_at = missed, True, now + pause(missed)
        else:
            self._outcomes.closed(
                pull, self._by_person(pull, "merged, and then removed from the target"), now
            )

    def _settle_one(self, pull: Pull, seen: Sighting, tip: str | None, now: float) -> None:
        state, watch, new = seen.state, self._watch(pull), pull
        self._errors.pop(pull.branch, None)
        if seen.declined and not pull.closing:
            new = new.but(closing=self._declined.refused(pull.receipt.candidate, seen.declined, now))
        elif seen.error:
            self._errors[pull.branch] = seen.error
        elif seen.visit.push:
            self._declined.taken(pull.receipt.candidate)
        if state:
            new = new.but(number=state.number, url=state.url)
        foreign = seen.head if seen.head not in (pull.pushed, pull.commit, *pull.earlier) else None
        merged = state.merged if state and state.base == self._spec.branch else ""
        if merged or watch.arrived:
            # Only a merge of our own, by its expected head, needs no second look.
            known = (tip and merged) or seen.merged or (seen.visit.arrived and not merged)
            if known and not seen.error:
                self._merged(new, merged or watch.arrived, now)
            else:
                watch.read = True
        elif seen.deleted or (state and not state.open) or (seen.visit.pull.closing and not seen.error):
            if foreign:
                self._outcomes.pushed_to(new, foreign, now)
            self._outcomes.closed(new, new.closing or self._by_person(new, "closed"), now)
        elif foreign:
            watch.was_green = False
            self._outcomes.pushed_to(new, foreign, now)
        else:
            why = objection(seen, new.url)
            if state and state.base != self._spec.branch:
                why = self._by_person(new, "pointed at another branch")
            new = new.but(pushed=new.pushed if seen.head is None else seen.head, closing=new.closing or why)
            self._note(new, now)

    def _note(self, pull: Pull, now: float) -> None:
        """Records where it stands, for the next step and for people."""
        old = self._outcomes.candidate_of(pull)
        waits_for = self._watch(pull).waits_for(pull, self._checks, self._approvals) or "to be merged"
        if pull.closing or not pull.number:
            waits_for = f"to be closed: {pull.closing.message}" if pull.closing else "to be opened"
        candidate = old.but(pull_request=pull.url, waits_for=waits_for)
        if (pull, candidate) != (self._ledger.pulls[pull.task], old):
            self._ledger.commit(Transition("pull", [pull, candidate]), now)

    @staticmethod
    def _by_person(pull: Pull, what: str) -> Closing:
        return Closing(
            reason=CLOSED_BY_PERSON, message=f"{pull.url} was {what}", verdict=CandidatePhase.REJECTED
        )
