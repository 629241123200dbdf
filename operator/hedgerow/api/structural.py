"""Turns a model's JSON Schema into the structural schema that Kubernetes takes."""

from typing import Any

from hedgerow.contract import durations
from hedgerow.contract.model import Model

Schema = dict[str, Any]

# In a list of these models, no two entries may have the same value in these fields. A list of type `map`
# would say so too, but compares equal in any order, and the first port and database are special.
UNIQUE = {"Check": ("name",), "Database": ("name",), "Output": ("name",), "Port": ("name", "port")}

_KEPT = {
    *("description", "type", "format", "enum", "pattern", "required", "minimum", "maximum"),
    *("minLength", "maxLength", "minItems", "maxItems", "maxProperties"),
    *("x-kubernetes-list-type", "x-kubernetes-list-map-keys"),
}
_TRANSLATED = {
    *("title", "default", "const", "exclusiveMinimum"),
    *("properties", "items", "additionalProperties", "patternProperties", "propertyNames"),
}


def structural(model: type[Model], *, defaults: bool) -> Schema:
    """With `defaults`, the API server fills in those of numbers, switches and words, but never of lists."""
    source = model.model_json_schema()
    return _convert(source, source.pop("$defs", {}), defaults)


def add_rule(schema: Schema, rule: str, message: str, field: str = "") -> None:
    place = {"fieldPath": f".{field}"} if field else {}
    schema.setdefault("x-kubernetes-validations", []).append({"rule": rule, "message": message, **place})


def resolve(source: Schema, definitions: Schema) -> Schema:
    """Follows references, and takes `X | None` for `X`: Kubernetes drops nulls."""
    source = dict(source)
    if "anyOf" in source:
        options = [option for option in source.pop("anyOf") if option != {"type": "null"}]
        if len(options) != 1:
            raise TypeError(f"a structural schema cannot hold a union: {options}")
        return resolve(options[0] | source, definitions)
    if "$ref" in source:
        name = source.pop("$ref").rpartition("/")[2]
        return resolve(definitions[name] | source | {"title": name}, definitions)
    if source.get("pattern") == durations.SYNTAX and source.get("default"):
        source["default"] = durations.spell(durations.parse(source["default"]))  # pydantic writes `PT30M`.
    return source


def map_values(source: Schema) -> Schema | None:
    """The schema of a map's values, or None if it is not a map of one type."""
    values = next(iter(source.get("patternProperties", {}).values()), source.get("additionalProperties"))
    return values if isinstance(values, dict) else None


def _convert(source: Schema, definitions: Schema, defaults: bool) -> Schema:
    source = resolve(source, definitions)
    if unknown := source.keys() - _KEPT - _TRANSLATED:
        raise TypeError(f"no structural form for {sorted(unknown)} in {source.get('title')}")
    schema = {key: source[key] for key in sorted(source.keys() & _KEPT)}
    if "const" in source:
        schema["enum"] = [source["const"]]
    if "exclusiveMinimum" in source:
        schema |= {"minimum": source["exclusiveMinimum"], "exclusiveMinimum": True}
    if defaults and isinstance(default := source.get("default"), str | int | float) and default != "":
        schema["default"] = default
    if source.get("pattern") == durations.SYNTAX:
        add_rule(schema, "self.matches('[1-9]')", "must be more than zero")

    if "items" in source:
        schema["items"] = _convert(source["items"], definitions, defaults)
        for field in UNIQUE.get(resolve(source["items"], definitions).get("title", ""), ()):
            rule = f"self.all(a, self.exists_one(b, b.{field} == a.{field}))"
            add_rule(schema, rule, f"each {field} may be used once")
    elif "properties" in source:
        schema["properties"] = {
            name: _convert(field, definitions, defaults) for name, field in source["properties"].items()
        }
    elif values := map_values(source):
        schema["additionalProperties"] = _convert(values, definitions, defaults)
        for pattern in source.get("patternProperties", ()):
            longest = source["propertyNames"]["maxLength"]
            rule = f"self.all(name, size(name) <= {longest} && name.matches(r'{pattern}'))"
            add_rule(schema, rule, f"each name must match {pattern}, in at most {longest} characters")
    elif source["type"] == "object":
        schema["x-kubernetes-preserve-unknown-fields"] = True
    return schema
