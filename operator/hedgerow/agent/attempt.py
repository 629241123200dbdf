"""One attempt, as its workspace sees it: judging writes, expanding, saving and finishing.

The runner's requests and the watcher call in from their own threads. Saves go one at a time, so an
older snapshot never replaces a newer one; so do expansions, since each swaps the current contract.
"""

import logging
import math
import os
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path

from hedgerow.agent.client import FORGOTTEN, PATIENCE, Client, Refused
from hedgerow.agent.errors import WorkspaceError, patiently
from hedgerow.agent.folder import Folder
from hedgerow.agent.lease import Lease, note
from hedgerow.agent.outcome import Exit, conclude, obstacle
from hedgerow.agent.requests import Conclude, Expand
from hedgerow.agent.worktree import Snapshot, Worktree
from hedgerow.contract.contract import Contract
from hedgerow.contract.options import Unavailable
from hedgerow.contract.patterns import PathSet, literal
from hedgerow.contract.workspace import (
    SNAPSHOT_REF,
    WORK_REF,
    Answer,
    Artifact,
    Expansion,
    Finish,
    Outcome,
)
from hedgerow.gate.waivers import waived
from hedgerow.gate.writes import Permit, resources_of

log = logging.getLogger(__name__)

ARTIFACT_LIMIT = 64 << 20
_HOOK_PATIENCE = 20
_ADVICE = (
    "Do not write it by other means. Ask for it with the `expand` tool, or go on without it. "
    "Before you exit, call `finish` with `done` or `blocked`."
)


