"""Resources with a single writer, and what the gate makes of the dependency graph."""

import pytest

from hedgerow.contract.policy import Policy
from hedgerow.gate.symbols.graph import Graph
from tests.support.gate import Shop, judgements, outcome
from tests.support.repos import Executable

ACCEPT = ("Accept",)
SCHEMA = {
    "resources": [
        {
            "name": "schema:invoice",
            "sources": ["mine/proto"],
            "outputs": ["mine/gen", "mine/proto/*.json"],
            "consumers": ["apps/*/client.py"],
        },
        {"name": "release:shop", "files": ["mine/VERSION"]},
    ]
}
INVOICE = {"policy": SCHEMA, "resources": ["schema:invoice"]}
LIBRARY = {
    "mine/__init__.py": "",
    "mine/tax.py": "def vat(amount):\n    return amount\n",
    "other/bill.py": "from mine.tax import vat\n\ndef bill():\n    return vat(1)\n",
    "other/page.py": "from other.bill import bill\n\nbill()\n",
    "other/apart.py": "def vat():\n    return 0\n",
}
NEW_BODY = {"mine/tax.py": "def vat(amount):\n    return amount * 2\n"}
BREAKING = {"mine/tax.py": "def vat(amount, country):\n    return amount\n"}
NEW_CALL = {"other/refund.py": "from mine.tax import vat\n\nvat(2)\n"}


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path / "shop")
    yield shop
    shop.gate.close()


def test_a_lockfile_inside_the_paths_still_needs_its_resource(shop):
    change, name = {"mine/uv.lock": "x"}, "lockfile:mine/uv.lock"
    ruling = shop.judge(change)
    assert (outcome(ruling), judgements(ruling)) == (
        ("Reject", ("unclaimed-resource", "mine/uv.lock")),
        {name: "SHARED"},
    )
    ruling = shop.judge(change, resources=[name])
    assert (outcome(ruling), judgements(ruling)) == (ACCEPT, {name: "OWNED"})
    shop.given(change)
    assert shop.judge({"mine/uv.lock": None}).verdict == "Reject"


def test_naming_a_resource_grants_none_of_its_paths(shop):
    ruling = shop.judge({"uv.lock": "x"}, resources=["lockfile:uv.lock"])
    assert outcome(ruling) == ("Reject", ("outside-contract", "uv.lock"))


def test_the_second_migration_0042_is_sent_back_until_it_is_rebased(shop):
    ours, claim = "mine/migrations/0042_tax.sql", {"resources": ["migration-slot:mine"]}
    onto = shop.commit({"mine/migrations/0042_fees.sql": "x"}, shop.base)
    ruling = shop.judge({ours: "y"}, onto, **claim)
    assert outcome(ruling) == ("Replan", ("resource-moved", ours))
    assert "0042_fees.sql" in ruling.violations[0].message
    assert (
        outcome(shop.judge(shop.commit({"mine/migrations/0043_tax.sql": "y"}, onto), onto, **claim)) == ACCEPT
    )
    assert outcome(shop.judge({ours: "y"}, {"other/migrations/0042_x.sql": "x"}, **claim)) == ACCEPT


def test_a_lockfile_that_changed_on_the_target_is_sent_back_though_it_would_merge(shop):
    lock = "".join(f"package {n}\n" for n in range(20))
    shop.given({"mine/yarn.lock": lock})
    ruling = shop.judge(
        {"mine/yarn.lock": "a\n" + lock},
        {"mine/yarn.lock": lock + "z\n"},
        resources=["lockfile:mine/yarn.lock"],
    )
    assert outcome(ruling) == ("Replan", ("resource-moved", "mine/yarn.lock"))


@pytest.mark.parametrize(
    "source", [{}, {"mine/proto/a.proto": Executable("v1")}, {"mine/proto/a.json": "also an output"}]
)
def test_an_output_that_changes_without_its_source_is_rejected(shop, source):
    shop.given({"mine/proto/a.proto": "v1", "mine/gen/a.txt": "v1"})
    assert outcome(shop.judge({"mine/gen/a.txt": "v2", **source}, **INVOICE))[:2] == (
        "Reject",
        ("generated-output", "mine/gen/a.txt"),
    )
    assert outcome(shop.judge({"mine/gen/a.txt": "v2", "mine/proto/a.proto": "v2"}, **INVOICE)) == ACCEPT


