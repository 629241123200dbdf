"""Runs `hedgerow plan --repo` and `hedgerow init` on small, real repositories."""

import json

import yaml

from hedgerow.cli.main import main
from tests.support.repos import Repo


def manifest(kind, name, spec):
    return {"apiVersion": "hedgerow.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def draft(name, *paths, **spec):
    return manifest("WorkspaceOwnership", name, {"repository": "shop", "paths": list(paths), **spec})


def with_policy(**policy):
    return manifest("Repository", "shop", {"upstream": {"url": "https://example.com/a"}, "policy": policy})


class Desk:
    """After each call, `out` and `err` are what it printed."""

    def __init__(self, folder, capsys):
        self.folder, self._capsys, self._runs = folder, capsys, 0
        self.repo = Repo(folder / "shop", bare=False)
        self.drafts = folder / "drafts.yaml"

    def commit(self, files):
        self.head = self.repo.commit(files, branch="main")
        return self

    def run(self, *words, status=0):
        got = main([str(word) for word in words])
        self.out, self.err = self._capsys.readouterr()
        assert got == status, self.err
        return self.out

    def plan(self, *manifests):
        """The completed specs by name. `json` is then the plan, and `written` the file."""
        if manifests:
            self.drafts.write_text(yaml.safe_dump_all(manifests))
        self._runs += 1
        self.written = self.folder / f"tasks-{self._runs}.yaml"
        self.run("plan", self.drafts, "--repo", self.repo.path, "--to", self.written, "--json")
        self.json = json.loads(self.out)
        tasks = yaml.safe_load_all(self.written.read_bytes())
        return {task["metadata"]["name"]: task["spec"] for task in tasks}

    def init(self, *flags):
        return yaml.safe_load(self.run("init", self.repo.path, *flags))["spec"]
