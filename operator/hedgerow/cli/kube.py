"""The API server, reached through a private `kubectl proxy`.

So a kubeconfig means here exactly what it means to kubectl, credential plugins included, and a verb
ends sooner than the Python client imports. The proxy listens on a socket in a folder
that only this user can enter, and ends with this process, however that ends.
"""

import argparse
import functools
import http.client
import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any, NamedTuple
from urllib.parse import quote, urlencode

from hedgerow.cli.files import UnusableInput

Body = dict[str, Any]
Connect = Callable[[], http.client.HTTPConnection]

# Long enough to log in through a browser.
_TIMEOUT_SECONDS = 300
_PASSED_ON = {
    "--kubeconfig": "the kubeconfig file",
    "--context": "the kubeconfig context",
    "--cluster": "the kubeconfig cluster",
    "--user": "the kubeconfig user",
    "--as": "a user to impersonate",
    "--as-group": "a group to impersonate; repeatable",
}
# Ctrl-C and a closed terminal are for us to answer, and we may still need the proxy for that.
_SUPERVISED = """
trap '' INT HUP
folder=$1 alive=$2
shift 2
(trap '' TERM; read -r _ <"/dev/fd/$alive"; kill -KILL $$; rm -rf "$folder") >/dev/null 2>&1 &
exec "$@"
"""
_OWN_COMPLAINT = re.compile(rb"[EWIF]\d{4} \d\d:\d\d|[Ee]rror")


class Kind(NamedTuple):
    group: str
    plural: str

    def path(self, namespace: str | None, name: str = "") -> str:
        scope = f"/namespaces/{segment(namespace)}" if namespace else ""
        return f"/{self.group}{scope}/{self.plural}" + (f"/{segment(name)}" if name else "")


API_VERSION = "hedgerow.dev/v1alpha1"
REPOSITORY, TASK, CANDIDATE = (
    Kind(f"apis/{API_VERSION}", plural)
    for plural in ("repositories", "workspaceownerships", "integrationcandidates")
)


