"""The `hedgerow` command. Each verb is a module with `configure(parser)` and `run(args) -> int`."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

from hedgerow.cli.files import UnusableInput

VERBS = {
    "check": "judge a commit against a contract, as the gate does",
    "plan": "show which tasks can run at once, and why the others cannot",
    "hook": "allow or deny one tool call of a coding agent",
    "mcp": "serve a workspace's contract to an agent over MCP",
    "run": "keep a workspace: clone, renew the lease and submit",
    "operator": "run the operator",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="hedgerow", description="Lets many coding agents change one git repository at once."
    )
    verbs = parser.add_subparsers(metavar="VERB", required=True)
    for name, summary in VERBS.items():
        verb = verbs.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        # Importing every verb would cost a hook the better part of a second.
        if words[:1] == [name]:
            module = importlib.import_module(f"hedgerow.cli.{name}")
            module.configure(verb)
    args = parser.parse_args(words)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status: int = module.run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has gone, as after `| head`. Python would fail again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except UnusableInput as error:
        print(f"hedgerow {words[0]}: {' '.join(str(error).splitlines())}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return status
