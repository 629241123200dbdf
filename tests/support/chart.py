"""The chart, rendered."""

import json
import subprocess

import yaml

from hack.cluster import CHART, NAMESPACE
from hack.tools import BIN, provide


def helm(*arguments, **values):
    provide("helm")
    values = {"image": {"repository": "registry.example/hedgerow"}, **values}
    command = [BIN / "helm", *arguments, CHART, f"--namespace={NAMESPACE}", "--kube-version=1.30.0", "-f-"]
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)


def render(kind, **values):
    done = helm("template", "hedgerow", **values)
    assert done.returncode == 0, done.stderr
    return [each for each in yaml.safe_load_all(done.stdout) if each and each["kind"] == kind]


def alerts(**monitoring):
    """As a Prometheus rule file."""
    [rule] = render("PrometheusRule", monitoring={"enabled": True} | monitoring)
    return rule["spec"]


def dashboard():
    [config] = render("ConfigMap", monitoring={"enabled": True})
    [text] = config["data"].values()
    return json.loads(text)
