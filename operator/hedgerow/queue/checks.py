"""Which checks a change must pass. No I/O."""

import re
import shlex
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field

from hedgerow.api.pods import Check
from hedgerow.contract import globs
from hedgerow.contract.model import digest_of
from hedgerow.contract.patterns import PathSet
from hedgerow.contract.policy import DeclaredResource
from hedgerow.gate.verdict import Ruling
from hedgerow.ledger.records import Claim, Terms

# Git lists what the generator changed, so that the log says which output is out of date.
_PROOF = """git ls-files -z -- {outputs} | xargs -0 rm -f -- || exit
{command} || exit
changed=$(git status --porcelain) || exit
[ -n "$changed" ] || exit 0
git --no-pager diff
echo "The generator does not make what is committed:"; echo "$changed"; exit 1"""


@dataclass(frozen=True)
class Definition:
    """A check, known by the digest of all that decides its result."""

    digest: str
    check: Check | None = field(compare=False)
    """None for one that the forge runs."""
    label: str = field(compare=False)
    own: bool = field(default=False, compare=False)
    """A task's acceptance command, which the target itself need not pass."""

    @classmethod
    def of(cls, check: Check, label: str = "", *, own: bool = False) -> "Definition":
        decisive = {k: v for k, v in check.plain().items() if k not in ("paths", "optional")}
        return cls(digest_of([own, decisive]), check, label or check.name, own)

    @classmethod
    def on_forge(cls, name: str) -> "Definition":
        return cls(digest_of(["forge", name]), None, name)


def _pathspecs(pattern: str) -> Iterator[str]:
    wildcards = {ord(globs.STAR): "*", ord(globs.ONE): "?", ord(globs.DEEP): "**"}
    for glob in globs.expand(pattern):
        spec = ":(glob)" + re.sub(r"[*?[\\]", r"\\\g<0>", "/".join(glob)).translate(wildcards)
        # To git, a last `**` is at least one more segment.
        yield from {spec: None, spec.removesuffix("/**"): None}


def _proof(position: int, resource: DeclaredResource) -> Definition:
    """The outputs are removed first, so that a file which the generator does not make is noticed too."""
    assert resource.generator
    outputs = shlex.join(spec for pattern in resource.outputs for spec in _pathspecs(pattern))
    check = Check(
        name=f"generator-{position}",
        image=resource.generator.image,
        command=("sh", "-c", _PROOF.format(outputs=outputs, command=shlex.join(resource.generator.command))),
        paths=(*resource.files, *resource.sources, *resource.outputs),
    )
    return Definition.of(check, f"the generator of {resource.name}")


class Catalogue:
    """The repository's own checks under one policy."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        # A pull request waits for the forge's checks once it is open, and a shadow pushes nothing.
        stages_on_forge = terms.delivery == "Push" and terms.policy.mode != "Shadow"
        self.all = (
            *map(Definition.of, terms.checks),
            *(_proof(n, r) for n, r in enumerate(terms.policy.resources) if r.generator),
            *map(Definition.on_forge, terms.forge_checks if stages_on_forge else ()),
        )
        # As denials, because those also match in another letter case: better a check too many.
        self._paths = {d: PathSet(d.check.paths, denial=True) for d in self.all if d.check and d.check.paths}

    def required(
        self, claim: Claim, ruling: Ruling, affected: Callable[[], Collection[str]]
    ) -> tuple[Definition, ...]:
        def applies(definition: Definition) -> bool:
            if definition.check is None or definition.check.name in claim.required_checks:
                return True
            if definition.check.optional:
                return False
            paths = self._paths.get(definition)
            if paths is None or ruling.alone:
                return True
            return any(map(paths.matches, ruling.changed)) or any(map(paths.matches, affected()))

        own = (Definition.of(check, f"{check.name} of {claim.task}", own=True) for check in claim.checks)
        return (*filter(applies, self.all), *own)
