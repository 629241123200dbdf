"""The network's side of pull requests. It does as it is told, reports what it saw, and writes no ref."""

import contextlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice, takewhile

from hedgerow.api.forge import MergeMethod
from hedgerow.forge.forge import Forge, Outcome, PullRequest, Reviews, Status, target_outcome
from hedgerow.forge.http import PAGE, Refused
from hedgerow.forge.link import Link
from hedgerow.forge.webhook import Checked
from hedgerow.git.transport import Move, PushRefused, UpstreamError
from hedgerow.ledger.records import Pull
from hedgerow.queue.route import branch_prefix

_Statuses = Callable[[str], Sequence[Status]]

_STRAY = "**Closed by Hedgerow. Do not reopen or merge it.** No current contract stands behind it."
# A webhook that is this new is as good as a read, whose answer is also acted on only when the trip ends.
_FRESH_SECONDS = 10
# One failure that the target does not share is enough for blame.
_LEAST_EXCUSE_FIRST = ("passed", "absent", "pending", "cancelled", "failed")


@dataclass(frozen=True)
class Merge:
    method: MergeMethod
    message: str
    approvals: int


@dataclass(frozen=True)
class Visit:
    """What to do about one pull request. It is opened if it has no number, and closed if it is closing."""

    pull: Pull
    parent: str
    push: bool = False
    title: str = ""
    body: str = ""
    read: bool = False
    reviews: bool = False
    checks: tuple[str, ...] | None = None
    merge: Merge | None = None
    failure: Checked | None = None
    """What a webhook said of its checks."""
    arrived: bool = False
    """Its trailers are on the target."""
    required: tuple[str, ...] = ()
    """The checks that it should have passed, if it turns out to be merged."""
    patient: bool = True
    """It may still wait for a result that is missing, its own or the target's."""
    before: tuple[str, ...] = ()
    """The target's last commits before `parent`, newest first."""

    @property
    def is_urgent(self) -> bool:
        """It rests on a decision, or on news, that is fresh now."""
        return bool(self.merge or self.pull.closing or (self.failure and not self.push))


@dataclass
class Sighting:
    visit: Visit
    head: str | None = None
    """Where its branch is, if that was learnt. Empty if it is gone."""
    state: PullRequest | None = None
    reviews: Reviews | None = None
    checks: Sequence[Status] | None = None
    checked_at: float = 0
    """By the forge's clock."""
    on_target: Outcome = "absent"
    """How the checks that it fails stand on its parent."""
    merged: bool = False
    deleted: bool = False
    branch_deleted: bool = False
    declined: PushRefused | None = None
    """The upstream would not take its commit."""
    refusal: str = ""
    """Why the forge would not merge it."""
    error: UpstreamError | None = None

    @property
    def is_excused(self) -> bool:
        return self.on_target in ("failed", "pending", "cancelled")

    @property
    def is_undecided(self) -> bool:
        """It failed where the target has no result, or its own run was cancelled."""
        outcomes = {status.outcome for status in self.checks or ()}
        return self.on_target in ("pending", "cancelled") if "failed" in outcomes else "cancelled" in outcomes


@dataclass(frozen=True)
class Errand:
    target: str
    visits: Sequence[Visit]
    ours: Collection[str]
    """The branches of all pull requests in the ledger."""
    litter: Collection[str]
    """Branches to delete."""
    poll: bool
    moved: bool
    """The target is known to have moved."""
    list_since: float | None


@dataclass
class Trip:
    errand: Errand
    sightings: list[Sighting]
    tip: str | None = None
    swept: bool = False
    listed: list[PullRequest] = field(default_factory=list)
    listed_at: float | None = None
    """By the forge's clock."""
    error: UpstreamError | None = None