class Refused(UnusableInput):
    """The API server or the gateway said no, or did not answer: then `status` is 0."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def segment(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?", name):
        raise UnusableInput(f"{name!r:.80} is not a name: use lower-case letters, digits, `-` and `.`")
    return name


def object_name(text: str) -> str:
    """Takes `wso/a`, as `kubectl get -o name` prints it, for `a`."""
    return text.rpartition("/")[2] or text


def flags(parser: argparse.ArgumentParser, *, all_namespaces: bool = False, output: bool = False) -> None:
    if all_namespaces:
        parser.add_argument("-A", "--all-namespaces", action="store_true", help="look in every namespace")
    if output:
        parser.add_argument("-o", "--output", choices=["json"], help="print JSON")
    group = parser.add_argument_group("as for kubectl")
    group.add_argument("-n", "--namespace", metavar="NAME", help="the namespace (default: the context's)")
    for flag, meaning in _PASSED_ON.items():
        metavar = "FILE" if flag == "--kubeconfig" else "NAME"
        group.add_argument(flag, dest=flag, action="append", default=[], metavar=metavar, help=meaning)


def passed_on(args: argparse.Namespace) -> list[str]:
    return [f"{flag}={value}" for flag in _PASSED_ON for value in vars(args)[flag]]


def repository_flag(parser: argparse.ArgumentParser, *, positional: bool = False) -> None:
    meaning = "the Repository (default: the namespace's only one)"
    if positional:
        parser.add_argument("repository", nargs="?", type=object_name, metavar="REPOSITORY", help=meaning)
    else:
        parser.add_argument("-r", "--repository", type=object_name, metavar="REPOSITORY", help=meaning)


@contextmanager
def exchange(
    connect: Connect, method: str, path: str, body: bytes | IO[bytes] | None, headers: Mapping[str, str]
) -> Iterator[http.client.HTTPResponse]:
    """One request. Its answer can be read as it arrives, for as long as that takes."""
    connection = connect()
    try:
        try:
            connection.connect()
            channel = connection.sock
            # A refusal can come before the end of a long body.
            with suppress(BrokenPipeError, ConnectionResetError):
                connection.request(method, path, body, dict(headers))
            response = connection.getresponse()
        except (OSError, http.client.HTTPException) as error:
            raise Refused(0, f"the cluster did not answer: {error}") from None
        if response.status >= 300:
            raise Refused(response.status, _complaint(response))
        channel.settimeout(None)
        yield response
    except (http.client.HTTPException, ConnectionResetError):
        raise Refused(0, "the answer broke off") from None
    finally:
        connection.close()


def _complaint(response: http.client.HTTPResponse) -> str:
    said = response.read(2**16).decode(errors="replace")
    if response.headers.get_content_type() == "application/json":
        return str(json.loads(said).get("message", said))
    if response.status == 404:
        return "the cluster does not have this call; is Hedgerow installed there, in this version?"
    return f"cannot reach the cluster: {said.strip()[:500] or response.reason}"


class _OverSocket(http.client.HTTPConnection):
    def __init__(self, path: str) -> None:
        super().__init__("localhost", blocksize=2**20)
        self._path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(_TIMEOUT_SECONDS)
        self.sock.connect(self._path)


class Cluster:
    def __init__(self, socket_path: str, namespace: str) -> None:
        self.socket_path = socket_path
        self.namespace = namespace
        self.connect: Connect = functools.partial(_OverSocket, socket_path)

    def json(self, method: str, path: str, body: object = None, kind: str = "application/json") -> Body:
        data = None if body is None else json.dumps(body).encode()
        with exchange(self.connect, method, path, data, {"Content-Type": kind}) as response:
            answer: Body = json.load(response)
        return answer

    def get(self, kind: Kind, name: str, ns: str | None = None) -> Body:
        return self.json("GET", kind.path(ns or self.namespace, segment(name)))

    def find(self, kind: Kind, name: str, ns: str | None = None) -> Body | None:
        try:
            return self.get(kind, name, ns)
        except Refused as error:
            if error.status == 404:
                return None
            raise

    def list(self, kind: Kind, *, everywhere: bool = False) -> list[Body]:
        items: list[Body] = self.json("GET", kind.path(None if everywhere else self.namespace))["items"]
        return items

    def create(self, kind: Kind, body: Body) -> Body:
        return self.json("POST", kind.path(self.namespace) + "?fieldValidation=Strict", body)

    def change(self, kind: Kind, name: str, decide: Callable[[Body], Body | None]) -> Body:
        """Merges in what `decide` makes of the object, provided that it is still as `decide` saw it."""
        for tries_left in range(10, -1, -1):
            body = self.get(kind, name)
            if (patch := decide(body)) is None:
                break
            meta = patch.get("metadata", {}) | {"resourceVersion": body["metadata"]["resourceVersion"]}
            try:
                path = kind.path(self.namespace, name)
                return self.json("PATCH", path, patch | {"metadata": meta}, "application/merge-patch+json")
            except Refused as error:
                if error.status != 409 or not tries_left:
                    raise
        return body

    def watch(self, kind: Kind, name: str = "", *, everywhere: bool = False) -> Iterator[dict[str, Body]]:
        """The objects by `namespace/name`: now, and again after each change, for ever."""
        path = kind.path(None if everywhere else self.namespace)
        query = {"fieldSelector": f"metadata.name={segment(name)}"} if name else {}
        failures: int | None = None
        while True:
            try:
                listing = self.json("GET", f"{path}?{urlencode(query)}")
                found, failures = {key_of(item): item for item in listing["items"]}, 0
                yield found
                since = {"watch": "1", "resourceVersion": listing["metadata"]["resourceVersion"]}
                with exchange(self.connect, "GET", f"{path}?{urlencode(query | since)}", None, {}) as events:
                    for event in (json.loads(line) for line in events if line.endswith(b"\n")):
                        if event["type"] == "ERROR":
                            break
                        found[key_of(event["object"])] = event["object"]
                        if event["type"] == "DELETED":
                            del found[key_of(event["object"])]
                        yield found
            except Refused as error:
                # An API server that restarts must not end a long wait.
                if failures is None or failures >= 60 or 400 <= error.status < 500:
                    raise
                failures += 1
                time.sleep(1)

    def follow(self, kind: Kind, name: str) -> Iterator[Body]:
        """One object, now and after each change."""
        uid = None
        for found in self.watch(kind, name):
            body = next(iter(found.values()), None)
            if body is None or (uid := uid or body["metadata"]["uid"]) != body["metadata"]["uid"]:
                fate = "was deleted" if uid else f"not found in the namespace {self.namespace}"
                raise Refused(404, f'{kind.plural} "{name}" {fate}')
            yield body

    def user(self) -> str:
        review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
        answer = self.json("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", review)
        return str(answer["status"]["userInfo"]["username"])

    def repository(self, name: str | None) -> str:
        """The one that was named, or the namespace's only one."""
        names = [name] if name else [body["metadata"]["name"] for body in self.list(REPOSITORY)]
        if not names:
            raise UnusableInput(f"the namespace {self.namespace} has no Repository; name another with -n")
        if len(names) > 1:
            raise UnusableInput(f"name one of the repositories in {self.namespace}: {', '.join(names)}")
        return segment(names[0])


