"""What Hedgerow asks of a forge, and the calls that GitHub and Gitea spell alike."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatchcase
from typing import Any, Literal
from urllib.parse import quote

from hedgerow.api.forge import MergeMethod
from hedgerow.forge.http import Http, Refused

Json = dict[str, Any]
Outcome = Literal["failed", "pending", "passed", "absent"]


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


@dataclass(frozen=True)
class Reviews:
    """The standing reviews of those who may write to the repository."""

    approvals: int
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
        """For each name, the worst that was reported under it."""
        reported = self.statuses(commit) if names else []
        return [_worst(name, [s for s in reported if is_named(s.name, name)]) for name in names]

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
        approvals = sum(review["state"] == "APPROVED" for review in standing.values())
        return Reviews(approvals, tuple(against), "\n".join(said))

    @abstractmethod
    def _comments(self, number: int, review: Json) -> Iterable[str]:
        """A review's remarks on single lines."""


def is_named(reported: str, name: str) -> bool:
    """A name may hold `*`, as in Gitea's own rules."""
    return fnmatchcase(reported, re.sub(r"[\[?]", r"[\g<0>]", name))


def _worst(name: str, reports: Sequence[Status]) -> Status:
    order = ("failed", "pending", "passed")
    worst = min(reports, key=lambda report: order.index(report.outcome), default=None)
    return Status(name, worst.outcome, worst.detail) if worst else Status(name, "absent", "")


def detail(*parts: str | None) -> str:
    return "\n".join(filter(None, parts))
