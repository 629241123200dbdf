"""Submodules and LFS files: from a real Gitea, through the gateway, into a workspace."""

import os
import ssl

import httpx2
import pytest

from hack.tools import BIN
from tests.support.forges import landed
from tests.support.local import READER, Local
from tests.support.workspaces import Pod


@pytest.fixture
def linked(gitea, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{BIN}:{os.environ['PATH']}")
    project = gitea.create()
    upstream = {"url": project.url} | project.link_in(tmp_path)
    runners = {"agent": {"image": "a", "command": ["a"]}}
    with Local(tmp_path, secret=project.secret, upstream=upstream, runners=runners) as local:
        yield local, project


def work(local, name, script, **spec):
    pod = Pod(local, local.task(name, runner="agent", maxAttempts=1, **spec), script)
    try:
        pod.wait()
    finally:
        pod.kill()
    return local.until(lambda: local.claim(name).state in ("Landed", "Failed") and local.claim(name))


def test_a_workspace_reads_what_is_listed_and_a_changed_lfs_file_is_refused(gitea, linked):
    local, project = linked
    script = 'test -z "$(git status --porcelain)"; cat art/logo.png vendor/lib/lib.txt art/film.png >seen'
    assert work(local, "reader", script, paths=["seen"]).state == "Landed"
    assert project.read("seen").startswith("the logo itself\nfrom the library\nversion https://git-lfs")

    def downloads():
        return [path for _, path in gitea.requests() if "/lfs/" in path]

    before = downloads()
    refused = work(local, "painter", "echo more >>art/logo.png", paths=["art"])
    assert (refused.reason, landed(project)) == ("Lfs", ["reader"])
    assert downloads() == before != [], "the second workspace is served from the operator's copy"


def test_the_gateway_takes_no_upload_and_serves_no_other_submodule(linked):
    local, _ = linked
    trust, headers = ssl.create_default_context(cadata=local.ca), {"Authorization": f"Bearer {READER}"}
    with httpx2.Client(
        base_url=f"{local.url}/v1/repo.git", verify=trust, headers=headers, trust_env=False
    ) as http:
        upload = {"operation": "upload", "objects": [{"oid": "a" * 64, "size": 1}]}
        assert http.post("/info/lfs/objects/batch", json=upload).status_code == 422
        missing = http.post("/info/lfs/objects/batch", json=upload | {"operation": "download"})
        assert (missing.status_code, "a" * 64 in missing.json()["message"]) == (502, True)
        assert http.get(f"/submodules/1/{'a' * 40}/info/refs").status_code == 404
        # A commit that the submodule lacks leaves it empty, so that the check decides and nobody waits.
        absent = http.get(f"/submodules/0/{'a' * 40}/info/refs")
        assert (absent.status_code, "refs/kept" in absent.text) == (200, False)
