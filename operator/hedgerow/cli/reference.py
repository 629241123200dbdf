"""Writes the reference in `docs/cli.md` from the verbs' parsers: `python -m hedgerow.cli.reference`."""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path

from hedgerow.cli import kube
from hedgerow.cli.main import VERBS, parser_of

PAGE = Path("docs/cli.md")
_MARK = "<!-- The rest is written by `python -m hedgerow.cli.reference`. -->"


def _spelling(action: argparse.Action) -> str:
    value = "|".join(action.choices) if action.choices else str(action.metavar or action.dest.upper())
    if action.option_strings:
        return ", ".join(action.option_strings) + ("" if action.nargs == 0 else f" {value}")
    return {"?": f"[{value}]", "*": f"[{value} ...]", "+": f"{value} ..."}.get(str(action.nargs), value)


def _table(actions: Iterable[argparse.Action]) -> Iterator[str]:
    rows = [(f"`{_spelling(action)}`", (action.help or "") % vars(action)) for action in actions]
    if rows:
        yield "\n".join(
            "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |"
            for row in [("Argument", "Meaning"), ("---", "---"), *rows]
        )


def _sections() -> Iterator[str]:
    common = argparse.ArgumentParser(add_help=False)
    kube.flags(common)
    shared = {action.dest for action in common._actions}
    yield "## Flags of every verb that uses the cluster"
    yield from _table(common._actions)
    yield "## Verbs"
    yield "| Verb | Does |\n|---|---|\n" + "\n".join(
        f"| [`{v}`](#{v}) | {does} |" for v, does in VERBS.items()
    )
    for verb in VERBS:
        parser = parser_of(verb)
        hidden = {"help", *(shared if parser.get_default("--context") is not None else ())}
        own = [action for action in parser._actions if action.dest not in hidden]
        needed = (_spelling(a).split(", ")[-1] for a in own if a.required or not a.option_strings)
        yield f"### {verb}"
        yield f"`{parser.usage or ' '.join([parser.prog, *needed])}`"
        yield f"{parser.description} {parser.epilog or ''}".strip()
        yield from _table(own)


def page(old: str) -> str:
    return "\n\n".join([old.partition(_MARK)[0] + _MARK, *_sections()]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(PAGE.read_text()))
