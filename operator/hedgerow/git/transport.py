"""Fetches from and pushes to the upstream."""

import base64
import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from hedgerow.git.command import command_line, environment

_QUICK_SECONDS, _FETCH_SECONDS = 120, 3600
_DENIED = re.compile(
    r"returned error: 40[13]|could not read Username|Authentication failed|Permission denied"
)


class UpstreamError(Exception):
    """Nothing is known about what the upstream did."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class PushRefused(UpstreamError):
    """The upstream said no, so this push changed nothing."""


def identity(url: str, branch: str) -> str:
    """The same for every spelling of one branch's address, over HTTPS or SSH."""
    host, path = re.split(r":\d+/|[:/]", re.sub(r"^\w+://", "", url).split("@", 1)[-1], maxsplit=1)
    return f"{host}/{path.strip('/')}".lower().removesuffix(".git") + f"#{branch}"


@dataclass(frozen=True)
class Remote:
    """One branch of the upstream. Secrets reach git by its environment and by files, never as arguments."""

    git_dir: Path
    url: str
    branch: str
    secret: Mapping[str, bytes] = field(repr=False)

    def fetch(self, known: Collection[str] = ()) -> str:
        """The branch's tip, with its objects in the repository. No ref is written."""
        ref = f"refs/heads/{self.branch}"
        listing = self._check(self._git("ls-remote", "--heads", self.url, ref))
        tip = next((line[:40] for line in listing.splitlines() if line[41:] == ref), None)
        if tip is None:
            raise UpstreamError("BranchMissing", f"the upstream has no branch {self.branch!r}")
        if tip in known:
            return tip
        haves = [f"--negotiation-tip={commit}" for commit in known]
        # One pack appears whole or not at all; loose objects could leave a commit without its tree.
        self._check(self._git("fetch", "--keep", "--no-tags", *haves, self.url, ref, timeout=_FETCH_SECONDS))
        return (self.git_dir / "FETCH_HEAD").read_text(errors="replace")[:40]

    def push(self, commit: str, expected: str) -> None:
        """Moves the branch from `expected` to `commit`, which descends from it."""
        ref = f"refs/heads/{self.branch}"
        # The lease only narrows the push: without it, a branch that someone rewound would be overwritten.
        done = self._git(
            "push", "--porcelain", f"--force-with-lease={ref}:{expected}", self.url, f"{commit}:{ref}"
        )
        if refusal := re.search(r"^!\t.*\t(\[(remote )?rejected\].*)$", done.stdout, re.MULTILINE):
            said = " ".join(re.findall(r"^remote: *(.*\S)", done.stderr, re.MULTILINE))
            raise PushRefused("PushRefused", f"{refusal[1]} {said}".strip()[:1000])
        if done.returncode and _DENIED.search(done.stderr):
            raise PushRefused("CredentialsRefused", _one_line(done.stderr))
        self._check(done)

    @staticmethod
    def _check(done: subprocess.CompletedProcess[str]) -> str:
        if done.returncode:
            reason = "CredentialsRefused" if _DENIED.search(done.stderr) else "UpstreamUnreachable"
            raise UpstreamError(reason, _one_line(done.stderr))
        return done.stdout

    def _git(self, *args: str, timeout: int = _QUICK_SECONDS) -> subprocess.CompletedProcess[str]:
        with self._credentials() as env:
            try:
                return subprocess.run(
                    command_line(self.git_dir, *args),
                    env=env,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    errors="replace",
                    timeout=timeout,
                )
            except subprocess.TimeoutExpired:
                raise UpstreamError("UpstreamUnreachable", f"git {args[0]} took over {timeout} s") from None

    @contextmanager
    def _credentials(self) -> Iterator[dict[str, str]]:
        with tempfile.TemporaryDirectory() as folder:

            def saved(key: str) -> str:
                # ssh refuses a key with CRLF, or without its last newline, as pasted ones often are.
                path = Path(folder, key)
                path.touch(0o600)
                path.write_bytes(b"\n".join([*self.secret.get(key, b"").strip().splitlines(), b""]))
                return str(path)

            ssh = ["ssh", "-F", os.devnull, "-i", saved("ssh-privatekey")]
            for option in (
                f"UserKnownHostsFile={saved('known_hosts')}",
                "StrictHostKeyChecking=yes",
                "IdentitiesOnly=yes",
                "BatchMode=yes",
                "ConnectTimeout=20",
                "ServerAliveInterval=20",
            ):
                ssh += ["-o", option]
            env = environment() | {"GIT_SSH_COMMAND": shlex.join(ssh), "GIT_TERMINAL_PROMPT": "0"}
            # A redirect would carry the header below to another host.
            config = {"http.followRedirects": "false", "http.lowSpeedLimit": "1", "http.lowSpeedTime": "60"}
            if "password" in self.secret:
                pair = self.secret.get("username", b"git").strip() + b":" + self.secret["password"].strip()
                config["http.extraHeader"] = f"Authorization: Basic {base64.b64encode(pair).decode()}"
            if "ca.crt" in self.secret:
                env["GIT_SSL_CAINFO"] = saved("ca.crt")
            first = int(env.get("GIT_CONFIG_COUNT", 0))
            for number, (key, value) in enumerate(config.items(), first):
                env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
            yield env | {"GIT_CONFIG_COUNT": str(first + len(config))}


def _one_line(text: str) -> str:
    return " ".join(text.split())[:1000]
