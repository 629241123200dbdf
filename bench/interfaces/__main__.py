"""Times each interface beside its floor, and prints the table."""

import argparse
import importlib
import json
import os
import pkgutil
import re
import tempfile
from contextlib import closing
from pathlib import Path

from bench.interfaces.inputs import Inputs
from bench.interfaces.timing import measure

_LINE = "{interface:<28} {input:<20} {ms:>10} {floor_ms:>10} {ratio:>6} {with_parsers:>13}  {floor}"


def main() -> None:
    parts = [part.name for part in pkgutil.iter_modules([str(Path(__file__).parent)]) if part.name[0] != "_"]
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("rows", nargs="?", default="", help="a regular expression, sought in `PART: INTERFACE: INPUT`")
    add("--part", action="append", choices=parts, help="load only this module")
    add("--inputs", type=Path, metavar="DIR", help="keep the built inputs here between runs")
    add(
        "--real",
        action="append",
        type=Path,
        default=[],
        metavar="DIR",
        help="also check this clone's history",
    )
    add("--seconds", type=float, default=1, help="time each row for at least this long")
    args = parser.parse_args()
    if args.inputs:
        args.inputs.mkdir(parents=True, exist_ok=True)
    # An installed program has its bytecode, and so have its libraries.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    results = []
    titles = {"interface": "Interface", "input": "Input", "floor_ms": "Floor ms", "floor": "Floor"}
    print(_LINE.format(**titles, ms="ms", ratio="Ratio", with_parsers="With parsers"))
    with tempfile.TemporaryDirectory(prefix="hedgerow-interfaces-", dir=args.inputs) as folder:
        for part in args.part or parts:
            module = importlib.import_module(f"{__package__}.{part}")
            if not hasattr(module, "rows"):
                continue
            scratch = Path(folder, part).resolve()
            scratch.mkdir()
            inputs = Inputs((args.inputs or Path(folder)).resolve(), scratch, args.real)
            with closing(module.rows(inputs)) as rows:
                for row in rows:
                    if re.search(args.rows, f"{part}: {row.interface}: {row.input}"):
                        results.append(measure(row, args.seconds))
                        print(_LINE.format(**results[-1]), flush=True)
    if not results:
        parser.error(f"no row matches {args.rows!r}")
    worst = {
        "worst_ratio": max(result["ratio"] for result in results),
        "worst_with_parsers": max(result["with_parsers"] for result in results),
    }
    print(json.dumps(worst | {"rows": results}))


if __name__ == "__main__":
    main()
