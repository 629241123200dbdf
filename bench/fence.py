"""Times one candidate through the whole gate, its staging commit and the ledger's synced fence.

The gate has never seen the head. All heads share one base, so each is further behind than the last.
Beside each, plain git does the same diff, merge, commit and update in a copy of the ledger, and must reach
the same tree. The two sizes of repository take turns, so that a busy machine slows all figures alike.
"""

import argparse
import json
import resource
import shutil
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

from bench.synthetic import Monorepo
from hedgerow.api.candidate import CandidatePhase
from hedgerow.api.ownership import OwnershipSpec
from hedgerow.api.repository import RepositorySpec, RepositoryStatus, Upstream
from hedgerow.coordinator import review
from hedgerow.coordinator.coordinator import Coordinator
from hedgerow.coordinator.tasks import Task
from hedgerow.gate.gate import Gate
from hedgerow.gate.verdict import Verdict
from hedgerow.git.command import git
from hedgerow.ledger.ledger import Ledger, Transition
from hedgerow.ledger.records import Candidate, Receipt, State
from hedgerow.ledger.refs import Refs
from hedgerow.queue.delivery import Delivery
from hedgerow.queue.staging import Staging

NAME = "bench/fence"
IDENTITY = ["-c", "user.name=agent", "-c", "user.email=agent@example.com"]


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class Site:
    """One repository, with its ledger, its live claims and a pushed head for each candidate."""

    def __init__(self, root: Path, files: int, claims: int, candidates: int) -> None:
        say(f"Writing {files:,} files")
        directory, self.copy = root / f"{files}.git", root / f"{files}-copy.git"
        monorepo = Monorepo(files, candidates)
        Refs(directory).close()
        self.base = self.script_tip = monorepo.write_base(directory)
        self.heads = monorepo.write_heads(directory, self.base)
        self.ledger = Ledger(directory, "main")
        self.gate = Gate(self.ledger.objects, directory / "symbols")
        self.staging: Staging
        self.seconds: dict[str, list[float]] = {"whole": [], "staging": [], "script": []}

        say(f"Granting {claims + candidates:,} claims")
        spec = RepositorySpec(upstream=Upstream(url="https://git.invalid/bench.git"))
        coordinator = Coordinator(NAME, self.ledger, spec, time.time())
        self.delivery = Delivery(coordinator)
        self.delivery.recover(NAME, self.base, RepositoryStatus(), time.time())
        wanted = [[file.path for file in change] for change in monorepo.changes]
        wanted += [[f"{file.module}.*"] for file in monorepo.untouched[:claims]]
        for number, paths in enumerate(wanted):
            task = OwnershipSpec(repository="fence", paths=tuple(paths))
            coordinator.want(Task(f"task-{number}", str(number), task, time.time()))
        while coordinator.grant(time.time()):
            pass
        assert len(self.ledger.live()) == claims + candidates
        self.staging = Staging(NAME, self.ledger, self.gate)
        shutil.copytree(directory, self.copy)

    def close(self) -> None:
        self.gate.close()
        self.ledger.close()

    def index(self) -> dict[str, float]:
        """Builds the cold index on a thread, as the operator does, and sees how long another is held up."""
        say("Building the cold index")
        before, began, stall = _resident_mb(), time.perf_counter(), 0.0
        peak = before
        with ThreadPoolExecutor(1) as thread:
            warming = thread.submit(self.gate.warm, self.base)
            while not warming.done():
                asleep = time.perf_counter()
                time.sleep(0.01)
                stall = max(stall, time.perf_counter() - asleep - 0.01)
                peak = max(peak, _resident_mb())
            warming.result()
        return {
            "seconds": round(time.perf_counter() - began, 1),
            "peak_added_mb": round(peak - before),
            "longest_stall_of_another_thread_ms": round(1000 * stall, 1),
        }

    def land(self, number: int) -> None:
        ledger, head = self.ledger, self.heads[number]
        candidate = self._submit(f"task-{number}", head)
        contract = ledger.claims[candidate.task].contract

        began = time.perf_counter()
        step = self.staging.step(candidate, ledger.queue)
        staged = time.perf_counter()
        assert step.ruling.verdict is Verdict.ACCEPT, step.ruling.violations
        assert step.commit
        assert step.shared, "the gate found no changed symbol with users outside the contract"
        assert not review.contested(ledger, candidate.task, step.shared)
        receipt = Receipt(
            task=candidate.task,
            uid=candidate.uid,
            contract_digest=contract.digest,
            commit=step.commit,
            contract=contract,
            candidate=candidate.name,
            head=head,
        )
        ledger.fence([receipt], time.time())
        fenced = time.perf_counter()
        tree = self._script(head)
        ended = time.perf_counter()

        self.delivery.observe(step.commit, time.time())
        assert (ledger.target, step.ruling.tree) == (step.commit, tree)
        self.seconds["whole"].append(fenced - began)
        self.seconds["staging"].append(staged - began)
        self.seconds["script"].append(ended - fenced)

    def _submit(self, task: str, head: str) -> Candidate:
        """A real submission would judge the head, and leave the timed pass less to do."""
        claim, now = self.ledger.claims[task], time.time()
        candidate = Candidate(
            name=f"{claim.attempt}-{head[:8]}",
            task=task,
            uid=claim.uid,
            attempt=claim.attempt,
            base=self.base,
            head=head,
            generation=claim.generation,
            contract_digest=claim.contract.digest,
            phase=CandidatePhase.QUEUED,
            submitted_at=now,
            at=now,
        )
        submitted = claim.but(state=State.SUBMITTED, candidate=candidate.name)
        self.ledger.commit(Transition("submit", [submitted, candidate]), now)
        return candidate

    def _script(self, head: str) -> str:
        def run(*args: str) -> str:
            return git(self.copy, *args).decode().strip()

        old = self.script_tip
        run("diff-tree", "-r", "--no-renames", self.base, head)
        tree = run("merge-tree", "--write-tree", "-Xno-renames", f"--merge-base={self.base}", old, head)
        self.script_tip = run(*IDENTITY, "commit-tree", "-p", old, "-m", "Change", tree)
        run("update-ref", "refs/heads/main", self.script_tip, old)
        return tree

    def median_ms(self, series: str) -> float:
        return 1000 * statistics.median(self.seconds[series])

    def p95_ms(self, series: str) -> float:
        return 1000 * statistics.quantiles(self.seconds[series], n=20)[-1]


