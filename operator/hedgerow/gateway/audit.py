"""Verifies the target's history against the receipts. It recomputes what it can from the commits."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from hedgerow.contract.model import Model
from hedgerow.contract.scope import Access
from hedgerow.gate.verdict import printable
from hedgerow.gateway import changes
from hedgerow.git.command import git
from hedgerow.git.objects import Objects
from hedgerow.ledger.ledger import ROOT
from hedgerow.ledger.records import Halt, Receipt
from hedgerow.queue import trailers

MAX_LISTED = 1000
_PATHS_NAMED = 5


class Finding(Model):
    rule: str
    commit: str
    task: str = ""
    message: str


class Commit(Model):
    commit: str
    author: str
    subject: str


class Report(Model):
    target: str
    verified: int
    """Hedgerow's commits that have a whole receipt, and no finding."""
    findings: tuple[Finding, ...]
    rebuilt: tuple[str, ...]
    """Commits whose receipt was rebuilt from their trailers, and so proves nothing."""
    people: tuple[Commit, ...]
    """The newest of the other commits since Hedgerow's first."""
    people_count: int


class _Step(NamedTuple):
    commit: str
    tree: str
    author: str
    subject: str


def audit(objects: Objects, repository: str, branch: str, halt: Halt | None, since: str = "") -> Report:
    """With `since`, only what came after that commit. Raises `ValueError` if it is not on the target."""
    git_dir = objects.git_dir
    target, receipts = _read(git_dir, branch)
    after = changes.on_target(objects, since, target) if since else None
    everything = list(trailers.landings(git_dir, repository, target, None))[::-1]
    line = _line(git_dir, target, after, everything[0].commit if everything else None)
    in_range = {step.commit for step in line}
    claimed = [said for said in everything if said.commit in in_range]
    ours = {said.commit for said in claimed}
    filed = {
        said.commit: receipt
        for said in claimed
        if (receipt := receipts.get(said.contract_digest)) and receipt.commit == said.commit
    }
    findings = [
        *([Finding(rule="Halted", commit=target, message=halt.message)] if halt else []),
        *(
            Finding(rule="NoReceipt", commit=said.commit, task=said.task, message="no receipt names it")
            for said in claimed
            if said.commit not in filed
        ),
        *(finding for receipt in filed.values() for finding in _outside_contract(objects, receipt)),
        *_untested(line, filed),
        *(finding for finding in _landed_twice(everything) if finding.commit in in_range),
        *_missing(receipts, {said.commit for said in everything}, objects.time_of(after) if after else None),
    ]
    rebuilt = [commit for commit, receipt in filed.items() if receipt.contract is None]
    people = [step for step in reversed(line) if step.commit not in ours]
    return Report(
        target=target,
        verified=len(filed.keys() - {*rebuilt, *(finding.commit for finding in findings)}),
        findings=tuple(findings),
        rebuilt=tuple(rebuilt),
        people=tuple(
            Commit(commit=s.commit, author=s.author, subject=s.subject) for s in people[:MAX_LISTED]
        ),
        people_count=len(people),
    )


def _read(git_dir: Path, branch: str) -> tuple[str, dict[str, Receipt]]:
    """In one listing, because a landing moves the target and files its receipts at once."""
    shape = "--format=%(refname) %(objectname) %(contents)%00"
    listing = git(git_dir, "for-each-ref", shape, f"refs/heads/{branch}", f"{ROOT}receipts/")
    target, receipts = "", {}
    for entry in listing.split(b"\0\n")[:-1]:
        ref, commit, contents = entry.split(b" ", 2)
        if ref.startswith(ROOT.encode()):
            receipt = Receipt.model_validate_json(contents)
            receipts[receipt.contract_digest] = receipt
        else:
            target = commit.decode()
    return target, receipts


def _line(git_dir: Path, target: str, after: str | None, first: str | None) -> list[_Step]:
    """The first-parent line, oldest first: after one commit, or else from Hedgerow's first."""
    if not (after or first):
        return []
    shape = ("-z", "--first-parent", "--reverse", "--format=%H%n%T%n%<(200,trunc)%an%n%<(200,trunc)%s")
    log = git(git_dir, "log", *shape, target, "--not", after or f"{first}^@").decode(errors="replace")
    return [_Step(*map(str.strip, entry.split("\n", 3))) for entry in log.split("\0") if entry]


def _outside_contract(objects: Objects, receipt: Receipt) -> Iterator[Finding]:
    if (contract := receipt.contract) is None:
        return
    where = {"commit": receipt.commit, "task": receipt.task}
    if contract.digest != receipt.contract_digest:
        yield Finding(rule="ContractAltered", **where, message="its receipt holds another contract")
    outside = [
        printable(change.path)
        for change in changes.changed(objects, receipt.commit)
        if contract.scope.access(change.path) not in (Access.ALLOWED, Access.APPEND_ONLY)
    ]
    if outside:
        more = f" and {len(outside) - _PATHS_NAMED} more" if len(outside) > _PATHS_NAMED else ""
        message = f"it changes {', '.join(outside[:_PATHS_NAMED])}{more}, outside its contract"
        yield Finding(rule="OutsideContract", **where, message=message)


def _untested(line: Sequence[_Step], filed: Mapping[str, Receipt]) -> Iterator[Finding]:
    """A batch is a run of commits that passed the fence together. Only its last tree was tested."""

    def batch_of(step: _Step) -> tuple[str, float] | None:
        receipt = filed.get(step.commit)
        return (receipt.tested_tree, receipt.at) if receipt and receipt.contract else None

    for batch, members in groupby(line, batch_of):
        steps = list(members)
        if batch and steps[-1].tree != batch[0]:
            message = (
                f"its checks passed on the tree {batch[0][:12]}; its batch ends in {steps[-1].tree[:12]}"
            )
            for step in steps:
                task = filed[step.commit].task
                yield Finding(rule="Untested", commit=step.commit, task=task, message=message)


def _landed_twice(claimed: Sequence[Receipt]) -> Iterator[Finding]:
    first: dict[str, str] = {}
    for said in claimed:
        for what, key in (("contract", said.contract_digest), ("task", said.uid)):
            if (earlier := first.setdefault(key, said.commit)) != said.commit:
                message = f"its {what} had already landed as {earlier[:12]}"
                yield Finding(rule="LandedTwice", commit=said.commit, task=said.task, message=message)
                break


def _missing(receipts: Mapping[str, Receipt], landed: set[str], after: int | None) -> Iterator[Finding]:
    for receipt in receipts.values():
        if receipt.commit not in landed and (after is None or receipt.at > after):
            message = "it has a receipt, and is not on the target"
            yield Finding(rule="CommitMissing", commit=receipt.commit, task=receipt.task, message=message)
