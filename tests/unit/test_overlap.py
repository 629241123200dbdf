import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hedgerow.contract import index as index_module
from hedgerow.contract.index import ClaimIndex
from hedgerow.contract.overlap import covers, overlap, within
from hedgerow.contract.patterns import PatternError, literal
from hedgerow.contract.resources import clash
from hedgerow.contract.scope import Access, Scope
from tests.support.globbing import PATHS, oracle, patterns

_few = st.lists(patterns, max_size=1)
scopes = st.builds(
    Scope, st.lists(patterns, min_size=1, max_size=3), st.lists(patterns, max_size=2), _few, _few
)
_plain = st.builds(Scope, st.lists(patterns, min_size=1, max_size=2))


def owns(scope):
    granted = oracle(scope.paths, any_case=True)
    denied = oracle(scope.deny + scope.read_only, denial=True)
    shared = oracle(scope.append_only, any_case=True)
    return lambda path: granted(path) and not denied(path) and not shared(path)


@pytest.mark.parametrize(
    ("a", "b", "witness"),
    [
        (Scope(["src/**"]), Scope(["src/*/new.py"]), "src/x/new.py"),
        (Scope(["**/*.md"]), Scope(["Docs/**"]), "Docs/x.md"),
        (Scope(["README.md"]), Scope(["readme.MD"]), "README.md"),
        (Scope(["café"]), Scope(["CAFE\u0301/a"]), "café/a"),
        (Scope(["?.txt"]), Scope(["ß.txt"]), "ß.txt"),
        (Scope(["straße"]), Scope(["STRASSE"]), "STRASSE"),
        (Scope(["*"], deny=["x", "y"]), Scope(["?"]), "z"),
        (Scope(["src"], deny=["src/a/**"]), Scope(["src/a"]), "src/a"),
        (Scope(["a.py"]), Scope(["**/*.md"]), "a.py/x.md"),
        (Scope(["a.py{$}"]), Scope(["**/*.md"]), None),
        (Scope(["a/**"]), Scope(["ab/**"]), None),
        (Scope(["**/*.md"]), Scope(["**/*.py"]), None),
        (Scope(["?"]), Scope(["??"]), None),
        (Scope([".?"]), Scope(["?."]), None),
        (Scope(["src"], deny=["SRC/a"]), Scope(["src/a/**"]), None),
        (Scope(["**"], read_only=["**/*.md"]), Scope(["docs/*.md"]), None),
        (Scope(["NEWS", "a"], append_only=["NEWS"]), Scope(["NEWS", "b"], append_only=["NEWS"]), None),
        (Scope([]), Scope(["**"]), None),
    ],
)
def test_overlap_gives_a_readable_example_or_none(a, b, witness):
    assert overlap(a, b) == witness


@settings(max_examples=500)
@given(scopes | _plain, scopes | _plain)
def test_overlap_agrees_with_brute_force_in_both_directions(a, b):
    ours, theirs = owns(a), owns(b)
    witness = overlap(a, b)
    assert (witness is None) == (overlap(b, a) is None)
    if witness is None:
        assert [path for path in PATHS if ours(path) and theirs(path)] == []
    else:
        assert not {"", ".", ".."} & set(witness.split("/"))
        assert ours(witness)
        assert theirs(witness)


_awkward = st.lists(st.text("ßsSİi\u0307ǰjﬁ?", min_size=1, max_size=2), max_size=2)


@settings(max_examples=300)
@given(st.text("ßsSİiǰjﬁ", min_size=1, max_size=2), _awkward, _awkward, st.sampled_from(["?", "??", "?*"]))
def test_no_two_own_a_path_whose_case_folding_changes_its_length(path, deny, shared, wild):
    a, b = Scope([path], deny), Scope([wild], append_only=shared)
    if a.access(path) is b.access(path) is Access.ALLOWED:
        assert overlap(a, b) is not None


@settings(max_examples=300)
@given(st.lists(patterns, max_size=3), patterns)
def test_covers_agrees_with_brute_force(outer, pattern):
    inner, allowed = oracle([pattern]), oracle(outer)
    assert covers([*outer, pattern], pattern)
    if any(inner(path) and not allowed(path) for path in PATHS):
        assert not covers(outer, pattern)


