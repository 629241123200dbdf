"""GitHub and GitHub Enterprise, in version 2022-11-28 of the REST API."""

import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, Literal
from urllib.parse import quote

import jwt
from cachetools import TTLCache

from hedgerow.api.forge import MergeMethod
from hedgerow.forge.forge import Forge, Json, PullRequest, Reviews, Rules, Status, check_run, commit_status
from hedgerow.forge.http import PAGE, Http, Refused
from hedgerow.git.transport import UpstreamError

_METHODS: dict[MergeMethod, str] = {
    "Rebase": "allow_rebase_merge",
    "Merge": "allow_merge_commit",
    "Squash": "allow_squash_merge",
}
_LOG_CHARACTERS = 12000


class GitHub(Forge):
    def __init__(self, http: Http, repository: str, branch: str) -> None:
        super().__init__(http, repository, branch)
        http.headers |= {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
        self._name = repository.partition("/")[2]
        self._writers: TTLCache[str, bool] = TTLCache(1000, 600)

    def app_token(self, app: str, key: bytes, *, alone: bool) -> tuple[str, float]:
        """An App's token, for this repository `alone` or its whole installation, and how long it lasts."""
        issued = int(time.time()) - 60  # In case the clocks differ.
        try:
            proof = jwt.encode({"iat": issued, "exp": issued + 540, "iss": app}, key, "RS256")
        except (jwt.PyJWTError, ValueError, TypeError, AttributeError):
            message = "the Secret's github-app-private-key must be the App's RSA key, in PEM"
            raise UpstreamError("SecretInvalid", message) from None
        self.http.headers["Authorization"] = f"Bearer {proof}"
        if (installation := self._readable(f"{self._repo}/installation")) is None:
            raise UpstreamError("CredentialsRefused", "install the GitHub App on this repository")
        path = f"/app/installations/{installation['id']}/access_tokens"
        granted = self.http.send("POST", path, {"repositories": [self._name]} if alone else {})
        return granted["token"], datetime.fromisoformat(granted["expires_at"]).timestamp() - self.http.date

    def tip(self) -> str:
        return str(self.http.get(f"{self._repo}/git/ref/heads/{quote(self.branch)}")["object"]["sha"])

    def rules(self) -> Rules:
        """Rulesets and the older branch protection both apply."""
        repository, name = self.http.get(self._repo), quote(self.branch, safe="")
        branch, rulesets = self.http.get(f"{self._repo}/branches/{name}"), self._rulesets(name)
        classic: Json | None = {}
        if branch["protected"] and branch["protection"].get("enabled", True):
            classic = self._readable(f"{self._repo}/branches/{name}/protection")

        def set_by(kind: str) -> list[Json]:
            return [rule.get("parameters", {}) for rule in rulesets if rule["type"] == kind]

        def enabled(setting: str) -> bool:
            return bool((classic or {}).get(setting, {}).get("enabled"))

        required = (classic or branch["protection"]).get("required_status_checks") or {}
        checks = [*required.get("contexts", ())]
        # GitHub ignores the up-to-date rule where no check is required.
        strict = bool(checks and required.get("strict"))
        for rule in set_by("required_status_checks"):
            checks += [check["context"] for check in rule["required_status_checks"]]
            strict |= bool(rule["required_status_checks"] and rule["strict_required_status_checks_policy"])
        reviewed = set_by("pull_request")
        if classic and "required_pull_request_reviews" in classic:
            reviewed.append(classic["required_pull_request_reviews"])
        signed = enabled("required_signatures") or bool(set_by("required_signatures"))
        linear = enabled("required_linear_history") or bool(set_by("required_linear_history"))
        # GitHub rewrites the commits that it rebases, and cannot sign them.
        barred = {"Rebase": signed, "Merge": linear}
        return Rules(
            # Who may bypass a rule cannot be read without the right to change it.
            may_push=None if branch["protected"] or rulesets else True,
            up_to_date=strict or (None if classic is None else False),
            methods=tuple(
                method
                for method, setting in _METHODS.items()
                if repository.get(setting, True)
                and not barred.get(method)
                and all(method.lower() in r.get("allowed_merge_methods", [method.lower()]) for r in reviewed)
            ),
            merge_queue=bool(set_by("merge_queue")),
            signed=signed,
            approvals=max((rule.get("required_approving_review_count", 0) for rule in reviewed), default=0),
            checks=tuple(dict.fromkeys(checks)),
        )

    def _rulesets(self, branch: str) -> list[Json]:
        try:
            return list(self._pages(f"rules/branches/{branch}"))
        except Refused as refusal:
            if refusal.status in (403, 404):  # Not every plan and release has them.
                return []
            raise

    def _pages(self, path: str, key: str = "", **query: str) -> Iterator[Any]:
        return self.http.pages(f"{self._repo}/{path}", key, per_page=PAGE, **query)

    def find(self, branch: str) -> PullRequest | None:
        return next(map(self._parse, self._pages("pulls", state="all", head=f"{self._owner}:{branch}")), None)

    def pulls(self, state: Literal["open", "all"]) -> Iterator[PullRequest]:
        sort, direction = ("updated", "desc") if state == "all" else ("created", "asc")
        return map(self._parse, self._pages("pulls", state=state, sort=sort, direction=direction))

    def merge(self, number: int, head: str, method: MergeMethod, message: str) -> None:
        title, _, body = message.partition("\n")
        order = {"sha": head, "merge_method": method.lower()}
        if method != "Rebase":
            order |= {"commit_title": title, "commit_message": body.strip()}
        self.http.send("PUT", f"{self._repo}/pulls/{number}/merge", order)

    def reviews(self, number: int) -> Reviews:
        counted = (
            review
            for review in self._pages(f"pulls/{number}/reviews")
            if review["state"] in ("APPROVED", "CHANGES_REQUESTED", "DISMISSED")
            and review["user"]
            and self._may_write(review["user"]["login"])
        )
        return self._tally(number, counted, "CHANGES_REQUESTED")

    def _may_write(self, login: str) -> bool:
        """Anyone can review a public repository, and a review's words go to an agent."""
        if (known := self._writers.get(login)) is None:
            try:
                found = self.http.get(f"{self._repo}/collaborators/{quote(login, safe='')}/permission")
            except Refused as refusal:
                if refusal.status != 404:
                    raise
                found = {"permission": "none"}
            known = self._writers[login] = found["permission"] in ("admin", "write")
        return known

    def _comments(self, number: int, review: Json) -> Iterable[str]:
        for comment in self._pages(f"pulls/{number}/reviews/{review['id']}/comments"):
            # This call gives no line number, but the hunk ends with the line that is meant.
            line = comment["diff_hunk"].rpartition("\n")[2][1:].strip()
            yield f"{comment['path']}, at `{line}`: {comment['body']}"

    def statuses(self, commit: str) -> list[Status]:
        found = [commit_status(s["state"], s) for s in self._pages(f"commits/{commit}/status", "statuses")]
        return found + _standing(self._pages(f"commits/{commit}/check-runs", "check_runs"))

    def explained(self, status: Status) -> Status:
        job = re.search(r"/actions/runs/\d+/job/(\d+)$", status.link)
        if status.outcome != "failed" or not job:
            return status
        try:
            log = self.http.download(f"{self._repo}/actions/jobs/{job[1]}/logs")
        except UpstreamError:  # It takes one more right, and one more host.
            return status
        # After the last error comes only the runner's clean-up.
        before, mark, after = log.rpartition("##[error]")
        end = (before + mark + after.partition("\n")[0] if mark else log)[-_LOG_CHARACTERS:]
        untimed = re.sub(r"(?m)^\d{4}-\S+Z ", "", end)
        return replace(status, detail=f"{status.detail}\n{untimed}")


def _standing(runs: Iterable[Json]) -> list[Status]:
    """A workflow that cancels its own duplicate leaves both runs on the commit. The other one stands."""
    suites, named = defaultdict(list), defaultdict(list)
    for run in runs:
        suites[(run["check_suite"] or {}).get("id")].append(run)
    found = [pair for suite in suites.values() for pair in zip(suite, _suite(suite), strict=True)]
    for run, status in found:
        if status.outcome != "cancelled":
            named[status.name].append((run["started_at"] or "", status.skipped))

    def is_replaced(run: Json) -> bool:
        # A twin that was skipped earlier, as for another event, left the work to this one.
        ended = run["completed_at"] or ""
        return any(not skipped or began >= ended for began, skipped in named[run["name"]])

    return [status for run, status in found if status.outcome != "cancelled" or not is_replaced(run)]


def _suite(runs: Sequence[Json]) -> Iterator[Status]:
    """A job that needs a cancelled one is skipped, or fails by `if: always()`. Neither is a result."""
    ends = [run["completed_at"] or "" for run in runs if run["conclusion"] == "cancelled"]
    found = [(check_run(run), bool(ends) and (run["started_at"] or "") >= min(ends)) for run in runs]
    # A failure that began earlier is real, and may be what cancelled the rest of its matrix.
    real = any(status.outcome == "failed" and not later for status, later in found)
    for status, later in found:
        void = later and (status.skipped or (status.outcome == "failed" and not real))
        yield replace(status, outcome="cancelled", skipped=False) if void else status
