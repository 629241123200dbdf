"""Field types that several documents share."""

from datetime import timedelta
from typing import Annotated

import durationpy
from pydantic import BeforeValidator, Field, PlainSerializer, WithJsonSchema

Name = Annotated[str, Field(max_length=63, pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$")]
CommitId = Annotated[str, Field(max_length=40, pattern=r"^[0-9a-f]{40}$")]
Digest = Annotated[str, Field(max_length=71, pattern=r"^sha256:[0-9a-f]{64}$")]
Command = Annotated[tuple[Annotated[str, Field(max_length=65536)], ...], Field(min_length=1, max_length=256)]

Pattern = Annotated[str, Field(min_length=1, max_length=1024)]
Patterns = Annotated[tuple[Pattern, ...], Field(max_length=5000)]
ResourceName = Annotated[str, Field(min_length=1, max_length=1024)]
ResourceNames = Annotated[tuple[ResourceName, ...], Field(max_length=1000)]

Duration = Annotated[
    timedelta,
    BeforeValidator(lambda value: durationpy.from_str(value) if isinstance(value, str) else value),
    PlainSerializer(durationpy.to_str, when_used="json"),
    WithJsonSchema({"type": "string", "maxLength": 32}),
]