def test_a_schema_and_its_output_are_one_resource(shop):
    change = {"mine/proto/a.proto": "v2"}
    assert shop.judge(change, policy=SCHEMA).verdict == "Reject"
    assert shop.judge(change, {"mine/gen/a.txt": "by hand"}, **INVOICE).verdict == "Replan"


@pytest.mark.parametrize("path", [".github/workflows/ci.yml", "hack/test.sh"])
def test_a_change_to_what_checks_it_is_reviewed_and_tested_alone(shop, path):
    terms = {"paths": ["**"], "policy": {"ci": ["hack/test.sh"]}}
    ruling = shop.judge({path: "true"}, resources=["ci:config"], **terms)
    assert (outcome(ruling), ruling.alone) == (("Review", ("review", path)), True)
    assert shop.judge({path: "true"}, **terms).verdict == "Reject"
    assert not shop.judge({"hack/other.sh": "true"}, resources=["ci:config"], **terms).alone


def test_a_release_is_reviewed_even_for_its_holder(shop):
    ruling = shop.judge({"mine/VERSION": "2"}, policy=SCHEMA, resources=["release:shop"])
    assert (outcome(ruling), ruling.alone) == (("Review", ("review", "mine/VERSION")), False)


def test_a_symbol_is_owned_if_it_is_named_or_all_its_users_are_inside(shop):
    shop.given(LIBRARY)
    name = "symbol:mine/tax.py#vat"
    for claim, judgement in [({}, "SHARED"), ({"resources": [name]}, "OWNED"), ({"paths": ["**"]}, "OWNED")]:
        ruling = shop.judge(NEW_BODY, **claim)
        assert (outcome(ruling), judgements(ruling)[name]) == (ACCEPT, judgement)


def test_a_changed_signature_and_a_new_call_send_back_the_later_naming_both_places(shop):
    shop.given(LIBRARY)
    for later, first in ((BREAKING, NEW_CALL), (NEW_CALL, BREAKING)):
        ruling = shop.judge(later, first, paths=list(later))
        assert (ruling.verdict, ruling.violations[0].rule) == ("Replan", "breaking-change")
        assert all(path in ruling.violations[0].message for path in (*later, *first))
    assert outcome(shop.judge(NEW_BODY, NEW_CALL)) == ACCEPT


def test_an_imported_file_that_no_longer_parses_is_reviewed_unless_it_is_named(shop):
    shop.given(LIBRARY)
    broken = {"mine/tax.py": "def vat(:\n"}
    ruling = shop.judge(broken)
    assert outcome(ruling) == ("Review", ("unknown-resource", "mine/tax.py"))
    unknown = [name for name, judgement in judgements(ruling).items() if judgement == "UNKNOWN"]
    assert outcome(shop.judge(broken, resources=unknown)) == ACCEPT


def test_a_fault_in_the_graph_waits_for_a_person_and_affects_every_file(shop, monkeypatch):
    shop.given(LIBRARY)
    for method in ("analyse", "dependents"):
        monkeypatch.setattr(Graph, method, lambda *_: 1 / 0)
    ruling = shop.judge(NEW_BODY)
    assert outcome(ruling) == ("Review", ("unreadable", "mine/tax.py"))
    assert shop.gate.affected(ruling, Policy()) == set(shop.files(ruling.tree))


@pytest.mark.parametrize("change", [NEW_BODY, {"mine/tax.py": None}])
def test_a_changed_or_deleted_file_affects_all_that_depends_on_it(shop, change):
    shop.given(LIBRARY)
    assert shop.gate.affected(shop.judge(change), Policy()) == {
        "mine/tax.py",
        "other/bill.py",
        "other/page.py",
    }


def test_a_changed_resource_affects_its_consumers_and_their_users(shop):
    shop.given(
        {"apps/web/client.py": "x = 1\n", "apps/web/a.txt": "", "main.py": "from apps.web.client import x\n"}
    )
    ruling = shop.judge({"mine/proto/a.proto": "v2"}, **INVOICE)
    affected = shop.gate.affected(ruling, Policy.model_validate(SCHEMA))
    assert affected == {"mine/proto/a.proto", "apps/web/client.py", "main.py"}
