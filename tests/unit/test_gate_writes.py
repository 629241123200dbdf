import subprocess
import sys

import pytest

from hedgerow.contract.policy import Policy
from hedgerow.gate.verdict import printable
from hedgerow.gate.writes import Permit, resources_of
from tests.support.gate import contract

LOCKFILES = "uv.lock poetry.lock package-lock.json pnpm-lock.yaml yarn.lock go.sum Cargo.lock Gemfile.lock"


@pytest.mark.parametrize("name", LOCKFILES.split())
def test_the_usual_lockfiles_are_known_in_any_folder_and_case(name):
    for path in (name, f"apps/web/{name}", name.upper()):
        assert resources_of(path, Policy()) == (f"lockfile:{path}",)


@pytest.mark.parametrize(
    ("path", "resource"),
    [
        ("apps/billing/migrations/0042_tax.py", "migration-slot:billing"),
        ("billing/migrations/versions/1a2b_tax.py", "migration-slot:billing"),
        ("billing/alembic/versions/1a2b_tax.py", "migration-slot:billing"),
        ("billing/db/versions/1975ea83b712_tax.py", "migration-slot:billing"),
        ("billing/db/versions/2024_01_31_1200-1975ea83b712_tax.py", "migration-slot:billing"),
        ("billing/db_migrations/versions/tax.py", "migration-slot:billing"),
        ("billing/migration/versions/2024/tax.py", "migration-slot:billing"),
        ("versions/0042_tax.py", "migration-slot:root"),
        ("db/animals_migrate/20240101000000_tax.rb", "migration-slot:db"),
        ("V1__tax.sql", "migration-slot:root"),
        ("db/migrate/20240101000000_tax.rb", "migration-slot:db"),
        ("src/main/resources/db/migration/R__views.sql", "migration-slot:db"),
        ("src/main/resources/db/migration/2024/V2__tax.sql", "migration-slot:db"),
        ("billing/sql/V1_2__tax.sql", "migration-slot:billing"),
        ("prisma/migrations/20240101_tax/migration.sql", "migration-slot:prisma"),
        ("migrations/0001.sql", "migration-slot:root"),
        ("cafe\u0301/Migrations/0001.cs", "migration-slot:caf\u00e9"),
        (".github/workflows/ci.yml", "ci:config"),
        (".github/actions/setup/action.yml", "ci:config"),
        (".forgejo/workflows/ci.yaml", "ci:config"),
        (".gitlab-ci.yml", "ci:config"),
        ("Jenkinsfile", "ci:config"),
    ],
)
def test_migration_layouts_and_workflows_are_known_with_no_configuration(path, resource):
    assert resources_of(path, Policy()) == (resource,)


@pytest.mark.parametrize(
    "path",
    [
        "migrations",
        "src/migrate.py",
        "docs/migration/v2.md",
        "src/mongodb/migration/runner.py",
        "docs/migration/versions/v2.md",
        "api/versions/v2_orders.py",
        "old_migrations/a",
        "my.uv.lock",
        ".github/CODEOWNERS",
    ],
)
def test_a_namesake_is_no_resource(path):
    assert resources_of(path, Policy()) == ()


def test_a_path_belongs_to_every_resource_that_lists_it():
    declared = [{"name": "api:v2", "files": ["api"]}, {"name": "file:lock", "files": ["**/*.lock"]}]
    policy = Policy.model_validate({"resources": declared})
    assert resources_of("API/uv.lock", policy) == ("lockfile:API/uv.lock", "api:v2", "file:lock")


@pytest.mark.parametrize(
    ("path", "rule"),
    [
        ("mine/a.py", None),
        ("mine/go.sum", None),
        ("NEWS", None),
        ("other/a.py", "outside-contract"),
        ("mine/secret/key", "denied"),
        ("mine/uv.lock", "unclaimed-resource"),
        ("mine/.git/config", "unsafe-name"),
        ("mine/../other/a.py", "unsafe-name"),
    ],
)
def test_a_write_is_refused_by_its_path_alone(path, rule):
    policy = Policy(deny=["mine/secret"], append_only=["NEWS"])
    violation = Permit(contract("0" * 40, resources=["lockfile:mine/go.sum"]), policy).refusal(path)
    assert (violation and violation.rule) == rule


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("发票 a", "发票 a"),
        ("a\nb\x1b", r"a\nb\x1b"),
        ("caf\udce9", r"caf\xe9"),
        ("\u202e\ud800", r"\u202e\ud800"),
    ],
)
def test_any_name_can_be_printed_on_one_line(text, shown):
    assert printable(text) == shown


def test_hooks_load_neither_git_nor_parsers():
    code = "import sys, hedgerow.gate.writes; print(sorted({'pygit2', 'tree_sitter'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
