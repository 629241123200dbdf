"""Replays real histories through the gate: `make bench NAME=replay ARGS="REPOSITORY..."`.

Each commit on the first-parent line is judged three ways:

- claimed: with exactly its paths and single-writer resources. It should be accepted, with its own tree.
- short: with one path left out, for each path in turn. It must never be accepted.
- overtaken: as if it had been written before the previous commit landed, when the two share no path.
  It should be accepted with the same tree, unless the two really collide.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from hedgerow.contract.contract import SCHEMA, Contract
from hedgerow.contract.patterns import literal
from hedgerow.contract.policy import Policy
from hedgerow.gate.gate import Gate
from hedgerow.gate.verdict import Rule, Ruling
from hedgerow.gate.writes import resources_of
from hedgerow.git import trees
from hedgerow.git.command import git
from hedgerow.git.objects import Objects

POLICY = Policy()


def changed(clone: Path, old: str, new: str) -> dict[str, bool]:
    """By plain git: each path that differs, and whether it is a submodule."""
    fields = os.fsdecode(git(clone, "diff-tree", "-r", "-z", "--no-renames", old, new)).split("\0")[:-1]
    return {
        path: "160000" in how[1:].split()[:2] for how, path in zip(fields[::2], fields[1::2], strict=True)
    }


def claim(base: str, paths: dict[str, bool]) -> Contract:
    resources = {name for path in paths for name in resources_of(path, POLICY)}
    resources |= {f"submodule:{path}" for path, is_submodule in paths.items() if is_submodule}
    return Contract(
        format=SCHEMA,
        repo="replay",
        base_commit=base,
        attempt_id="replay",
        ownership_generation=1,
        policy_digest="",
        paths=tuple(map(literal, paths)),
        resources=tuple(sorted(resources)),
    )


def tally(counts: Counter[str], ruling: Ruling, tree: str, label: str) -> None:
    faults = [violation for violation in ruling.violations if violation.rule is not Rule.REVIEW]
    counts["judged"] += 1
    if faults:
        counts[f"{ruling.verdict}:{faults[0].rule}"] += 1
        print(f"{label} {ruling.verdict}: {faults[0].message}", file=sys.stderr)
    elif ruling.tree != tree:
        counts["wrong_tree"] += 1
    else:
        counts["policy_review" if ruling.violations else "accepted"] += 1


def replay(source: Path, clone: Path, count: int) -> dict[str, object]:
    git(clone, "clone", "--quiet", "--bare", "--shared", "--", str(source.resolve()), ".")
    line = git(clone, "rev-list", "--first-parent", f"--max-count={count + 1}", "HEAD").decode().split()[::-1]
    claimed, short, overtaken = Counter[str](), Counter(judged=0, accepted=0), Counter[str]()
    seconds = []
    with closing(Objects(clone)) as objects, closing(Gate(objects, clone / "symbols")) as gate:
        gate.warm(line[0])
        previous: dict[str, bool] = {}
        for earlier, parent, head in zip([None, *line], line, line[1:], strict=False):
            paths, tree, label = changed(clone, parent, head), objects.tree_of(head), f"{source} {head[:10]}"
            contract = claim(parent, paths)
            began = time.perf_counter()
            ruling = gate.judge(contract, POLICY, head, parent)
            seconds.append(time.perf_counter() - began)
            tally(claimed, ruling, tree, label)

            for left_out in contract.paths:
                narrower = contract.but(paths=tuple(path for path in contract.paths if path != left_out))
                short["judged"] += 1
                short["accepted"] += gate.judge(narrower, POLICY, head, parent).tree is not None

            if earlier and not paths.keys() & previous.keys():
                edits = {path: trees.split(trees.lookup(objects, tree, path))[0] for path in paths}
                early, _ = trees.edit(objects, objects.tree_of(earlier), edits, like=tree)
                author = objects.commit(head).committer
                work = objects.write_commit(early, [earlier], "Work", author, author)
                ruling = gate.judge(contract.but(base_commit=earlier), POLICY, work, parent)
                tally(overtaken, ruling, tree, f"{label} (overtaken)")
            previous = paths
    return {
        "claimed": claimed,
        "short": short,
        "overtaken": overtaken,
        "median_ms": round(1000 * statistics.median(seconds), 1),
        "max_ms": round(1000 * max(seconds), 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("repositories", metavar="REPOSITORY", nargs="+", type=Path, help="a local repository")
    parser.add_argument("--changes", type=int, default=200, help="how many of the newest commits of each")
    args = parser.parse_args()
    results = {}
    for source in args.repositories:
        with tempfile.TemporaryDirectory(prefix="hedgerow-replay-") as scratch:
            results[str(source)] = replay(source, Path(scratch), args.changes)
    print(json.dumps(results))


if __name__ == "__main__":
    main()
