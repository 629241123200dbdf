"""What enforcement would have changed, for a team that is still rolling Hedgerow out."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from aiohttp import web

from hedgerow.gate.gate import Gate
from hedgerow.gateway.viewers import aside, engine_of
from hedgerow.git.objects import Objects
from hedgerow.ledger.ledger import Ledger
from hedgerow.ledger.records import Candidate
from hedgerow.queue.comparison import Comparison, Entrant, compare

routes = web.RouteTableDef()

_EXAMPLES = 20


def by_rule(candidates: Iterable[Candidate]) -> list[dict[str, Any]]:
    found = defaultdict(list)
    for candidate in sorted(candidates, key=lambda candidate: -candidate.submitted_at):
        for waiver in (candidate.receipt or candidate).waived:
            found[waiver.rule].append({"task": candidate.task, "candidate": candidate.name} | waiver.plain())
    return [
        {
            "rule": rule,
            "candidates": len({each["candidate"] for each in all_}),
            "paths": len(all_),
            "examples": all_[:_EXAMPLES],
        }
        for rule, all_ in sorted(found.items(), key=lambda item: -len(item[1]))
    ]


def entrants(ledger: Ledger, candidates: Iterable[Candidate]) -> list[Entrant]:
    found = []
    for candidate in candidates:
        signed = (claim.signed for claim in ledger.history(candidate.task))
        contract = next((c for c in signed if c and c.digest == candidate.contract_digest), None)
        if all(map(ledger.objects.has_commit, (candidate.base, candidate.head))):
            found.append(Entrant(candidate, contract))
    return found


@routes.get("/{namespace}/{repository}/report")
async def report(request: web.Request) -> web.Response:
    engine = engine_of(request)
    ledger = engine.ledger
    candidates = await engine.read(lambda: list(ledger.candidates.values()))
    # Earlier policies' findings would hide whether today's has any false alarm left.
    since = 0 if "all" in request.query else ledger.terms.generation
    candidates = [candidate for candidate in candidates if candidate.policy_generation >= since]
    policy, shadow = ledger.terms.policy, None
    if policy.mode == "Shadow":
        known = await engine.read(lambda: entrants(ledger, candidates))

        def compared(objects: Objects) -> Comparison:
            with contextlib.closing(Gate(objects)) as gate:
                return compare(objects, gate, policy, known, ledger.target)

        shadow = (await aside(engine, compared)).model_dump(mode="json")
    summary = {"mode": policy.mode, "enforce": policy.enforce, "candidates": len(candidates)}
    return web.json_response(summary | {"waived": by_rule(candidates), "shadow": shadow})
