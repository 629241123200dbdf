"""What Hedgerow asks of a forge, and the calls that GitHub and Gitea spell alike."""

import glob
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from fnmatch import fnmatchcase
from typing import Any, Literal
from urllib.parse import quote

from hedgerow.api.forge import MergeMethod
from hedgerow.forge.http import Http, Refused

Json = dict[str, Any]
Outcome = Literal["failed", "pending", "cancelled", "passed", "absent"]

# As the forges' own rules count them. A run that was cancelled says nothing about the change.
_OUTCOMES: dict[str | None, Outcome] = {
    **dict.fromkeys(("success", "neutral", "skipped", "warning"), "passed"),
    **dict.fromkeys((None, "pending", "waiting", "action_required"), "pending"),
    **dict.fromkeys(("cancelled", "stale"), "cancelled"),
}
# Gitea Actions tells these only by their descriptions.
_DISGUISED = {("failure", "Has been cancelled"): "cancelled", ("success", "Has been skipped"): "skipped"}


@dataclass(frozen=True)
class PullRequest:
    number: int
    url: str
    branch: str
    """Empty if it comes from a fork."""
    base: str
    head: str
    open: bool
    merged: str
    """The commit that merged it, if one has."""
    updated: float


@dataclass(frozen=True)
class Status:
    name: str
    outcome: Outcome
    detail: str
    link: str = ""
    skipped: bool = False
    """It passed without running."""


class Glob(str):
    """A check's name in Gitea's rules, where `?`, `[a-c]` and `{a,b}` are wild as well as `*`."""


@dataclass(frozen=True)
class Reviews:
    """The standing reviews of those who may write to the repository."""

    approvers: frozenset[str]
    objectors: tuple[str, ...] = ()
    comments: str = ""
    """What the objectors wrote."""


@dataclass(frozen=True)
class Rules:
    """What the forge demands on the target branch. None: the credentials may not read it."""

    may_push: bool | None
    up_to_date: bool | None
    methods: tuple[MergeMethod, ...]
    read_only: bool = False
    """The credentials may push to no branch, though git would let them try."""
    merge_queue: bool = False
    signed: bool = False
    approvals: int = 0
    checks: tuple[str, ...] = ()
    binding: bool = False
    """The forge refuses our merge while one of `checks` has not passed, whatever our rights."""


class Forge(ABC):
    """One branch of one repository. Every method may raise `UpstreamError`."""

    def __init__(self, http: Http, repository: str, branch: str) -> None:
        self.http = http
        self.branch = branch
        self._repo = f"/repos/{quote(repository)}"
        self._owner = repository.partition("/")[0]

    @abstractmethod
    def tip(self) -> str:
        """A cheap hint of where the branch is. Only a fetch is believed."""

    @abstractmethod
    def rules(self) -> Rules: ...

    @abstractmethod
    def find(self, branch: str) -> PullRequest | None:
        """The pull request from this branch, in any state."""

    @abstractmethod
    def merge(self, number: int, head: str, method: MergeMethod, message: str) -> None:
        """Merges it only if it is still at `head`. Raises `Refused` if the forge will not."""

    @abstractmethod
    def reviews(self, number: int) -> Reviews: ...

    @abstractmethod
    def statuses(self, commit: str) -> list[Status]:
        """The newest report of each check on exactly this commit."""

    def target_statuses(self, commit: str) -> list[Status]:
        """Those of a commit of the target, under the names that they have on a pull request."""
        return self.statuses(commit)

    @abstractmethod
    def pulls(self, state: Literal["open", "all"]) -> Iterator[PullRequest]:
        """With `all`, the last to be updated comes first."""

    def open(self, branch: str, title: str, body: str) -> PullRequest:
        """Opens it once, however often it is called."""
        wanted = {"head": branch, "base": self.branch, "title": title, "body": body}
        try:
            return self._parse(self.http.send("POST", f"{self._repo}/pulls", wanted))
        except Refused as refusal:
            if refusal.status in (409, 422) and (found := self.find(branch)):
                return found
            raise

    def read(self, number: int) -> PullRequest:
        return self._parse(self.http.get(f"{self._repo}/pulls/{number}"))

    def close(self, number: int, body: str = "") -> PullRequest:
        """What is read back afterwards, which is closed or merged."""
        refusal = Refused(409, f"pull request {number} is still open after it was closed")
        try:
            change = {"state": "closed"} | ({"body": body} if body else {})
            self.http.send("PATCH", f"{self._repo}/pulls/{number}", change)
        except Refused as error:  # As it is when someone has just merged it.
            refusal = error
        if (found := self.read(number)).open:
            raise refusal
        return found

    def verdicts(self, commit: str, names: Collection[str]) -> list[Status]:
        reported = self.statuses(commit) if names else []
        return [verdict(name, reported) for name in names]

    def explained(self, status: Status) -> Status:
        """With the end of its log, if it failed and the forge gives that away."""
        return status

    def _parse(self, pull: Json) -> PullRequest:
        head, base = pull["head"], pull["base"]
        own = (head.get("repo") or {}).get("id") == base["repo"]["id"]
        return PullRequest(
            number=pull["number"],
            url=pull["html_url"],
            branch=head["ref"] if own else "",
            base=base["ref"],
            head=head["sha"],
            open=pull["state"] == "open",
            merged=pull["merge_commit_sha"] if pull["merged_at"] else "",
            updated=datetime.fromisoformat(pull["updated_at"]).timestamp(),
        )

    def _readable(self, path: str) -> Json | None:
        """None if it is not there, or not for these credentials."""
        try:
            found: Json = self.http.get(path)
        except Refused as refusal:
            if refusal.status in (403, 404):
                return None
            raise
        return found

    def _tally(self, number: int, reviews: Iterable[Json], objection: str) -> Reviews:
        """`reviews` are the approvals and objections that count, oldest first."""
        standing = {review["user"]["login"]: review for review in reviews}
        against = {who: review for who, review in standing.items() if review["state"] == objection}
        said = [
            line
            for who, review in against.items()
            for line in (f"{who}: {review['body']}", *self._comments(number, review))
        ]
        approvers = frozenset(who for who, review in standing.items() if review["state"] == "APPROVED")
        return Reviews(approvers, tuple(against), "\n".join(said))

    @abstractmethod
    def _comments(self, number: int, review: Json) -> Iterable[str]:
        """A review's remarks on single lines."""


