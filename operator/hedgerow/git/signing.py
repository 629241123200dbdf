"""Signs commits with an SSH key, as `gpg.format = ssh` does."""

import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import pygit2

from hedgerow.git.command import git
from hedgerow.git.objects import Objects
from hedgerow.git.transport import UpstreamError, saved


@dataclass(frozen=True)
class Committer:
    name: str = "Hedgerow"
    email: str = "hedgerow@hedgerow.invalid"
    key: bytes = field(default=b"", repr=False)
    """With none, commits are not signed."""

    def commit(
        self, objects: Objects, tree: str, parent: str, message: str, author: pygit2.Signature, when: int
    ) -> str:
        committer = pygit2.Signature(self.name, self.email, when, 0)
        plain = objects.write_commit(tree, [parent], message, author, committer)
        if not self.key:
            return plain
        content = objects.read(plain)
        header = b"\ngpgsig " + self.sign(content).strip().replace(b"\n", b"\n ")
        signed = content.replace(b"\n\n", header + b"\n\n", 1)
        return (
            git(objects.git_dir, "hash-object", "-t", "commit", "-w", "--stdin", input=signed)
            .decode()
            .strip()
        )

    def sign(self, content: bytes) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            done = subprocess.run(
                ["ssh-keygen", "-q", "-Y", "sign", "-n", "git", "-f", saved(Path(folder, "key"), self.key)],
                input=content,
                capture_output=True,
                # With no terminal, a key that has a passphrase fails and does not prompt.
                start_new_session=True,
                timeout=30,
            )
        if done.returncode:
            message = "the Secret's signing-key must be an OpenSSH private key with no passphrase"
            raise UpstreamError("SecretInvalid", message)
        return done.stdout
