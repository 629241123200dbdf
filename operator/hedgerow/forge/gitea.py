"""Gitea and Forgejo."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Literal
from urllib.parse import quote

from hedgerow.api.forge import MergeMethod
from hedgerow.forge.forge import Forge, Glob, Json, PullRequest, Reviews, Rules, Status, commit_status
from hedgerow.forge.http import PAGE

# Each method's name, and the repository's setting that allows it.
_METHODS: dict[MergeMethod, tuple[str, str]] = {
    "FastForward": ("fast-forward-only", "allow_fast_forward_only_merge"),
    "Rebase": ("rebase", "allow_rebase"),
    "Merge": ("merge", "allow_merge_commits"),
    "Squash": ("squash", "allow_squash_merge"),
}


class Gitea(Forge):
    def _branch(self) -> Json:
        found: Json = self.http.get(f"{self._repo}/branches/{quote(self.branch)}")
        return found

    def tip(self) -> str:
        return str(self._branch()["commit"]["id"])

    def rules(self) -> Rules:
        repository, branch = self.http.get(self._repo), self._branch()
        rule: Json | None = {}
        if branch["protected"]:
            # Only an administrator of the repository may read the rule itself, or learn its name.
            name = quote(branch["effective_branch_protection_name"], safe="")
            rule = self._readable(f"{self._repo}/branch_protections/{name}") if name else None
        return Rules(
            may_push=branch["user_can_push"],
            up_to_date=None if rule is None else rule.get("block_on_outdated_branch", False),
            methods=tuple(method for method, (_, setting) in _METHODS.items() if repository.get(setting)),
            read_only=not repository["permissions"]["push"],
            signed=bool(rule and rule["require_signed_commits"]),
            approvals=branch["required_approvals"],
            # A rule that names no check wants at least one, and all that report.
            checks=tuple(map(Glob, branch["status_check_contexts"] or ["*"]))
            if branch["enable_status_check"]
            else (),
            binding=True,
        )

    def _parse(self, pull: Json) -> PullRequest:
        # Once the branch is deleted, `ref` is the pull request's own. `label` keeps the name.
        found = super()._parse(pull)
        return replace(found, branch=pull["head"]["label"] if found.branch else "")

    def find(self, branch: str) -> PullRequest | None:
        found = self._readable(f"{self._repo}/pulls/{quote(self.branch, safe='')}/{quote(branch, safe='')}")
        return self._parse(found) if found else None

    def pulls(self, state: Literal["open", "all"]) -> Iterator[PullRequest]:
        order = "recentupdate" if state == "all" else "oldest"
        return map(self._parse, self.http.pages(f"{self._repo}/pulls", state=state, sort=order, limit=PAGE))

    def merge(self, number: int, head: str, method: MergeMethod, message: str) -> None:
        title, _, body = message.partition("\n")
        order = {"Do": _METHODS[method][0], "head_commit_id": head}
        if method in ("Merge", "Squash"):
            order |= {"MergeTitleField": title, "MergeMessageField": body.strip()}
        self.http.send("POST", f"{self._repo}/pulls/{number}/merge", order)

    def reviews(self, number: int) -> Reviews:
        found = self.http.pages(f"{self._repo}/pulls/{number}/reviews", limit=PAGE)
        counted = (
            review
            for review in found
            if review["state"] in ("APPROVED", "REQUEST_CHANGES")
            and review["official"]
            and review["user"]
            and not review["dismissed"]
        )
        return self._tally(number, counted, "REQUEST_CHANGES")

    def _comments(self, number: int, review: Json) -> Iterable[str]:
        path = f"{self._repo}/pulls/{number}/reviews/{review['id']}/comments"
        for comment in self.http.get(path) if review["comments_count"] else ():
            line = comment["position"] or comment["original_position"]
            yield f"{comment['path']}:{line}: {comment['body']}"

    def statuses(self, commit: str) -> list[Status]:
        found = self.http.pages(f"{self._repo}/commits/{commit}/status", "statuses", limit=PAGE)
        return [commit_status(status["status"], status) for status in found]

    def target_statuses(self, commit: str) -> list[Status]:
        # Gitea Actions ends a job's name with the event that started it.
        found = self.statuses(commit)
        return found + [replace(s, name=re.sub(r" \(push\)$", " (pull_request)", s.name)) for s in found]