@pytest.mark.parametrize(
    ("outer", "pattern", "expected"),
    [
        (["src"], "src/{a,b}/**/*.py", True),
        (["src/**"], "src/a", True),
        (["a/*", "a/*/**"], "a/**", True),
        (["?", "??*"], "*", True),
        (["src"], "SRC/a", False),
        (["src/*"], "src/a", False),
    ],
)
def test_covers_sees_what_several_patterns_grant_together(outer, pattern, expected):
    assert covers(outer, pattern) is expected


def test_a_plain_name_is_narrowed_to_the_file_or_folder_that_fits_the_bound():
    assert within(["src"], "src/a.py") == "src/a.py"
    assert within(["**/*.py"], "src/a.py") == "src/a.py{$}"
    assert within(["**/*.py"], "src/a.py{$}") == "src/a.py{$}"
    assert within(["docs/**"], "docs") == "docs/**"
    assert within(["*/**/*/**"], "a*") is None
    assert within(["**/*.py"], "src/") is None
    assert within(["**/*.py"], "src/a.md") is None


def test_thousands_of_files_that_one_side_gives_up_are_within_the_limit():
    files = [f"src/{number}/a.py" for number in range(3000)]
    assert overlap(Scope(["**"], deny=files), Scope(files)) is None
    assert overlap(Scope(["**"], deny=files[:-1]), Scope(files)) == files[-1]
    assert overlap(Scope(["**/docs/**"]), Scope(map(literal, files))) is None


def test_patterns_too_intricate_to_compare_are_refused_and_take_turns():
    a, b = Scope(["*" + "a?" * 200], deny=["*a" + "?" * 399]), Scope(["*" + "?a*" * 15])
    with pytest.raises(PatternError, match="200,000 steps"):
        overlap(a, b)
    index = ClaimIndex()
    index.add("a", a, [])
    assert [key for key, _ in index.conflicts(b, [])] == ["a"]


_resources = st.lists(
    st.sampled_from(
        ["api:a", "api:A", "schema:a", "port-range:1-63", "port-range:63-200", "port-range:201-201"]
    ),
    max_size=1,
)
_claims = st.tuples(_plain | scopes, _resources)


@settings(max_examples=150)
@given(st.lists(st.tuples(st.sampled_from("abcde"), st.none() | _claims), max_size=10), _claims)
def test_the_index_agrees_with_comparing_every_pair(changes, query):
    index, live = ClaimIndex(), {}
    scope, resources = query
    for key, claim in changes:
        live.pop(key, None)
        if claim:
            live[key] = claim
            index.add(key, *claim)
        else:
            index.remove(key)
        assert [key for key, _ in index.conflicts(scope, resources)] == [
            key
            for key, (other, held) in live.items()
            if overlap(scope, other) or any(clash(a, b) for a in resources for b in held)
        ]
    for path in PATHS[::23]:
        assert index.holders(path) == [key for key in live if live[key][0].access(path) is Access.ALLOWED]
    for name in resources:
        assert index.resource_holders(name) == [k for k in live if any(clash(name, b) for b in live[k][1])]


@pytest.mark.parametrize(
    ("claims", "query", "expected"),
    [
        (["packages/p{n}/**", "apps/*/docs{n}/**", "a{n}/{{x,y}}/**"], "packages/p7/a.py", 1),
        (["packages/p{n}/src/**", "**/*.e{n}x"], "packages/*/docs/*.md", 0),
        (["packages/p{n}/*.py", "**/*.e{n}x", "**/d{n}/*.py"], "**/*.md", 0),
        (["logs/run{n}-*", "logs/run{n}.txt"], "logs/run7-a", 1),
    ],
)
def test_a_lookup_compares_only_the_claims_that_conflict(monkeypatch, claims, query, expected):
    index = ClaimIndex()
    for n in range(200):
        for claim in claims:
            index.add(claim.format(n=n), Scope([claim.format(n=n)]), [f"api:{n}"])
    compared = []
    monkeypatch.setattr(index_module, "overlap", lambda a, b: compared.append(b) or overlap(a, b))
    assert len(list(index.conflicts(Scope([query]), ["api:other"]))) == len(compared) == expected
