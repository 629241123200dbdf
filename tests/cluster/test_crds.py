"""What the API server itself accepts and refuses. Changes are dry runs, so the tests share their objects."""

import json

import pytest

from hedgerow.api.kinds import KINDS
from hedgerow.api.ownership import OwnershipSpec
from hedgerow.api.repository import RepositorySpec
from tests.support import cluster
from tests.support.cluster import KubectlError, resource

TASK, REPOSITORY, CANDIDATE = "WorkspaceOwnership", "Repository", "IntegrationCandidate"
DIGEST = "sha256:" + "0" * 64
CHECK = {"name": "unit", "image": "i", "command": ["true"]}
DATABASE = {"name": "main", "profile": "postgres"}
SPECS = {
    TASK: {
        "repository": "absent",
        "paths": ["src"],
        "ports": [{"name": "a", "port": 1}, {"name": "b", "port": 2}],
    },
    REPOSITORY: {"upstream": {"url": "https://localhost/shop.git", "secretName": "absent"}, "suspend": True},
    CANDIDATE: {
        "repository": "absent",
        "ownership": "plain",
        "base": "a" * 40,
        "head": "b" * 40,
        "generation": 1,
        "contractDigest": DIGEST,
    },
}


@pytest.fixture(scope="module")
def home():
    with cluster.namespace("crds") as fresh:
        fresh.apply(
            *(resource(kind, "plain", spec) for kind, spec in SPECS.items()),
            resource(TASK, "cancelled", SPECS[TASK] | {"cancel": True}),
        )
        yield fresh


def create(home, kind, spec, name="new"):
    manifest = json.dumps(resource(kind, name, SPECS[kind] | spec))
    return json.loads(home.kubectl("create", "--dry-run=server", "-ojson", "-f-", stdin=manifest))["spec"]


def change(home, kind, spec, name="plain"):
    patch = json.dumps({"spec": spec})
    answer = home.kubectl(
        "patch", f"{kind}.hedgerow.dev", name, "--dry-run=server", "-ojson", "--type=merge", "-p", patch
    )
    return json.loads(answer)["spec"]


def test_a_task_as_people_type_it_is_stored_as_typed_with_no_list_defaults(home):
    typed = {
        "paths": ["./src/", "a..b/...", "app/[id]/{a,b}.tsx", "文档/**"],
        "resources": ["Lockfile:./uv.lock"],
        "lease": "1 Hour 30 min",
        "timeout": "PT2H",
    }
    stored = create(home, TASK, typed, name="n" * 253)
    assert stored.items() >= typed.items()
    assert [] not in stored.values()
    assert OwnershipSpec.model_validate(stored) == OwnershipSpec.model_validate(SPECS[TASK] | typed)


def test_fragments_of_pods_are_kept_whole(home):
    runner = {
        "image": "i",
        "command": ["true"],
        "env": [{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}],
        "resources": {"limits": {"cpu": 1}},
        "pod": {"nodeSelector": {"pool": "agents"}},
    }
    spec = {
        "runners": {"agent": runner},
        "databases": {"postgres": {"image": "i"}},
        "checks": [CHECK | {"databases": [DATABASE]}],
    }
    stored = create(home, REPOSITORY, spec)
    assert stored["runners"]["agent"].items() >= runner.items()
    assert RepositorySpec.model_validate(stored) == RepositorySpec.model_validate(SPECS[REPOSITORY] | spec)


