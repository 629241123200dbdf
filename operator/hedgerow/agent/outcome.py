"""What an attempt came to, given how its runner ended."""

from collections.abc import Sequence
from dataclasses import dataclass

from hedgerow.agent.worktree import Snapshot
from hedgerow.contract.options import Unavailable
from hedgerow.contract.workspace import Outcome


@dataclass(frozen=True)
class Exit:
    code: int | None
    """None if the runner vanished without one."""
    output: str = ""
    """The end of what it printed."""


def conclude(
    ended: Exit, work: Snapshot, said: Outcome | None, denied: Sequence[str], unavailable: Unavailable
) -> tuple[Outcome, str]:
    """`said` is the agent's own word; `denied` are the refused writes that it still may not make."""
    if said in (Outcome.BLOCKED, Outcome.NO_CHANGE):
        return said, f"The agent finished as {said}."
    if ended.code is None:
        return Outcome.FAILED, "The runner was killed, perhaps for lack of memory."
    if ended.code != 0:
        last_lines = "\n".join(ended.output.strip().splitlines()[-3:])
        if ended.code in unavailable.exit_codes or any(text in last_lines for text in unavailable.messages):
            return Outcome.UNAVAILABLE, f"The model's API refused the runner, which exited {ended.code}."
        return Outcome.FAILED, f"The runner exited {ended.code}."
    if work.unfinished:
        return Outcome.FAILED, "The runner exited in the middle of a merge or rebase."
    if denied and said is None:
        return Outcome.BLOCKED, f"The runner exited after it was denied a write to {', '.join(denied[:5])}."
    if not work.changed:
        return Outcome.NO_CHANGE, "The runner changed nothing."
    return Outcome.DONE, ""