def is_named(reported: str, name: str) -> bool:
    """A name may hold `*`."""
    if isinstance(name, Glob):
        if choice := re.search(r"(?<!\\)\{([^{}]*)\}", name):
            spelt = (name[: choice.start()] + each + name[choice.end() :] for each in choice[1].split(","))
            return any(is_named(reported, Glob(each)) for each in spelt)
        return fnmatchcase(reported, re.sub(r"\\(.)", lambda escaped: glob.escape(escaped[1]), name))
    return fnmatchcase(reported, re.sub(r"[\[?]", r"[\g<0>]", name))


def verdict(name: str, reported: Sequence[Status]) -> Status:
    """The worst that was reported under this name."""
    reports = (status for status in reported if is_named(status.name, name))
    order = ("failed", "pending", "cancelled", "passed")
    worst = min(reports, key=lambda report: (order.index(report.outcome), report.skipped), default=None)
    if worst is None:
        return Status(name, "absent", "")
    # What still runs may be its second run: a job has no report until those that it needs have ended.
    again = worst.outcome == "cancelled" and any(status.outcome == "pending" for status in reported)
    return replace(worst, name=name, outcome="pending" if again else worst.outcome)


def target_outcome(name: str, history: Iterator[Sequence[Status]]) -> Outcome:
    """How a check stands on the target. `history` reads the reports of its commits, newest first."""
    found = verdict(name, reported := next(history))
    if found.outcome == "absent":
        # It may be waiting for another job, or have been when that was cancelled.
        others = {status.outcome for status in reported}
        return "pending" if "pending" in others else "cancelled" if "cancelled" in others else "absent"
    if not found.skipped:
        return found.outcome
    # A commit that skips a check, as by a filter on paths, is as broken as the one before it.
    earlier = (verdict(name, reports) for reports in history)
    return next((s.outcome for s in earlier if s.outcome != "absent" and not s.skipped), "absent")


def commit_status(state: str, status: Json) -> Status:
    """In a reply or a webhook, of either forge."""
    said, link = status.get("description"), status.get("target_url")
    state = _DISGUISED.get((state, str(said)), state)
    outcome = _OUTCOMES.get(state, "failed")
    return Status(status["context"], outcome, _lines(said, link), skipped=state == "skipped")


def check_run(run: Json) -> Status:
    output, link = run.get("output") or {}, run.get("html_url") or ""
    said = _lines(output.get("title"), output.get("summary"), output.get("text"), link)
    state = run.get("conclusion")
    return Status(run["name"], _OUTCOMES.get(state, "failed"), said, link, skipped=state == "skipped")


def _lines(*parts: str | None) -> str:
    return "\n".join(filter(None, parts))