class Attempt:
    def __init__(self, client: Client, lease: Lease, worktree: Worktree, root: Path) -> None:
        self.client, self.lease, self.root = client, lease, root
        self.last_word: Conclude | None = None
        self._worktree = worktree
        self._denied: dict[str, None] = {}
        self._saved = self.contract.base_commit
        self._saved_at: dict[tuple[bytes, str], str] = {}
        self._saving, self._expanding = threading.Lock(), threading.RLock()

    @property
    def contract(self) -> Contract:
        return self.lease.assignment.contract

    def objections(self, paths: Iterable[str]) -> dict[str, str]:
        """For each path that may not be written now, why."""
        refused = Permit(self.contract, self.lease.assignment.policy).refusals(paths)
        ignored = self._worktree.ignored(refused)
        return {path: violation.message for path, violation in refused.items() if path not in ignored}

    def _enforced(self, paths: Iterable[str]) -> list[str]:
        """Those that the gate would refuse. A policy that only observes lets some through."""
        policy = self.lease.assignment.policy
        refused = Permit(self.contract, policy).refusals(paths)
        return [path for path, violation in refused.items() if not waived(violation, policy)]

    def held_by(self, path: str) -> str:
        """A sentence on the other tasks that hold a path or its resources, if there are any."""
        wanted = [
            ("path", path),
            *(("resource", name) for name in resources_of(path, self.lease.assignment.policy)),
        ]
        try:
            tasks = {holder.task for kind, name in wanted for holder in self.client.holders(kind, name, 0)}
        except WorkspaceError:
            return ""
        others = sorted(tasks - {self.lease.assignment.task, self.contract.task_id})
        return f"It is held by {', '.join(others)}." if others else "No other task holds it."

    def claim_for(self, paths: Sequence[str]) -> Expand | None:
        """The expansion that would allow these paths, if they all lie in `expandWithin`."""
        assignment = self.lease.assignment
        within = PathSet(assignment.expand_within)
        patterns = tuple(map(literal, paths))
        needed = {name for path in paths for name in resources_of(path, assignment.policy)}
        resources = tuple(sorted(needed - set(self.contract.resources)))
        wider = self.contract.but(
            paths=self.contract.paths + patterns, resources=self.contract.resources + resources
        )
        if not all(map(within.matches, paths)) or Permit(wider, assignment.policy).refusals(paths):
            return None
        return Expand(paths=patterns, resources=resources, reason="Claimed before a write.")

    def judge(self, paths: list[str]) -> str | None:
        """The hook's decision. It claims what it can, all or nothing."""
        if self.lease.over.is_set():
            return "This attempt is over, and holds no claim any more. Stop now."
        with self._expanding:
            refused = self.objections(paths)
            if not refused:
                return None
            request = self.claim_for(list(refused))
            try:
                answer = self.expand(request, _HOOK_PATIENCE) if request else None
            except WorkspaceError as error:
                answer = Answer(ok=False, reason="Unreachable", message=str(error))
            denied = [] if answer and answer.ok else self._enforced(refused)
            self._denied.update(dict.fromkeys(denied))
        if not denied:
            return None
        reasons = [f"{refused[path].rstrip('.')}. {self.held_by(path)}" for path in denied[:5]]
        claiming = [f"It could not be claimed: {answer.message}"] if answer else []
        return " ".join(["Hedgerow denied this write.", *reasons, *claiming, _ADVICE])

    def expand(self, request: Expand, patience: float = PATIENCE) -> Answer:
        with self._expanding:
            while True:
                contract = self.contract
                if {*request.paths} <= {*contract.paths} and {*request.resources} <= {*contract.resources}:
                    return Answer(ok=True, reason="Granted", message="You hold that now.")
                work = self.save(patience)
                expansion = Expansion(
                    contract_digest=contract.digest,
                    generation=contract.ownership_generation,
                    snapshot=work.commit if work.changed else work.start,
                    **dict(request),
                )
                try:
                    answer = self.client.expand(expansion, patience)
                    if answer.contract:
                        self.lease.widen(answer.contract)
                        return Answer(ok=True, reason=answer.reason, message=answer.message)
                    refused = Answer(ok=False, reason=answer.reason, message=answer.message)
                except Refused as error:
                    refused = Answer(ok=False, reason="Refused", message=str(error))
                # The swap also fails if the contract was signed again, or an earlier answer got lost.
                if not self.lease.superseded(contract.ownership_generation):
                    return refused

    def strays(self) -> list[str]:
        return self._enforced(self._worktree.changes())

    def save(self, patience: float) -> Snapshot:
        """Push a snapshot if there is anything new in it."""
        with self._saving:
            work = self._snapshot()
            # A tree that is clean for now, as after `git stash`, must not replace the work that was saved.
            if work.changed or work.before_rebase:
                states = self._saved_at if work.before_rebase else self._saved_at | {work.place: work.commit}
                if (commit := self._worktree.joined(work, states.values())) != self._saved:
                    self._push(commit, SNAPSHOT_REF, patience)
                    self._saved, self._saved_at = commit, states
            return work

    def runner_pushed(self) -> None:
        """That replaced the saved work, and lacks what is uncommitted."""
        self._saved = ""

    def obstacle(self) -> str:
        """Why the work could not be submitted as it is."""
        return obstacle(self._snapshot())

    def _snapshot(self) -> Snapshot:
        return self._worktree.snapshot(f"Snapshot of {self.lease.assignment.task}\n")

    def _push(self, commit: str, ref: str, patience: float) -> None:
        def push() -> None:
            if self.client.forgotten:
                raise Refused(FORGOTTEN)
            self._worktree.push(commit, ref)

        patiently(push, patience)

    def attach(self, name: str, path: str, patience: float = PATIENCE) -> Artifact:
        try:
            with Folder(self.root).open(path) as file:
                size = os.fstat(file.fileno()).st_size
                if size > ARTIFACT_LIMIT:
                    raise WorkspaceError(f"cannot attach {path!r}: it is over {ARTIFACT_LIMIT >> 20} MiB")
                while True:
                    contract = self.contract
                    try:
                        return self.client.upload(name, contract.ownership_generation, file, size, patience)
                    except Refused:
                        if not self.lease.superseded(contract.ownership_generation):
                            raise
        except OSError as error:
            raise WorkspaceError(
                f"cannot attach {path!r}: it must be a regular file in the checkout, reached through no link"
            ) from error

    def attach_outputs(self, patience: float = PATIENCE) -> None:
        for output in self.lease.assignment.outputs:
            if output.path and Folder(self.root).stat(output.path):
                try:
                    self.attach(output.name, output.path, patience)
                except Refused as error:
                    # The submission goes on: the gate's answer to it is the one that counts.
                    log.warning("output %s: %s", output.name, error)

    def finish(self, ended: Exit, unavailable: Unavailable) -> Answer:
        """Hand in what the runner left. The work is saved whatever the outcome."""
        word = self.last_word
        message = word.message if word else ""
        said = Outcome(word.outcome) if word else None
        head = None
        left_out: tuple[str, ...] = ()
        try:
            title = message or self.lease.assignment.prompt.strip().partition("\n")[0][:72]
            try:
                with self._saving:
                    work = self._worktree.snapshot(
                        f"{title or self.lease.assignment.task}\n".replace("\0", "")
                    )
                    left_out = work.left_out
                    denied = list(self.objections(list(self._denied)))
                    outcome, cause = conclude(ended, work, said, denied, unavailable)
                    if outcome is Outcome.DONE:
                        self._push(work.commit, WORK_REF, math.inf)
                        head = work.commit
            finally:
                # Work that is done was saved by that push.
                if head is None:
                    self.save(math.inf)
            # A task may have outputs and change nothing.
            if outcome in (Outcome.DONE, Outcome.NO_CHANGE):
                self.attach_outputs(math.inf)
        except (WorkspaceError, OSError) as error:
            head, outcome, cause = None, Outcome.FAILED, f"The work could not be handed in: {error}."
        notes = (*(word.limits if word else ()), *(note(f"Left out: {path}") for path in left_out))
        finish = Finish(
            generation=self.contract.ownership_generation,
            outcome=outcome,
            head=head,
            message=note(f"{cause} {message}".strip()),
            commands=word.commands if word else (),
            limits=notes[:50],
        )
        while (answer := self.client.finish(finish)).reason == "StaleGeneration":
            if not self.lease.superseded(finish.generation):
                break
            finish = finish.but(generation=self.contract.ownership_generation)
        return answer
