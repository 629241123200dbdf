"""Warm pods, caches, the setup step and OverlayFS."""

import json

from hack.node import node
from hack.tools import output
from tests.support.evidence import manifest
from tests.support.shop import Shop, runner

FILES = {"src/a.txt": "a\n", "docs/b.txt": "b\n"}


def pool(ns, size, but=()):
    """The names of the warm pods, once that many have started and none is among `but`."""

    def full():
        found = ns.list("pods", "hedgerow.dev/role=warm")
        names = {pod["metadata"]["name"] for pod in found}
        running = all(pod["status"]["phase"] == "Running" for pod in found)
        return len(names) == size and running and names.isdisjoint(but) and names

    return ns.until(full, f"{size} warm pods")


def pods_of(ns, attempt):
    return [pod["metadata"]["name"] for pod in ns.list("pods", f"hedgerow.dev/attempt={attempt}")]


def test_a_warm_pod_serves_one_attempt_across_a_restart(ns, origin, operator):
    shop = Shop(ns, origin, FILES, runners={"script": runner(warm=1)})
    (warm,) = pool(ns, 1)
    shop.task(
        "cold",
        'psql "$DATABASE_URL" -Atc "SELECT 7" >docs/b.txt',
        paths=["docs"],
        databases=[{"name": "main", "profile": "postgres"}],
    )
    shop.until("cold", phase="Landed")
    assert pool(ns, 1) == {warm}

    script = 'until [ -e /tmp/go ]; do sleep 0.1; done; echo "$PORT $(cat docs/b.txt)" >src/a.txt'
    shop.task("a", script, paths=["src"], ports=[{"name": "web", "port": 8080}])
    attempt = shop.until("a", phase="Running")["attempt"]
    assert pods_of(ns, attempt) == [warm]
    assert (
        ns.until(lambda: ns.get("service", attempt), "the Service")["metadata"]["ownerReferences"][0]["name"]
        == warm
    )
    (spare,) = pool(ns, 1, but=[warm])
    operator.kill()
    ns.exec(warm, "touch", "/tmp/go")
    shop.until("a", phase="Landed", attempts=1)
    assert origin.read("src/a.txt") == "8080 7\n"
    assert manifest(attempt)["given"]["pod"][0] == warm
    ns.until(lambda: [pod["metadata"]["name"] for pod in ns.list("pods")] == [spare], "only the spare pod")
    assert not [event for event in ns.list("events") if event["involvedObject"]["name"] == attempt]

    shop.configure(runners={"script": {"env": [{"name": "NEW", "value": "yes"}]}})
    (replaced,) = pool(ns, 1, but=[spare])
    shop.task("b", 'echo "$NEW $(hostname)" >src/a.txt', paths=["src"])
    shop.until("b", phase="Landed")
    assert origin.read("src/a.txt") == f"yes {replaced}\n"


def test_a_cache_is_filled_from_landed_files_alone_and_no_step_has_the_models_key(ns, origin, operator):
    fill = """set -e; mkdir /cache/lib
        echo "$(ls -A) $(ls -A /workspace 2>/dev/null)$KEY$(cat deps.lock) $(hostname)" >/cache/lib/made
    """
    steps = {
        "env": [{"name": "KEY", "value": "the-models-key"}],
        "cache": {"files": ["*.lock"], "command": ["sh", "-c", fill]},
        "setup": {
            "command": ["sh", "-c", '! touch /cache/x && echo "[$KEY]" >set-up && ln -s /cache/lib lib']
        },
    }
    failing = {"setup": {"command": ["sh", "-c", "echo no such package; exit 3"]}}
    untidy = {"setup": {"command": ["touch", "stray"]}}
    runners = {"script": runner(**steps), "failing": runner(**failing), "untidy": runner(**untidy)}
    shop = Shop(ns, origin, FILES | {"deps.lock": "one\n", ".gitignore": "/set-up\n/lib\n"}, runners=runners)
    look = """
        cat lib/made set-up >"src/$HEDGEROW_TASK"
        (echo poison >lib/made || touch /cache/new) 2>&1 | grep -c Read-only >>"src/$HEDGEROW_TASK"
    """

    def land(name, more=""):
        shop.task(name, look + more, paths=["src", "deps.lock"])
        shop.until(name, phase="Landed")
        return origin.read(f"src/{name}")

    for name in ("failing", "untidy"):
        shop.task(name, paths=[name], runner=name, maxAttempts=1)
    first = land("a")
    assert first.startswith("deps.lock one a-1-")
    assert first.endswith("\n[]\n2\n")
    assert land("b", "echo two >deps.lock") == first
    assert land("c").startswith("deps.lock two c-1-")
    assert "the setup step exited with 3: no such package" in shop.until("failing", phase="Failed")["message"]
    assert "does not ignore: ['stray']" in shop.until("untidy", phase="Failed")["message"]