def travel(link: Link, errand: Errand) -> Trip:
    """Whatever fails, what was done before it is reported."""
    trip = Trip(errand, [Sighting(visit) for visit in errand.visits])
    # Pull requests that fail together mostly stand on one commit of the target.
    on_target = cache(lambda commit: link.forge.target_statuses(commit))
    for seen in trip.sightings:
        if seen.visit.is_urgent:
            _visit(link, seen, on_target)
    others = [seen for seen in trip.sightings if not seen.visit.is_urgent]
    refused = _push(link, trip, [seen for seen in others if seen.visit.push])
    for seen in others:
        if not (seen.error or seen.declined):
            _visit(link, seen, on_target, displaced=seen.visit.pull.branch in refused)
    try:
        if errand.list_since is not None:
            _list(link, trip, errand.list_since)
        moved = errand.moved or any(s.merged or (s.state and s.state.merged) for s in trip.sightings)
        if moved or errand.poll or any(seen.refusal for seen in trip.sightings):
            still = not moved and link.forge.tip() == errand.target
            trip.tip = errand.target if still else link.remote.download((errand.target,))
    except UpstreamError as error:
        trip.error = error
    return trip


def _push(link: Link, trip: Trip, pushing: Sequence[Sighting]) -> Mapping[str, PushRefused]:
    """One push for all. Branches to delete ride along, or wait for a poll."""
    if not (pushing or (trip.errand.poll and trip.errand.litter)):
        return {}
    moves: dict[str, Move] = dict.fromkeys(trip.errand.litter, ("", None))
    moves |= {s.visit.pull.branch: (s.visit.pull.commit, s.visit.pull.pushed) for s in pushing}
    try:
        refused = link.remote.update_each(moves)
    except UpstreamError as error:
        for seen in pushing:
            seen.error = error
        return {}
    trip.swept = True
    for seen in pushing:
        if (refusal := refused.get(seen.visit.pull.branch)) is None:
            seen.head = seen.visit.pull.commit
        elif refusal.reason != "BranchMoved":
            seen.declined = refusal
    return refused


def _visit(link: Link, seen: Sighting, on_target: _Statuses, *, displaced: bool = False) -> None:
    try:
        visit, pull = seen.visit, seen.visit.pull
        if pull.closing:
            seen.state = _close(link, visit)
        elif _is_as_left(link, seen, displaced) and not visit.arrived:
            _look(link, seen, on_target)
        if visit.arrived or (seen.state and seen.state.merged):
            head = seen.state.head if seen.state and seen.state.head in pull.earlier else pull.commit
            seen.checks = link.forge.verdicts(head, visit.required)
        elif pull.closing and pull.number and seen.state:
            _delete_branch(link, seen)
    except UpstreamError as error:
        seen.deleted = (
            isinstance(error, Refused) and error.status == 404 and _is_deleted(link, seen.visit.pull)
        )
        seen.error = None if seen.deleted else error


def _delete_branch(link: Link, seen: Sighting) -> None:
    """Then it cannot be reopened. What someone pushed to it is fetched first. A later push tries again."""
    pull = seen.visit.pull
    with contextlib.suppress(UpstreamError):
        if refused := link.remote.update({pull.branch: ("", pull.pushed)}):
            seen.head = _head_of(link, pull)
            refused = link.remote.update({pull.branch: ("", seen.head)}) if seen.head else {}
        seen.branch_deleted = not refused


def _is_deleted(link: Link, pull: Pull) -> bool:
    """Gitea lets an administrator do that. But 404 is also the answer to a token that lost its rights."""
    try:
        listed = {found.number for found in link.forge.pulls("open")}
        return bool(pull.number) and pull.number not in listed and link.forge.find(pull.branch) is None
    except UpstreamError:
        return False


def _close(link: Link, visit: Visit) -> PullRequest | None:
    number, branch = visit.pull.number, visit.pull.branch
    if not number:
        # A request to open it may still be on its way, and must find no branch.
        if link.remote.branches(branch) and (refused := link.remote.update({branch: ("", None)})):
            raise refused[branch]
        if (found := link.forge.find(branch)) is None:
            return None
        number = found.number
    return link.forge.close(number, visit.body)