@pytest.mark.parametrize(
    ("kind", "spec", "cause"),
    [
        (TASK, {"paths": ["a", "a/../b"]}, r"spec.paths\[1\]"),
        (TASK, {"deny": ["src\\*.py"]}, r"spec.deny\[0\]"),
        (TASK, {"resources": ["gpu:1"]}, "migration-slot"),
        (TASK, {"lease": "30"}, "spec.lease"),
        (TASK, {"lease": 30}, "spec.lease"),
        (TASK, {"lease": "0h0m"}, "more than zero"),
        (TASK, {"path": ["src"]}, 'unknown field "spec.path"'),
        (TASK, {"ports": [{"name": "a", "port": 1}, {"name": "a", "port": 2}]}, "each name may be used once"),
        (TASK, {"ports": [{"name": "a", "port": 1}, {"name": "b", "port": 1}]}, "each port may be used once"),
        (TASK, {"databases": [DATABASE, DATABASE]}, "each name may be used once"),
        (REPOSITORY, {"checks": [CHECK, CHECK]}, "each name may be used once"),
        (REPOSITORY, {"checks": [CHECK | {"databases": [DATABASE]}]}, "not in spec.databases"),
        (REPOSITORY, {"databases": {"Bad_Name": {"image": "i"}}}, "each name must match"),
        (REPOSITORY, {"upstream": {"url": "https://user:password@localhost/a"}}, "spec.upstream.url"),
        (CANDIDATE, {"head": "main"}, "spec.head"),
    ],
)
def test_a_bad_resource_is_refused_by_its_field(home, kind, spec, cause):
    with pytest.raises(KubectlError, match=cause):
        create(home, kind, spec)


@pytest.mark.parametrize(
    ("kind", "field", "value"),
    [
        (TASK, "paths", ["**"]),
        (TASK, "paths", None),
        (TASK, "runner", "agent"),
        (TASK, "lease", "1h"),
        (TASK, "ports", SPECS[TASK]["ports"][::-1]),
        (REPOSITORY, "branch", "other"),
        (CANDIDATE, "generation", 2),
        (CANDIDATE, "manifest", "c" * 40),
    ],
)
def test_an_immutable_field_cannot_change_appear_or_vanish(home, kind, field, value):
    with pytest.raises(KubectlError, match=rf"spec\.{field}: .*is immutable"):
        change(home, kind, {field: value})


def test_the_mutable_fields_can_change_but_a_cancel_stays(home):
    wanted = {"cancel": True, "priority": 5, "maxAttempts": 9, "expandWithin": ["docs"]}
    assert change(home, TASK, wanted).items() >= wanted.items()
    assert change(home, REPOSITORY, {"policy": {"deny": ["a"]}})["policy"]["deny"] == ["a"]
    for value in (False, None):
        with pytest.raises(KubectlError, match="cannot be undone"):
            change(home, TASK, {"cancel": value}, name="cancelled")


def test_approvals_can_only_be_added(home):
    me = home.kubectl("auth", "whoami", "-ojsonpath={.status.userInfo.username}")
    first, second, third = ({"by": me, "findings": DIGEST, "message": text} for text in "123")
    home.apply(resource(CANDIDATE, "approved", SPECS[CANDIDATE]))
    for approvals in ([first], [first, second]):
        home.patch("candidate", "approved", {"spec": {"approvals": approvals}})
    assert len(change(home, CANDIDATE, {"approvals": [first, second, third]}, "approved")["approvals"]) == 3
    for approvals in (None, [first], [second, first], [first, third]):
        with pytest.raises(KubectlError, match="can only be added"):
            change(home, CANDIDATE, {"approvals": approvals}, "approved")


def test_a_task_at_the_limits_can_still_be_changed(home):
    many = [f"packages/p{number}/src/**" for number in range(5000)]
    large = {"paths": many, "deny": many, "readOnly": many, "prompt": "x" * 262144}
    home.kubectl("create", "-f-", stdin=json.dumps(resource(TASK, "large", SPECS[TASK] | large)))
    assert change(home, TASK, {"cancel": True}, "large")["cancel"]


def test_short_names_the_category_and_the_columns_work(home):
    listed = home.kubectl("get", "hedgerow", "-oname")
    for kind in KINDS:
        assert f"{kind.name.lower()}.hedgerow.dev/plain" in listed
        for short in kind.short_names:
            header = home.kubectl("get", short, "plain").splitlines()[0].split()
            assert header == ["NAME", *(column.name.upper() for column in kind.columns if not column.wide)]