def key_of(body: Body) -> str:
    return f"{body['metadata']['namespace']}/{body['metadata']['name']}"


def query_of(**fields: str | bool | None) -> str:
    given = {key: "" if value is True else value for key, value in fields.items() if value}
    return "?" + urlencode(given, quote_via=quote, errors="surrogateescape") if given else ""


def _pass_on(complaints: IO[bytes], kept: list[bytes]) -> None:
    """A credential plugin's words reach the user. Kubectl's own errors come back in its answers."""
    while block := os.read(complaints.fileno(), 2**16):
        if _OWN_COMPLAINT.match(block):
            kept[:] = [block]
        else:
            os.write(2, block)


@contextmanager
def connect(args: argparse.Namespace) -> Iterator[Cluster]:
    if (program := shutil.which("kubectl")) is None:
        raise UnusableInput("kubectl is not on PATH; it holds the connection to the cluster")
    kubectl = [program, *passed_on(args)]
    with ExitStack() as stack:
        # Not $TMPDIR, which can be too long for a socket's address.
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="hedgerow-", dir="/tmp"))
        watched, alive = os.pipe()
        pipe, path = subprocess.PIPE, f"{folder}/api"
        command = [
            "sh",
            "-c",
            _SUPERVISED,
            "sh",
            folder,
            str(watched),
            *kubectl,
            "proxy",
            f"--unix-socket={path}",
        ]
        # A CI job is stopped by a signal to its whole group. Only a login needs to stay in that group.
        apart = not os.isatty(0)
        proxy = subprocess.Popen(
            command, stdout=pipe, stderr=pipe, pass_fds=[watched], start_new_session=apart
        )
        os.close(watched)
        stack.callback(proxy.wait)
        stack.callback(os.close, alive)
        assert proxy.stdout and proxy.stderr
        kept: list[bytes] = []
        relay = threading.Thread(target=_pass_on, args=(proxy.stderr, kept), daemon=True)
        relay.start()
        namespace = args.namespace or _usual_namespace(kubectl)
        with proxy.stdout as started:
            if not started.readline():
                relay.join()
                said = b"".join(kept).decode(errors="replace").strip().removeprefix("error: ")
                raise UnusableInput(said or "kubectl could not connect")
        yield Cluster(path, segment(namespace))


def _usual_namespace(kubectl: list[str]) -> str:
    """Kubectl's own choice: the context's, or in a pod the pod's."""
    command = [*kubectl, "config", "view", "--minify", "--output=jsonpath={.contexts[0].context.namespace}"]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode == 0:
        return done.stdout or "default"
    try:
        with open("/var/run/secrets/kubernetes.io/serviceaccount/namespace") as file:
            return os.environ.get("POD_NAMESPACE") or file.read().strip()
    except OSError:
        said = done.stderr.strip().removeprefix("error: ")
        unset = "no kubeconfig with a current context was found; see --kubeconfig and --context"
        raise UnusableInput(unset if "minify" in said else said) from None
