"""Holds tasks that have no runner from the host, through a port-forward to the cluster's gateway."""

import json
import re
import secrets
import ssl
import subprocess
import urllib.request
from contextlib import contextmanager

from hack.cluster import KUBECTL, NAMESPACE, POD
from hedgerow.gateway.callers import HOLDER_PREFIX, key_digest
from hedgerow.git.command import git


@contextmanager
def gateway(folder):
    command = [*KUBECTL, "--namespace", NAMESPACE, "port-forward", "--address=127.0.0.1", POD, ":8443"]
    with (
        (folder / "forward.log").open("w+") as log,
        subprocess.Popen(command, stdout=log, stderr=log) as forward,
    ):
        try:
            while not (port := re.search(r"127\.0\.0\.1:(\d+)", (folder / "forward.log").read_text())):
                assert forward.poll() is None, (folder / "forward.log").read_text()
            yield Gateway(int(port[1]), folder)
        finally:
            forward.terminate()


class Gateway:
    def __init__(self, port, folder):
        self.url = f"https://localhost:{port}"
        # The port-forward came through the API server, which has already proved who is at its end.
        self.ca_file = folder / "gateway.pem"
        self.ca_file.write_text(ssl.get_server_certificate(("127.0.0.1", port)))
        self.context = ssl.create_default_context(cafile=self.ca_file)

    def call(self, token, path, body):
        request = urllib.request.Request(
            self.url + path, json.dumps(body).encode(), {"Authorization": f"Bearer {token}"}
        )
        with urllib.request.urlopen(request, context=self.context, timeout=120) as response:
            return json.load(response)

    def push(self, token, repository, refspec):
        settings = [
            "-c",
            f"http.sslCAInfo={self.ca_file}",
            "-c",
            f"http.extraHeader=Authorization: Bearer {token}",
        ]
        git(repository, *settings, "push", "-q", f"{self.url}/v1/repo.git", refspec)


def _apply(ns, manifests):
    """On the server, which takes one request for each and not three."""
    ns.kubectl("apply", "--server-side", "--filename=-", stdin="\n".join(map(json.dumps, manifests)))


def hold(ns, manifests, timeout=120):
    """Creates the tasks and takes their first attempts. Gives each one's token, by name."""
    names = {manifest["metadata"]["name"] for manifest in manifests}
    batch = secrets.token_hex(4)
    for manifest in manifests:
        manifest["metadata"]["labels"] = {"batch": batch}
    _apply(ns, manifests)

    def attempts():
        found = {
            task["metadata"]["name"]: task.get("status", {}).get("attempt")
            for task in ns.list("wso", f"batch={batch}")
        }
        return found if all(found.get(name) for name in names) else None

    attempt, tokens = ns.until(attempts, "every claim", timeout), {}
    for manifest in manifests:
        name, spec = manifest["metadata"]["name"], manifest["spec"]
        tokens[name] = (
            f"{HOLDER_PREFIX}{ns.name}/{spec['repository']}:{attempt[name]}:{secrets.token_hex(16)}"
        )
        spec["holder"] = {"attempt": attempt[name], "digest": key_digest(tokens[name])}
    _apply(ns, manifests)

    def bound():
        tasks = ns.list("wso", f"batch={batch}")
        return all(task["status"]["observedGeneration"] == task["metadata"]["generation"] for task in tasks)

    ns.until(bound, "every key to be taken", timeout)
    return tokens
