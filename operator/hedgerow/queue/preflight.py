"""Finds what would keep changes from landing, before the first one tries."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass

from hedgerow.api.forge import MergeMethod
from hedgerow.api.repository import RepositorySpec
from hedgerow.api.status import Condition
from hedgerow.coordinator.coordinator import Coordinator
from hedgerow.forge.forge import Rules
from hedgerow.forge.link import Link
from hedgerow.forge.webhook import Hint
from hedgerow.git.transport import SIGN, USE_PULL_REQUESTS, PushRefused, UpstreamError

MIN_FREE_BYTES = 256 * 2**20
_SURVEY_SECONDS = 600
_POLLS_WHILE_FAULTY = 3


@dataclass(frozen=True)
class Survey:
    spec: RepositorySpec
    refusal: PushRefused | None
    rules: Rules | None
    signs: bool
    free_bytes: int


def _holds(aspect: str, reason: str, message: str = "") -> Condition:
    return Condition(type=aspect, status="True", reason=reason, message=message)


def _fails(aspect: str, reason: str, message: str) -> Condition:
    return Condition(type=aspect, status="False", reason=reason, message=message)


def method_for(spec: RepositorySpec, rules: Rules) -> MergeMethod | None:
    """How Hedgerow merges, if it does."""
    if spec.forge is None or spec.forge.merged_by == "Forge" or rules.merge_queue:
        return None
    return next((m for m in rules.methods if spec.forge.merge_method in (None, m)), None)


def findings(survey: Survey) -> Iterator[Condition]:
    if survey.spec.policy.mode != "Shadow":
        yield from _can_land(survey)
    if survey.free_bytes < MIN_FREE_BYTES:
        message = f"under {MIN_FREE_BYTES >> 20} MiB are free; enlarge the volume, or shorten spec.retention"
        yield _fails("Storage", "StorageLow", message)
    else:
        yield _holds("Storage", "HasRoom")


def _can_land(survey: Survey) -> Iterator[Condition]:
    if survey.refusal:
        yield _fails(
            "Writable", survey.refusal.reason, f"{survey.refusal}; give the credentials write access"
        )
    else:
        yield _holds("Writable", "MayPush")
    yield _protection(survey)
    if survey.rules and survey.spec.delivery == "PullRequest":
        yield _up_to_date(survey.spec, survey.rules)


def _protection(survey: Survey) -> Condition:
    spec, rules, aspect = survey.spec, survey.rules, "FitsProtection"
    if rules and rules.signed and not survey.signs:
        return _fails(aspect, "SignatureRequired", f"{spec.branch} takes only signed commits; {SIGN}")
    if rules and spec.forge and spec.delivery == "PullRequest":
        if spec.forge.merged_by == "Hedgerow" and rules.merge_queue:
            return _fails(
                aspect, "MergeQueue", "the branch has a merge queue; set spec.forge.mergedBy to Forge"
            )
        if spec.forge.merged_by == "Hedgerow" and method_for(spec, rules) is None:
            allowed = ", ".join(rules.methods) or "none"
            return _fails(aspect, "MergeMethodRefused", f"spec.forge.mergeMethod: the forge allows {allowed}")
        return _holds(aspect, "PullRequests")
    if rules is None or rules.may_push is None:
        why = "whether the credentials bypass its rules" if rules else "without spec.forge, its protection"
        message = f"{spec.branch}: {why} shows only at the first push"
        return Condition(type=aspect, status="Unknown", reason="NotYetPushed", message=message)
    if not rules.may_push:
        return _fails(aspect, "BranchProtected", f"{spec.branch} is protected; {USE_PULL_REQUESTS}")
    return _holds(aspect, "MayPush")


def _up_to_date(spec: RepositorySpec, rules: Rules) -> Condition:
    """Whether the forge keeps a pull request from landing on a target that it was not tested with."""
    assert spec.forge
    aspect = "UpToDateRule"
    if rules.merge_queue or rules.up_to_date:
        return _holds(aspect, "MergeQueue" if rules.merge_queue else "Required")
    if method_for(spec, rules) == "FastForward":
        return _holds(aspect, "FastForward", "Hedgerow merges only by fast-forward")
    if rules.up_to_date is False:
        message = (
            f"make the forge require that branches are up to date with {spec.branch}, or use a merge queue"
        )
        return _fails(aspect, "NoUpToDateRule", f"an untested tree could land; {message}")
    if spec.forge.assume_up_to_date_rule:
        return _holds(aspect, "Assumed")
    message = "let the credentials read it, or look yourself and set spec.forge.assumeUpToDateRule"
    return _fails(aspect, "ProtectionUnreadable", f"the protection of {spec.branch} is hidden; {message}")


class Preflight:
    """A `Messenger`."""

    def __init__(self, coordinator: Coordinator) -> None:
        self._coordinator = coordinator
        self._survey: Survey | None = None
        self._due_at = 0.0
        self.conditions: tuple[Condition, ...] = ()

    @property
    def error(self) -> UpstreamError | None:
        return next(
            (UpstreamError(c.reason, c.message) for c in self.conditions if c.status == "False"), None
        )

    @property
    def rules(self) -> Rules | None:
        return self._survey.rules if self._survey else None

    @property
    def method(self) -> MergeMethod | None:
        return method_for(self._coordinator.spec, self.rules) if self.rules else None

    @property
    def allows_pulls(self) -> bool:
        """No pull request is opened or merged until the forge's rules are known to keep the promises."""
        surveyed = self._survey is not None and self._survey.spec.forge == self._coordinator.spec.forge
        met = {condition.type for condition in self.conditions if condition.status == "True"}
        return surveyed and met >= {"FitsProtection", "UpToDateRule"}

    def look_again(self) -> None:
        self._due_at = 0

    def hear(self, hint: Hint) -> None:
        """No webhook bears on it."""

    def errand(self, now: float) -> tuple[RepositorySpec, str] | None:
        spec = self._coordinator.spec
        if self._survey and self._survey.spec is spec and now < self._due_at:
            return None
        return spec, self._coordinator.ledger.target

    def travel(self, link: Link, errand: tuple[RepositorySpec, str]) -> Survey:
        (spec, target), refusal = errand, None
        try:
            link.remote.update({spec.branch: (target, target)}, "--dry-run")
        except PushRefused as error:
            refusal = error
        rules = link.api.rules() if link.api else None
        if rules and rules.read_only:
            refusal = PushRefused("CredentialsRefused", "the forge lets them only read")
        free = shutil.disk_usage(link.remote.git_dir).free
        return Survey(spec, refusal, rules, "signing-key" in link.remote.secret, free)

    def settle(self, trip: Survey, now: float) -> None:
        self._survey, self.conditions = trip, tuple(findings(trip))
        soon = _POLLS_WHILE_FAULTY * trip.spec.upstream.poll_interval.total_seconds()
        self._due_at = now + (min(soon, _SURVEY_SECONDS) if self.error else _SURVEY_SECONDS)
