import json
from pathlib import Path

import jsonschema
import pytest

from hedgerow.api.crd import generated
from hedgerow.api.structural import structural
from hedgerow.contract.contract import SCHEMA, Contract
from hedgerow.contract.model import Model

ROOT = Path(__file__).parents[2]


def test_the_crds_and_the_reference_are_what_the_models_give():
    files = generated()
    stale = [name for name, text in files.items() if (ROOT / name).read_text(encoding="utf-8") != text]
    assert not stale, "run: python -m hedgerow.api.crd"
    kept = [path for folder in ("crds", "charts/hedgerow/crds") for path in (ROOT / folder).iterdir()]
    assert {str(path.relative_to(ROOT)) for path in kept} <= set(files)


def test_the_contract_schema_takes_a_signed_contract_and_the_documented_one_but_nothing_unknown():
    validator = jsonschema.Draft202012Validator(json.loads(generated()["docs/contract.schema.json"]))
    example = json.loads(
        (ROOT / "docs/contract.md").read_text(encoding="utf-8").split("```")[1].removeprefix("json")
    )
    signed = Contract.model_validate(example).model_dump(mode="json")
    assert signed["schema"] == SCHEMA
    validator.validate(example)
    validator.validate(signed)
    for change in ({"owner": "x"}, {"schema": "v2"}, {"paths": ["a/../b"]}, {"resources": ["gpu:1"]}):
        assert not validator.is_valid(signed | change)


def test_a_field_that_kubernetes_cannot_hold_stops_the_generator():
    class Either(Model):
        value: int | str

    with pytest.raises(TypeError, match="union"):
        structural(Either, defaults=True)
