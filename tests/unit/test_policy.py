import pytest
from pydantic import ValidationError

from hedgerow.contract.policy import Policy

GENERATOR = {"image": "buf", "command": ["buf", "generate"]}


@pytest.mark.parametrize(
    ("resources", "cause"),
    [
        ([{"name": "lockfile:a", "files": ["a"]}], "built in"),
        ([{"name": "api:a"}], "names no file"),
        ([{"name": "generated:a", "outputs": ["gen"]}], "only with a source"),
        ([{"name": "generated:a", "sources": ["gen"], "outputs": ["./gen/"]}], "only with a source"),
        ([{"name": "api:a", "files": ["a"], "generator": GENERATOR}], "give `outputs`"),
        ([{"name": "api:a", "files": ["a"]}, {"name": "API:A", "files": ["b"]}], "declared twice"),
    ],
)
def test_a_resource_that_could_not_be_enforced_is_refused(resources, cause):
    with pytest.raises(ValidationError, match=cause):
        Policy.model_validate({"resources": resources})


def test_files_stand_in_for_sources():
    declared = {"name": "schema:a", "files": ["a.proto"], "outputs": ["gen"], "generator": GENERATOR}
    assert Policy.model_validate({"resources": [declared]}).resources[0].members == ("a.proto", "gen")