def _resident_mb() -> float:
    """Of this process and its children, where /proc tells; elsewhere, this process's peak."""
    if not Path("/proc/self/task").exists():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    pages, processes = 0, ["self"]
    while processes:
        process = Path("/proc", processes.pop())
        try:
            pages += int((process / "statm").read_text().split()[1])
            processes += [pid for file in process.glob("task/*/children") for pid in file.read_text().split()]
        except OSError:
            continue  # It ended meanwhile.
    return pages * resource.getpagesize() / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--claims", type=int, default=5000, help="claims that stay live throughout")
    parser.add_argument("--candidates", type=int, default=200)
    args = parser.parse_args()
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hedgerow-fence-")))
        large, small = (
            stack.enter_context(closing(Site(root, files, args.claims, args.candidates)))
            for files in (args.files, args.files // 10)
        )
        cold = large.index()
        small.index()
        say(f"Landing {args.candidates} candidates in each")
        for number in range(args.candidates):
            large.land(number)
            small.land(number)
        figures = {
            "median_ms": large.median_ms("whole"),
            "p95_ms": large.p95_ms("whole"),
            "gate_and_commit_median_ms": large.median_ms("staging"),
            "git_script_median_ms": large.median_ms("script"),
            "git_script_p95_ms": large.p95_ms("script"),
            "ratio_to_git_script": large.median_ms("whole") / large.median_ms("script"),
            "growth_10x": large.median_ms("whole") / small.median_ms("whole"),
        }
    print(json.dumps({**vars(args), **{k: round(v, 2) for k, v in figures.items()}, "cold_index": cold}))


if __name__ == "__main__":
    main()
