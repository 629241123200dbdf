"""Drops what is older than the repository's retention. Receipts are kept for ever."""

from hedgerow.coordinator.coordinator import Coordinator
from hedgerow.ledger.ledger import Transition
from hedgerow.ledger.records import Record, State

# A tree is rarely tested again after a day, and a check's environment does not stay the same for ever.
_RESULT_SECONDS = 86400


def expire(coordinator: Coordinator, now: float) -> None:
    ledger = coordinator.ledger
    before = now - coordinator.spec.retention.total_seconds()
    claims = list(ledger.claims.values())
    coordinator.leases.keep({attempt for c in claims for attempt in (c.attempt, *c.workspaces)})
    # All of an unfinished or recently finished task stays, however old its first attempts are.
    kept = {
        c.uid for c in claims if c.signed or c.workspaces or c.at >= before or c.task in coordinator.waits
    }
    # A task that has not landed may join the line again, and then looks for its dependencies.
    wanted = set(coordinator.tasks)
    for task in coordinator.tasks.values():
        if not (task.spec.cancel or ((own := coordinator.claim_of(task)) and own.state == State.LANDED)):
            wanted.update(task.spec.needs)
    drop: list[Record] = [c for c in claims if c.uid not in kept and c.task not in wanted]
    drop += [c for c in ledger.candidates.values() if c.uid not in kept and c.at < before]
    stored = {
        a.digest for c in claims if c.uid in kept or c.task in wanted for a in (*c.artifacts, *c.inputs)
    }
    for manifest in ledger.manifests():
        if manifest.uid not in kept and (manifest.ended_at or now) < before:
            drop.append(manifest)
        else:
            stored |= {a.digest for a in (*manifest.artifacts, manifest.transcript) if a}
    in_use_since = min((candidate.submitted_at for candidate in ledger.queued.values()), default=now)
    for result in ledger.results.values():
        if result.at < min(in_use_since, max(before, now - _RESULT_SECONDS)):
            drop.append(result)
        else:
            stored.add(result.log)
    # First, because on a full volume nothing can be committed until room is made.
    ledger.artifacts.sweep(stored, before)
    if drop:
        ledger.commit(Transition("expire", drop=drop), now)
