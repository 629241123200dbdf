"""What a pull request says. No I/O."""

import json
import re

from hedgerow.ledger.records import Candidate, Claim, Pull

# Five of these stay under GitHub's 65,536 characters, with their fences.
_MAX_BLOCK = 8000
_MAX_TITLE = 200


def title(message: str) -> str:
    # Gitea takes a title that begins like this for a draft, which cannot be merged.
    subject = re.sub(r"^(\s*(wip:|\[wip\]))+", "", message.partition("\n")[0], flags=re.IGNORECASE)
    # The space keeps it from mentioning anyone.
    return re.sub(r"(?<!\w)@(?=\w)", "@ ", subject).strip()[:_MAX_TITLE] or "Change"


def _block(text: str) -> str:
    """In a code block nothing mentions a person, closes an issue or loads an image."""
    text = re.sub("`{10,}", "`" * 9, text.strip().replace("\0", ""))
    text = text if len(text) <= _MAX_BLOCK else text[:_MAX_BLOCK] + "\n…"
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}\n{text}\n{fence}"


def body(repository: str, prompt: str, claim: Claim, candidate: Candidate, pull: Pull) -> str:
    parts = []
    if pull.closing:
        parts += ["**Closed by Hedgerow. Do not reopen or merge it.**", _block(pull.closing.message)]
    parts.append(
        f"Task `{claim.task}` of `{repository}`, attempt {claim.attempts}, generation {claim.generation}."
    )
    if prompt.strip():
        parts += ["### Task", _block(prompt)]
    if claim.previous:
        parts += ["### Why the attempt before it ended", _block(claim.previous.cause)]
    findings = [
        *(candidate.violations or [f"Nothing to review: all {candidate.changed} changed paths are allowed."]),
        *(f"Approved by {approval.by}." for approval in candidate.approvals),
        *(f"Passed: {check.name}" for check in pull.receipt.checks),
    ]
    contract = json.dumps(claim.contract.plain(), indent=1, ensure_ascii=False)
    parts += ["### The gate's findings", _block("\n".join(findings))]
    parts += ["### Contract", f"`{claim.contract.digest}`", _block(contract)]
    return "\n\n".join(parts)
