"""Builds staging commits: one per candidate, each judged again on the one before it."""

import functools
import logging
from dataclasses import dataclass, replace
from itertools import islice, takewhile
from subprocess import SubprocessError

from cachetools import LRUCache

from hedgerow import metrics
from hedgerow.coordinator import review
from hedgerow.gate.gate import Gate
from hedgerow.gate.verdict import Rule, Ruling, Verdict, Violation
from hedgerow.git.command import GitError
from hedgerow.git.signing import Committer
from hedgerow.git.transport import UpstreamError
from hedgerow.ledger.ledger import Ledger
from hedgerow.ledger.records import Candidate
from hedgerow.ledger.refs import LedgerError
from hedgerow.queue import trailers
from hedgerow.queue.checks import Catalogue, Definition

logger = logging.getLogger(__name__)

_CACHED_STEPS = 20000
_OWN_COMMITS = 50


@dataclass(frozen=True, slots=True)
class Step:
    """One candidate on top of one commit."""

    ruling: Ruling
    """Without its lists of paths and resources, which can be long."""
    shared: tuple[str, ...]
    commit: str | None = None
    """None if the gate refused it, or if it adds nothing."""
    checks: tuple[Definition, ...] = ()


class Staging:
    def __init__(self, repository: str, ledger: Ledger, gate: Gate) -> None:
        self._repository = repository
        self._ledger = ledger
        self._gate = gate
        self._catalogue = Catalogue(ledger.terms)
        self._steps: LRUCache[tuple[str, str, str], Step] = LRUCache(_CACHED_STEPS)
        self._committer = Committer()

    def commit_as(self, committer: Committer) -> None:
        """Raises `UpstreamError` if its key cannot sign."""
        if committer != self._committer:
            if committer.key:
                committer.sign(b"")
            self._committer = committer
            self.clear()

    @property
    def catalogue(self) -> Catalogue:
        if self._catalogue.terms is not self._ledger.terms:
            self._catalogue = Catalogue(self._ledger.terms)
        return self._catalogue

    def clear(self) -> None:
        self._steps.clear()

    def step(self, candidate: Candidate, onto: str) -> Step:
        key = (candidate.contract_digest, candidate.head, onto)
        if (step := self._steps.get(key)) is None:
            with metrics.GATE_DURATION.labels(self._repository).time():
                step = self._steps[key] = self._build_or_reject(candidate, onto)
        return step

    def _build_or_reject(self, candidate: Candidate, onto: str) -> Step:
        """One odd candidate must not stop the repository. What is the machine's fault is tried again."""
        try:
            return self._build(candidate, onto)
        except (OSError, GitError, LedgerError, UpstreamError, SubprocessError, MemoryError):
            raise
        except Exception as error:
            logger.exception("cannot stage %s", candidate.name, extra={"repository": self._repository})
            violation = Violation(Rule.UNREADABLE, "", f"The change cannot be staged: {error!r:.300}.")
            return Step(Ruling(Verdict.REJECT, (violation,)), ())

    def _build(self, candidate: Candidate, onto: str) -> Step:
        objects, claim, policy = (
            self._ledger.objects,
            self._ledger.claims[candidate.task],
            self._ledger.terms.policy,
        )
        ruling = self._gate.judge(claim.contract, policy, candidate.head, onto)
        step = Step(replace(ruling, changed=(), resources=()), review.shared_resources(ruling))
        if ruling.tree is None or ruling.tree == objects.tree_of(onto):
            return step
        line = takewhile(
            lambda commit: commit not in (ruling.start, candidate.base), objects.first_parents(candidate.head)
        )
        own = [
            commit
            for commit in map(objects.commit, islice(line, _OWN_COMMITS))
            if len(commit.parent_ids) == 1
        ]
        said = [commit.raw_message.decode(errors="replace") for commit in reversed(own)]
        # What someone adds to a pull request does not make the change theirs.
        amended = bool(said) and trailers.without_ours(said[0]) != said[0]
        author = (own[-1] if amended else objects.commit(candidate.head)).author
        # No clock goes into it, so a restart builds the same commit and finds its Job again.
        when = max(int(candidate.submitted_at), objects.time_of(onto))
        message = trailers.message(self._repository, claim, [trailers.without_ours(text) for text in said])
        commit = self._committer.commit(objects, ruling.tree, onto, message, author, when)
        affected = functools.cache(lambda: self._gate.affected(ruling, policy))
        return replace(step, commit=commit, checks=self.catalogue.required(claim, ruling, affected))
