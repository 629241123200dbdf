"""The life of a prepared workspace, in a pod or on a laptop. `start.start` makes one."""

import logging
import posixpath
import shutil
import socket
import threading
import time
from concurrent.futures import Future
from datetime import UTC, datetime

from hedgerow.agent import checkout
from hedgerow.agent.attempt import Attempt
from hedgerow.agent.brief import brief
from hedgerow.agent.client import Client
from hedgerow.agent.dependencies import Dependencies
from hedgerow.agent.errors import WorkspaceError
from hedgerow.agent.folder import Folder
from hedgerow.agent.git import Git
from hedgerow.agent.lease import CONTRACT_FILE, Lease, note
from hedgerow.agent.mcp_process import McpProcess
from hedgerow.agent.outcome import Exit
from hedgerow.agent.server import Server
from hedgerow.agent.settings import Settings
from hedgerow.agent.transcript import Transcript
from hedgerow.agent.worktree import Worktree
from hedgerow.contract.options import Steps, WorkspaceOptions
from hedgerow.contract.workspace import Answer, Assignment, Finish, Outcome
from hedgerow.gate.writes import Permit
from hedgerow.git import linked

log = logging.getLogger(__name__)


class Session:
    def __init__(
        self,
        settings: Settings,
        git: Git,
        listener: socket.socket,
        address: str,
        cloned: Future[None],
    ) -> None:
        """Waits for an assignment, then for `cloned`, and sets up all that the runner needs."""
        self._settings, self._address = settings, address
        self._options = WorkspaceOptions.model_validate_json(settings.profile)
        self._closed = threading.Event()
        self._mcp = McpProcess(address)
        client = Client(settings)
        self.transcript = Transcript(client)
        dependencies = Dependencies(Steps.model_validate_json(settings.steps), git, client)
        while (assignment := client.assignment(patience=float("inf"))) is None:
            # A warm pod has time. One that cannot clone ends now, and costs no task an attempt.
            cloned.result()
            dependencies.restore()
        self.lease = Lease(client, assignment, Folder(settings.shared))
        try:
            cloned.result()
            worktree = self._check_out(git, assignment)
            previous = assignment.previous and assignment.previous.commit
            several = checkout.fetch_previous(git, previous) if previous else False
            self.environment = self._inform(client, assignment, several)
            """What to add to the runner's environment."""
            dependencies.fill(assignment.env)
            if dependencies.set_up(settings.workspace, assignment.env) and (changed := worktree.changes()):
                raise WorkspaceError(f"the setup step changed files that git does not ignore: {changed[:5]}")
        except (WorkspaceError, OSError) as error:
            message = note(f"The workspace could not be prepared: {error}")
            generation = self.lease.assignment.contract.ownership_generation
            client.finish(Finish(generation=generation, outcome=Outcome.FAILED, message=message))
            self.lease.release()
            raise
        self.attempt = Attempt(client, self.lease, worktree, settings.workspace)
        self._server = Server(listener, self.attempt, self._mcp, settings.admits)
        threading.Thread(target=self._server.serve_forever, args=(0.5,), daemon=True).start()
        threading.Thread(target=self._watch, daemon=True).start()

    def finish(self, ended: Exit) -> Answer:
        """The runner ended by itself: submit its work, or say why not."""
        self._closed.set()
        self.transcript.send()
        answer = self.attempt.finish(ended, self._options.unavailable)
        # That waited for a gateway that was away.
        self.transcript.send()
        return answer

    def save(self, patience: float) -> None:
        """Take a snapshot. A failure is logged, since the next one may work."""
        try:
            self.attempt.save(patience)
        except (WorkspaceError, OSError) as error:
            log.warning("no snapshot was saved: %s", error)
        self.transcript.send()

    def close(self) -> None:
        self._closed.set()
        self.lease.release()
        self._mcp.stop(idle=0)
        # `shutdown` waits for the next poll, and we need not.
        threading.Thread(target=self._server.shutdown, daemon=True).start()

    def _check_out(self, git: Git, assignment: Assignment) -> Worktree:
        settings, base = self._settings, assignment.contract.base_commit
        checkout.move_to(git, base)
        linked.bring(git, settings.workspace, settings.remote, assignment.submodules, assignment.lfs)
        brought = [file.path for file in self._options.files]
        declared = (posixpath.normpath(output.path) for output in assignment.outputs if output.path)
        # An output inside the claim is part of the change too. Any other would be a trespass.
        permit = Permit(assignment.contract, assignment.policy)
        outputs = [path for path in declared if permit.refusal(path)]
        root = Folder(settings.workspace)
        if brought and (tracked := git("--literal-pathspecs", "ls-files", "--", *brought)):
            raise WorkspaceError(f"the profile's files must be ignored ones, but git tracks {tracked}")
        for file in self._options.files:
            with (settings.files / file.source).open("rb") as source, root.replacing(file.path) as copy:
                shutil.copyfileobj(source, copy)
        root.write(".git/info/exclude", checkout.exclusions(brought + outputs))
        origin = checkout.origin(self._address)
        return Worktree(
            git, settings.workspace, settings.private, origin, base, assignment.branch, {*brought, *outputs}
        )

    def _inform(self, client: Client, assignment: Assignment, several_states: bool) -> dict[str, str]:
        shared, contract = Folder(self._settings.shared), assignment.contract
        for artifact in assignment.inputs:
            with shared.replacing(f"inputs/{artifact.name}") as file:
                client.download(artifact, file)
        shared.write("prompt.md", assignment.prompt)
        shared.write("brief.md", brief(assignment, shared.path / "inputs", datetime.now(UTC), several_states))
        previous = assignment.previous and assignment.previous.commit
        return assignment.env | {
            "HEDGEROW_TASK": assignment.task,
            "HEDGEROW_ATTEMPT": contract.attempt_id,
            "HEDGEROW_GENERATION": str(contract.ownership_generation),
            "HEDGEROW_CONTRACT": str(shared.path / CONTRACT_FILE),
            "HEDGEROW_PROMPT_FILE": str(shared.path / "prompt.md"),
            "HEDGEROW_BRIEF": str(shared.path / "brief.md"),
            "HEDGEROW_INPUTS": str(shared.path / "inputs"),
            "HEDGEROW_PREVIOUS": checkout.PREVIOUS_REF if previous else "",
            "HEDGEROW_SIDECAR": self._address,
            "HEDGEROW_WORKSPACE": str(self._settings.workspace),
        }

    def _watch(self) -> None:
        every = max(self._options.snapshot_interval.total_seconds(), 1)
        due = time.monotonic() + every
        while not self._closed.wait(min(self.lease.interval, every)):
            self._mcp.stop()
            try:
                self.lease.flag(self.attempt.strays())
            except (WorkspaceError, OSError) as error:
                log.warning("cannot look for strays: %s", error)
            if time.monotonic() >= due:
                self.save(patience=0)
                due = time.monotonic() + every