def _is_as_left(link: Link, seen: Sighting, displaced: bool) -> bool:
    """Whether it is open, at the commit that we pushed."""
    visit, pull = seen.visit, seen.visit.pull
    if not pull.number:
        # It may have been opened, and even merged, just before a crash.
        found = link.forge.find(pull.branch) if visit.read else None
        seen.state = found or link.forge.open(pull.branch, visit.title, visit.body)
    elif visit.read or displaced:
        seen.state = link.forge.read(pull.number)
    if seen.state and not seen.state.open:
        return False
    if displaced or (seen.state and seen.state.head != (seen.head or pull.pushed)):
        seen.head = _head_of(link, pull)
    return seen.head in (None, pull.commit)


def _head_of(link: Link, pull: Pull) -> str:
    """The API can lag behind a push, and git cannot."""
    try:
        return replace(link.remote, branch=pull.branch).download((pull.commit,))
    except UpstreamError as error:
        if error.reason != "BranchMissing":
            raise
        return ""


def _read_checks(forge: Forge, seen: Sighting, names: Sequence[str], on_target: _Statuses) -> None:
    visit = seen.visit

    def compare(checks: Sequence[Status]) -> None:
        failed = (status.name for status in checks if status.outcome == "failed")
        theirs = (target_outcome(name, map(on_target, (visit.parent, *visit.before))) for name in failed)
        seen.on_target = min(theirs, key=_LEAST_EXCUSE_FIRST.index, default="absent")

    heard = visit.failure
    # The target is read first, and its reply tells the forge's time.
    compare(checks := [heard.status] if heard else [])
    if not heard or seen.is_excused or forge.http.date - heard.at > _FRESH_SECONDS:
        compare(checks := forge.verdicts(visit.pull.commit, names))
    seen.checked_at = forge.http.date
    waits = seen.on_target == "failed" or (seen.is_excused and visit.patient)
    seen.checks = checks if waits else list(map(forge.explained, checks))


def _look(link: Link, seen: Sighting, on_target: _Statuses) -> None:
    visit, pull, forge = seen.visit, seen.visit.pull, link.forge
    if visit.checks is not None:
        _read_checks(forge, seen, visit.checks, on_target)
    merge = visit.merge if all(status.outcome == "passed" for status in seen.checks or ()) else None
    if not (pull.number and (visit.reviews or merge)):
        return
    seen.reviews = forge.reviews(pull.number)
    if merge and not seen.reviews.objectors and len(seen.reviews.approvers) >= merge.approvals:
        # An administrator's token may be exempt from the up-to-date rule, and a fast-forward would
        # bring back what a force-push has just removed.
        if forge.tip() != visit.parent:
            seen.refusal = "the target has moved"
            return
        try:
            forge.merge(pull.number, pull.commit, merge.method, merge.message)
            seen.merged = True
        except Refused as refusal:
            if refusal.reason == "CredentialsRefused":
                raise
            seen.refusal = str(refusal)


def _list(link: Link, trip: Trip, since: float) -> None:
    """One call shows which pull requests have changed, however many are open."""
    newest = link.forge.pulls("all")
    trip.listed = list(
        takewhile(lambda found: found.updated >= since, newest) if since else islice(newest, PAGE)
    )
    trip.listed_at = link.forge.http.date
    _close_unknown(link, trip.listed, trip.errand.ours)


def _close_unknown(link: Link, pulls: Sequence[PullRequest], ours: Collection[str]) -> None:
    prefix = branch_prefix(link.remote.branch, "pull")
    for found in pulls:
        if found.open and found.branch.startswith(prefix) and found.branch not in ours:
            link.forge.close(found.number, _STRAY)


def close_strays(link: Link, ours: Collection[str]) -> None:
    """Closes the pull requests that the ledger does not know, as after its loss. Their branches go too."""
    _close_unknown(link, list(link.forge.pulls("open")), ours)
    if left := link.remote.branches(branch_prefix(link.remote.branch, "pull") + "*").keys() - set(ours):
        link.remote.update(dict.fromkeys(left, ("", None)))
