"""The parts of a `Repository` that concern its forge."""

from typing import Annotated, Literal

from pydantic import Field

from hedgerow.contract.model import Model

DeliveryMode = Literal["Push", "PullRequest"]
MergeMethod = Literal["FastForward", "Rebase", "Merge", "Squash"]


class ForgeSettings(Model):
    """The service around the upstream, whose API Hedgerow may call."""

    kind: Literal["GitHub", "Gitea"]
    """`Gitea` also stands for Forgejo."""
    url: Annotated[str, Field(max_length=2048, pattern=r"^https://[^@/\s?#]+(/[^\s?#]*)?$")] | None = None
    """The root of its API. Default: where this kind has it, on the host of `upstream.url`."""
    checks: Annotated[
        tuple[Annotated[str, Field(min_length=1, max_length=255)], ...], Field(max_length=100)
    ] = ()
    """Statuses or check runs that must pass on the very commit. A change fences every unfinished contract."""
    merged_by: Literal["Hedgerow", "Forge"] = "Hedgerow"
    """Who merges a pull request. `Forge` leaves it to a person or a merge queue."""
    merge_method: MergeMethod | None = None
    """How Hedgerow merges. Default: the first of these that the forge allows."""
    assume_up_to_date_rule: bool = False
    """Says that the branch has an up-to-date rule, where the credentials may not read its protection."""