def test_changes_over_a_shared_base_come_back_as_a_git_diff(ns, origin, operator):
    ns.kubectl("label", "--overwrite", "namespace", ns.name, "pod-security.kubernetes.io/enforce=privileged")
    bases = f"/run/hedgerow-{ns.name}"
    files = [
        "gone.txt",
        "opaque/old.txt",
        "opaque/kept.txt",
        "moved/deep/in.txt",
        "open.txt",
        "linked",
        "same.txt",
    ]
    shop = Shop(
        ns,
        origin,
        {f"src/{name}": f"{name}\n" for name in files} | {"docs/b.txt": "b\n"},
        runners={"script": runner(overlay={"hostPath": bases})},
    )
    script = """set -e; cd src
        [ "$(stat -f -c %T .)" = overlayfs ]
        rm gone.txt
        rm -r opaque && mkdir opaque && echo opaque/kept.txt >opaque/kept.txt && echo new >opaque/new.txt
        git mv moved renamed
        rm linked && ln -s same.txt linked
        touch same.txt
        exec 3<open.txt 4>>open.txt && echo more >&4 && cat <&3 >read.txt
        sleep 600 &
        echo changed; until [ -e /tmp/go ]; do sleep 0.1; done
    """
    try:
        shop.task("a", script, paths=["src"])
        first = shop.until("a", phase="Running")["attempt"]
        ns.until(lambda: "changed" in ns.logs(first, "runner"), "the changes")
        listing = """cd /var/lib/hedgerow/layers/upper/src; stat -c %F gone.txt
            python -c "import os; print(os.getxattr('opaque', 'trusted.overlay.opaque'))"
        """
        assert ns.exec(first, "sh", "-c", listing, container="overlay") == "character special file\nb'y'\n"
        privileged = [
            c["name"] for c in ns.get("pod", first)["spec"]["containers"] if "privileged" in json.dumps(c)
        ]
        assert privileged == []

        shop.task("b", "cat src/gone.txt src/opaque/* src/open.txt >docs/b.txt", paths=["docs"])
        shop.until("b", phase="Landed")
        assert origin.read("docs/b.txt") == "gone.txt\nopaque/kept.txt\nopaque/old.txt\nopen.txt\n"
        ns.exec(first, "touch", "/tmp/go")
        shop.until("a", phase="Landed", attempts=1)
        assert origin.git("diff", "--no-renames", "--name-status", "main^", "main").split() == [
            *("D", "src/gone.txt", "T", "src/linked", "D", "src/moved/deep/in.txt"),
            *("A", "src/opaque/new.txt", "D", "src/opaque/old.txt", "M", "src/open.txt"),
            *("A", "src/read.txt", "A", "src/renamed/deep/in.txt"),
        ]
        assert origin.read("src/read.txt") == origin.read("src/open.txt") == "open.txt\nmore\n"

        shop.task("c", "ls src >docs/b.txt", paths=["docs"])
        shop.until("c", phase="Landed")
        assert origin.read("docs/b.txt").split() == [
            "linked",
            "opaque",
            "open.txt",
            "read.txt",
            "renamed",
            "same.txt",
        ]
        ns.until(lambda: not ns.list("pods"), "the pods to go")
        shared = output(
            *node().shell, "sh", "-c", f"cat {bases}/*/*/src/gone.txt; grep -c {bases} /proc/mounts; :"
        )
        assert shared == "gone.txt\n0\n"
    finally:
        output(*node().shell, "rm", "-rf", bases)
