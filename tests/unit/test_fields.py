from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from hedgerow.contract.fields import Duration, Patterns, ResourceName
from hedgerow.contract.resources import clash, is_lease, kind_of

duration = TypeAdapter(Duration)
resource = TypeAdapter(ResourceName)


@pytest.mark.parametrize(
    "text",
    ["90m", "1h30m", "90 min", "1.5h", "PT1H30M", "1 Hour 30 minutes", " 5400s ", "90M", "P0DT90M", ".0625d"],
)
def test_every_spelling_of_a_duration_reads_the_same(text):
    assert duration.dump_python(duration.validate_python(text), mode="json") == "1h30m"


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (30, "bare number"),
        ("1.5", "bare number"),
        ("0s", "more than zero"),
        ("-5m", "more than zero"),
        (timedelta(0), "more than zero"),
        ("9" * 30 + "w", "at most 3650d"),
        ("P1M", "not a duration"),
        ("1h30", "not a duration"),
        ("1,5h", "not a duration"),
        ("1:30", "not a duration"),
        ("2 months", "not a duration"),
        (None, "not a duration"),
    ],
)
def test_a_bad_duration_is_refused_with_its_cause(value, cause):
    with pytest.raises(ValidationError, match=cause):
        duration.validate_python(value)


@given(st.integers(1, 3650 * 86_400_000))
def test_a_duration_survives_being_stored(milliseconds):
    value = timedelta(milliseconds=milliseconds)
    assert duration.validate_json(duration.dump_json(value)) == value


@pytest.mark.parametrize(
    ("typed", "normal"),
    [
        ("lockfile:./uv.lock", "lockfile:uv.lock"),
        (" Lockfile: web//Cargo.lock ", "lockfile:web/Cargo.lock"),
        ("submodule:vendor/lib/", "submodule:vendor/lib"),
        ("symbol:./a/b.py#Invoice.total", "symbol:a/b.py#Invoice.total"),
        ("port-range:8000 - 8010", "port-range:8000-8010"),
        ("port-range:80", "port-range:80-80"),
        ("api:Cafe\u0301.v2", "api:Café.v2"),
        ("CI:Config", "ci:config"),
    ],
)
def test_a_resource_as_typed_has_one_normal_form(typed, normal):
    assert resource.validate_python(typed) == resource.validate_python(normal) == normal


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("lock:uv.lock", "one of api, ci, .*test-tenant"),
        ("uv.lock", "unknown resource kind"),
        ("api:", "needs a name"),
        ("lockfile:../uv.lock", r"no `\.\.`"),
        ("lockfile:web\\uv.lock", "backslash"),
        ("symbol:a.py", "<path>#<name>"),
        ("ci:other", "only"),
        ("port-range:9-1", "rising"),
        ("port-range:1-70000", "65535"),
        ("api:" + "a" * 1024, "at most 1024"),
    ],
)
def test_a_bad_resource_is_refused_with_its_cause(name, cause):
    with pytest.raises(ValidationError, match=cause):
        resource.validate_python(name)


def test_resources_clash_in_any_case_and_where_ranges_meet():
    assert clash("api:Invoice", "api:invoice")
    assert not clash("api:a", "schema:a")
    assert clash("port-range:1-10", "port-range:10-20")
    assert not clash("port-range:1-9", "port-range:10-20")
    assert [kind_of(name) for name in ("test-tenant:a", "api:b:c", "port-range:1-2") if is_lease(name)] == [
        "test-tenant",
        "port-range",
    ]


def test_a_list_of_patterns_is_normalised_and_bounded_as_a_whole():
    listed = TypeAdapter(Patterns)
    assert listed.validate_python(["./src/", "a\udcff"]) == ("src", "a{%FF}")
    with pytest.raises(ValidationError, match="20,000 alternatives"):
        listed.validate_python(["{a,a}" * 8] * 100)
    with pytest.raises(ValidationError) as refusal:
        listed.validate_python(["a", "../b", "../c"])
    assert [problem["loc"] for problem in refusal.value.errors()] == [(1,)]
