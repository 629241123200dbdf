"""Renders the API reference from the models."""

import json
from collections.abc import Iterator

from hedgerow.api.kinds import KINDS, Kind
from hedgerow.api.status import GROUP, VERSION
from hedgerow.api.structural import Schema, map_values, resolve
from hedgerow.contract import durations

_INTRODUCTION = f"""\
# API reference

<!-- Written by `python -m hedgerow.api.crd` from the models. Do not edit. -->

All three kinds are namespaced and belong to `{GROUP}/{VERSION}`. `kubectl get hedgerow` lists them together.

[The contract](contract.md) explains patterns and resource names. A duration needs a unit, as in `90s`, `30m`,
`1h30m`, `30 min`, `1.5h`, `2d` or `PT30M`, and lies between `1ms` and `{durations.spell(durations.LONGEST)}`.
"""


def reference() -> str:
    lines = [_INTRODUCTION]
    shared: Schema = {}
    for kind in KINDS:
        lines += _kind(kind, shared)
    lines += ["## Types", ""]
    for name, schema in sorted(shared.items()):
        if "properties" in schema:
            lines += [f"### {name}", "", _prose(schema), ""] if _prose(schema) else [f"### {name}", ""]
            lines += _table(schema, shared)
    return "\n".join(lines)


def _kind(kind: Kind, shared: Schema) -> Iterator[str]:
    spec, status = kind.spec.model_json_schema(), kind.status.model_json_schema()
    shared |= spec.get("$defs", {}) | status.get("$defs", {})
    short = ", ".join(f"`{name}`" for name in kind.short_names)
    yield from (f"## {kind.name}", "", f"{_prose(spec)} For short: {short}.", "")
    yield from (f"### {kind.name} spec", "")
    yield from _table(spec, shared, kind.immutable)
    yield from (f"### {kind.name} status", "")
    yield from _table(status, shared)


def _table(schema: Schema, definitions: Schema, immutable: tuple[str, ...] = ()) -> Iterator[str]:
    yield from ("| Field | Type | Default | Meaning |", "|---|---|---|---|")
    for name, source in schema["properties"].items():
        field = resolve(source, definitions)
        default = field.get("default")
        if name in schema.get("required", ()):
            shown = "required"
        elif isinstance(default, str | int | float) and default != "":
            shown = f"`{default if isinstance(default, str) else json.dumps(default)}`"
        else:
            shown = ""
        meaning = _prose(field)
        if name in immutable:
            meaning = meaning.removesuffix(" Immutable.") + " Immutable."
        yield f"| `{name}` | {_type(field, definitions)} | {shown} | {meaning} |"
    yield ""


def _prose(schema: Schema) -> str:
    return " ".join(schema.get("description", "").split()).replace("|", r"\|")


def _type(source: Schema, definitions: Schema) -> str:
    field = resolve(source, definitions)
    if "enum" in field:
        return ", ".join(f"`{value}`" for value in field["enum"])
    if "properties" in field:
        return f"[{field['title']}](#{field['title'].lower()})"
    if "items" in field:
        limit = f"up to {field['maxItems']:,} × " if "maxItems" in field else "list of "  # noqa: RUF001
        return limit + _type(field["items"], definitions)
    if values := map_values(field):
        return f"map of {_type(values, definitions)}"
    if field.get("pattern") == durations.SYNTAX:
        return "duration"
    if "minimum" in field and "maximum" in field:
        return f"{field['type']}, {field['minimum']:,} to {field['maximum']:,}"
    return f"string ≤ {field['maxLength']:,}" if "maxLength" in field else str(field["type"])
