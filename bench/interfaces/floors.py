"""Work that several floors share. It imports nothing of Hedgerow's, and a library only where it is used."""

import subprocess
from collections.abc import Iterable


def git(repository: object, *words: str, input: bytes = b"", **options: object) -> bytes:
    command = ["git", "-C", str(repository), *words]
    return subprocess.run(command, input=input, capture_output=True, check=True, **options).stdout


def is_source(path: str) -> bool:
    return path.endswith((".py", ".ts"))


def read(repository: object, blobs: Iterable[str]) -> list[bytes]:
    """With one git process."""
    data = git(
        repository, "cat-file", "--batch=%(objectsize)", input="".join(f"{b}\n" for b in blobs).encode()
    )
    contents, at = [], 0
    while at < len(data):
        start = data.index(b"\n", at) + 1
        at = start + int(data[at:start]) + 1
        contents.append(data[start : at - 1])
    return contents


def survey(repository: object) -> dict[str, str]:
    """Reads each source, since only its header says if it is generated. Returns the blob of each path."""
    entries = git(repository, "ls-tree", "-r", "-z", "HEAD").decode().split("\0")[:-1]
    files = {entry[53:]: entry[12:52] for entry in entries}
    read(repository, (blob for path, blob in files.items() if is_source(path)))
    return files


def parse(sources: dict[str, bytes]) -> None:
    """Loads tree-sitter and has it parse each source once. It looks at no node."""
    import tree_sitter_python
    import tree_sitter_typescript
    from tree_sitter import Language, Parser

    python = Parser(Language(tree_sitter_python.language()))
    typescript = Parser(Language(tree_sitter_typescript.language_typescript()))
    for path, source in sources.items():
        (python if path.endswith(".py") else typescript).parse(source)


def judge(repository: object, base: str, head: str, parsing: bool) -> dict[str, str]:
    """Tests the ancestry, lists the change and reads its sources. Returns the change."""
    git(repository, "merge-base", "--is-ancestor", base, head)
    fields = git(repository, "diff-tree", "-r", "-z", "--no-renames", base, head).decode().split("\0")
    blobs = {path: line.split()[2:4] for line, path in zip(fields[::2], fields[1::2], strict=False)}
    changed = {path: new for path, (_, new) in blobs.items() if new.strip("0")}
    before = [old for path, (old, _) in blobs.items() if is_source(path) and old.strip("0")]
    after = {path: blob for path, blob in changed.items() if is_source(path)}
    contents = read(repository, [*before, *after.values()]) if before or after else []
    if after:
        parse(dict(zip(after, contents[len(before) :], strict=True)) if parsing else {})
    return changed


def search(repository: object, commit: str, paths: Iterable[str]) -> None:
    """With no index, the users of a file are found only by looking through every source."""
    if names := {path.rpartition("/")[2].partition(".")[0] for path in paths if is_source(path)}:
        words = "\n".join(names).encode()
        git(repository, "grep", "-l", "-w", "-F", "-f", "-", commit, "--", "*.py", "*.ts", input=words)
