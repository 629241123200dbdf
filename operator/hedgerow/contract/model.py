"""The base of every document that Hedgerow reads or stores."""

import hashlib
from typing import Any, Self

import rfc8785
from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel


class Model(BaseModel):
    """Immutable, camelCase on the wire, and closed to unknown fields."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        # Most processes use few of the models, and start-up time counts in hooks and pods.
        defer_build=True,
    )

    def but(self, **changes: Any) -> Self:
        """A copy with some fields changed."""
        return self.model_copy(update=changes)

    def plain(self) -> dict[str, Any]:
        """As JSON data, without the fields that are unset or at their default."""
        return self.model_dump(mode="json", exclude_defaults=True)


def digest_of(data: Any) -> str:
    """The SHA-256 of JSON data in its RFC 8785 form."""
    return "sha256:" + hashlib.sha256(rfc8785.dumps(data)).hexdigest()


def explain(error: ValidationError, root: str = "") -> str:
    """One line that names each bad field, and never repeats its value."""

    def where(location: tuple[int | str, ...]) -> str:
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in location)
        return (root + "".join(steps)).lstrip(".")

    return "; ".join(
        f"{where(problem['loc'])}: {problem['msg'].removeprefix('Value error, ')}".removeprefix(": ")
        for problem in error.errors()[:5]
    )
