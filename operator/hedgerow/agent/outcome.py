"""What an attempt came to, given how its runner ended."""

from collections.abc import Sequence
from dataclasses import dataclass

from hedgerow.agent.worktree import FILE_LIMIT, Snapshot
from hedgerow.contract.options import Unavailable
from hedgerow.contract.workspace import Outcome


@dataclass(frozen=True)
class Exit:
    code: int | None
    """None if the runner vanished without one."""
    output: str = ""
    """The end of what it printed."""


def obstacle(work: Snapshot) -> str:
    """Why it cannot be submitted, if it cannot."""
    if work.unfinished:
        return (
            "A merge, rebase or cherry-pick is unfinished. Each resolved conflict needs `git add`, "
            "and `git status` says what else is left."
        )
    if work.left_out:
        return (
            f"Nested repositories, unreadable files and files over {FILE_LIMIT >> 20} MiB must be "
            f"committed, ignored or removed: {', '.join(work.left_out[:5])}."
        )
    return ""


def conclude(
    ended: Exit, work: Snapshot, said: Outcome | None, denied: Sequence[str], unavailable: Unavailable
) -> tuple[Outcome, str]:
    """`said` is the agent's own word; `denied` are the refused writes that it still may not make."""
    if said in (Outcome.BLOCKED, Outcome.NO_CHANGE):
        return said, ""
    if ended.code is None:
        return Outcome.FAILED, "It was killed, perhaps for lack of memory."
    if ended.code != 0:
        last_lines = "\n".join(ended.output.strip().splitlines()[-3:])
        if ended.code in unavailable.exit_codes or any(text in last_lines for text in unavailable.messages):
            return Outcome.UNAVAILABLE, f"It exited {ended.code}."
        return Outcome.FAILED, f"It exited {ended.code}."
    if why := obstacle(work):
        return Outcome.FAILED, why
    if denied and said is None:
        return Outcome.BLOCKED, f"It exited after it was denied a write to {', '.join(denied[:5])}."
    if not work.changed:
        return Outcome.NO_CHANGE, ""
    return Outcome.DONE, ""
