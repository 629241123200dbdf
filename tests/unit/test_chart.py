import json
import subprocess

import pytest
import yaml

from hack.cluster import CHART
from hack.tools import BIN, provide
from hedgerow.api.candidate import CandidateSpec


def helm(*arguments, **values):
    provide("helm")
    values = {"image": {"repository": "registry.example/hedgerow"}, **values}
    command = [BIN / "helm", *arguments, CHART, "--namespace=hedgerow-system", "--kube-version=1.30.0", "-f-"]
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)


def render(kind, **values):
    done = helm("template", "hedgerow", **values)
    assert done.returncode == 0, done.stderr
    return [each for each in yaml.safe_load_all(done.stdout) if each and each["kind"] == kind]


def operator_pod(**values):
    [statefulset] = render("StatefulSet", **values)
    return statefulset["spec"]["template"]["spec"]


def operator_rules(**values):
    [role] = [
        each for each in render("ClusterRole", **values) if each["metadata"]["name"].endswith("operator")
    ]
    return role["rules"]


def test_the_chart_passes_lint():
    done = helm("lint", "--strict")
    assert done.returncode == 0, done.stdout


def test_the_chart_renders_the_same_bytes_every_time():
    [text] = {helm("template", "hedgerow", "--include-crds", namespaces=["a", "b"]).stdout for _ in range(3)}
    assert "kind: StatefulSet" in text


def test_named_namespaces_get_roles_and_only_token_reviews_stay_cluster_wide():
    # Names that YAML would read as a number and as a boolean.
    namespaces = ["2027", "no"]
    token_reviews, *namespaced = operator_rules()
    assert token_reviews["resources"] == ["tokenreviews"]
    assert operator_rules(namespaces=namespaces) == [token_reviews]
    roles = render("Role", namespaces=namespaces)
    assert {role["metadata"]["namespace"]: role["rules"] for role in roles} == dict.fromkeys(
        namespaces, namespaced
    )
    assert [
        each["metadata"]["namespace"] for each in render("RoleBinding", namespaces=namespaces)
    ] == namespaces


def test_values_reach_the_operator():
    pod = operator_pod(
        image={"repository": "registry.example/h", "tag": "1.10", "pullPolicy": "Always"},
        namespaces=["a", "b"],
        logLevel="DEBUG",
        extraEnv=[{"name": "HTTPS_PROXY", "value": "http://proxy.example:3128"}],
        nodeSelector={"pool": "system"},
    )
    assert pod["nodeSelector"] == {"pool": "system"}
    assert {each["name"]: each["value"] for each in pod["containers"][0]["env"]} == {
        "HEDGEROW_IMAGE": "registry.example/h:1.10",
        "HEDGEROW_IMAGE_PULL_POLICY": "Always",
        "HEDGEROW_GATEWAY_HOST": "hedgerow.hedgerow-system.svc",
        "HEDGEROW_NAMESPACES": "a,b",
        "HEDGEROW_LOG_LEVEL": "DEBUG",
        "HTTPS_PROXY": "http://proxy.example:3128",
    }


def test_credentials_in_tmp_never_reach_a_disk():
    assert {"name": "tmp", "emptyDir": {"medium": "Memory"}} in operator_pod()["volumes"]


def test_the_admission_policy_looks_at_as_many_approvals_as_a_candidate_can_hold():
    [policy] = render("ValidatingAdmissionPolicy")
    [positions] = [each["expression"] for each in policy["spec"]["variables"] if each["name"] == "positions"]
    limit = CandidateSpec.model_json_schema()["properties"]["approvals"]["maxItems"]
    assert json.loads(positions.partition(".")[0]) == list(range(limit))


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"namespace": ["a"]}, "namespace"),
        ({"namespaces": ["a,b"]}, "namespaces"),
        ({"logLevel": "loud"}, "logLevel"),
        ({"storage": {"size": "20 GB"}}, "size"),
        ({"image": {"repository": "h", "tag": 1.10}}, "tag"),
        ({"image": {}}, "image.repository"),
    ],
)
def test_a_bad_value_is_refused_by_name(values, named):
    done = helm("template", "hedgerow", **values)
    assert done.returncode != 0
    assert named in done.stderr
