"""What the statuses of all three resources share."""

from typing import Annotated, Literal

from pydantic import Field

from hedgerow.contract.model import Model

GROUP = "hedgerow.dev"
VERSION = "v1alpha1"


class Condition(Model):
    """One aspect of a resource's state."""

    type: str
    """What it is about."""
    status: Literal["True", "False", "Unknown"]
    """Whether it holds."""
    reason: str
    """The cause, in one word."""
    message: str = ""
    """The cause and the next step."""
    last_transition_time: Annotated[str, Field(json_schema_extra={"format": "date-time"})] | None = None
    """When `status` last changed."""


class Status(Model):
    observed_generation: int | None = None
    """The `metadata.generation` that this status answers."""
    reason: str = ""
    """Why it is in this state, in one word."""
    message: str = ""
    """What it is doing or waiting for, and the next step."""
    conditions: Annotated[
        tuple[Condition, ...],
        Field(json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}),
    ] = ()
    """For `kubectl wait`."""
