"""Says which single-writer resources a path belongs to: the built-in ones, and those of the policy."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from hedgerow.contract.patterns import PathSet, fold
from hedgerow.contract.policy import Policy

CI = "ci:config"

_LOCKFILES = frozenset(
    [
        *("uv.lock", "poetry.lock", "pdm.lock", "pipfile.lock", "pylock.toml", "pixi.lock"),
        *("package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock"),
        *("bun.lock", "bun.lockb", "deno.lock"),
        *("go.sum", "go.work.sum", "cargo.lock", "gemfile.lock", "gems.locked", "composer.lock"),
        *("mix.lock", "pubspec.lock", "podfile.lock", "package.resolved", "flake.lock"),
        *("gradle.lockfile", "packages.lock.json"),
    ]
)

_WORKFLOWS = (
    "{.github,.gitea,.forgejo}/{workflows,actions}",
    "{.gitlab/ci,.circleci,.buildkite,.woodpecker}",
    "{.gitlab-ci,.woodpecker,.drone,.travis,azure-pipelines,bitbucket-pipelines}.{yml,yaml}",
    "Jenkinsfile",
)

# Where a folder of migrations begins. The outermost one counts.
_MIGRATIONS = re.compile(
    r"""(?:^|/)(?:
        migrations/ | migrate/           # Django, Prisma, Rails
        | (?<=\bdb/)\w+_migrate/         # Rails, for a second database
        | alembic/versions/
        # Alembic in a folder of another name, known by that name or by the revision's
        | (?=[^/]*?(?:alembic|migration))[^/]++/versions/.*\.py\Z
        | (?:[^/]+/)?versions/(?:[0-9a-f]{12}|\d{3,}+)[_-][^/]*\.py\Z
        | (?<=\bdb/)migration/           # Flyway, in its default place
        | (?:[^/]+/)?V\d[\d._]*?__[^/]*\.sql\Z  # Flyway, anywhere else
    )""",
    re.VERBOSE | re.IGNORECASE,
)


def migration_slot(path: str) -> str | None:
    # The expression is slow, and each of its branches needs one of these.
    if path.isascii() and not ("migrat" in (low := path.lower()) or "versions/" in low or "__" in low):
        return None
    if not (migrations := _MIGRATIONS.search(path)):
        return None
    return f"migration-slot:{path[: migrations.start()].rpartition('/')[2] or 'root'}"


class Declared(NamedTuple):
    name: str
    members: PathSet
    sources: PathSet
    outputs: PathSet
    consumers: tuple[str, ...]


class Catalogue:
    """A policy's patterns, compiled. Like every denial, they ignore case."""

    def __init__(self, policy: Policy) -> None:
        self.declared = {
            resource.name: Declared(
                resource.name,
                PathSet(resource.members, denial=True),
                PathSet(resource.sources or resource.files, denial=True),
                PathSet(resource.outputs, denial=True),
                resource.consumers,
            )
            for resource in policy.resources
        }
        self.review = PathSet(policy.review, denial=True)
        self._ci = PathSet((*_WORKFLOWS, *policy.ci), denial=True)
        self._ci_below = lru_cache(maxsize=256)(self._ci.matches_below)
        self._any_declared = PathSet(
            [pattern for resource in policy.resources for pattern in resource.members], denial=True
        )

    def resources_of(self, path: str) -> tuple[str, ...]:
        path = unicodedata.normalize("NFC", path)
        folder, _, file = path.rpartition("/")
        names = []
        if fold(file) in _LOCKFILES:
            names.append(f"lockfile:{path}")
        if slot := migration_slot(path):
            names.append(slot)
        if self._ci_below(folder) is not False and self._ci.matches(path):
            names.append(CI)
        if self.declared and self._any_declared.matches(path):
            names += [name for name, declared in self.declared.items() if declared.members.matches(path)]
        return tuple(names)


@lru_cache(maxsize=64)
def catalogue_of(policy: Policy) -> Catalogue:
    return Catalogue(policy)
