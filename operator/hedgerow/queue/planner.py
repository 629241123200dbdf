"""Which sets of candidates to test, which to land and whom to blame."""

from dataclasses import dataclass

from hedgerow.queue.blame import findings
from hedgerow.queue.evidence import weigh
from hedgerow.queue.trials import Members, Snapshot, State, Trial


@dataclass(frozen=True)
class Plan:
    """Stop before starting. After acting on `land` or `blame`, plan again."""

    start: tuple[Members, ...] = ()
    stop: tuple[Trial, ...] = ()
    land: Trial | None = None
    blame: tuple[Trial, ...] = ()
    red: frozenset[str] = frozenset()


def plan(snapshot: Snapshot) -> Plan:
    found = findings(snapshot)
    if found.blame:
        return Plan(blame=found.blame, red=found.red)
    waiting = {entry.id for entry in snapshot.waiting}
    here = {
        t.members: t for t in snapshot.trials if t.head == snapshot.head and waiting.issuperset(t.members)
    }
    passed = [t for t in here.values() if t.members and t.state is State.PASSED]
    if passed:
        return Plan(land=max(passed, key=lambda t: len(t.members)), red=found.red)
    running = [t for t in snapshot.trials if t.state is State.RUNNING]
    stop = tuple(t for t in running if here.get(t.members) is not t)
    wanted = list(found.needed)
    suspected = {member for group in weigh(snapshot).groups if len(group) == 1 for member in group}
    line: Members = ()
    for entry in snapshot.waiting[: snapshot.slots + len(here)]:
        if entry.alone or entry.id in suspected or found.red:
            members: Members = (entry.id,)
        else:
            members = line = (*line, entry.id)
        if members not in here:
            wanted.append(members)
    free = max(0, snapshot.slots - len(running) + len(stop))
    return Plan(start=tuple(wanted[:free]), stop=stop, red=found.red)
