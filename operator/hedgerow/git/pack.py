"""Sends and takes packs, as streams. Neither writes a ref."""

import asyncio
import contextlib
import os
import signal
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Mapping
from pathlib import Path

from hedgerow.git.command import GitError, command_line, environment

MAX_PACK_BYTES = 2**30
MAX_OBJECT_BYTES = 2**29
MAX_PACK_OBJECTS = 2_000_000
# Below this git unpacks too: many tiny packs slow every read.
_UNPACK_BELOW = 100


@contextlib.asynccontextmanager
async def _running(
    git_dir: Path, *args: str, env: Mapping[str, str]
) -> AsyncIterator[asyncio.subprocess.Process]:
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *command_line(git_dir, *args),
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        env=environment() | dict(env),
        start_new_session=True,
        limit=2**20,
    )
    try:
        yield process
    finally:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
            await process.communicate()


async def send(
    git_dir: Path, protocol: str, request: bytes | None, write: Callable[[bytes], Awaitable[None]]
) -> None:
    """Answers one request of a fetch. With none, advertises."""
    options = ["--stateless-rpc", *(["--advertise-refs"] if request is None else [])]
    async with _running(git_dir, "upload-pack", *options, ".", env={"GIT_PROTOCOL": protocol}) as process:
        assert process.stdin and process.stdout
        process.stdin.write(request or b"")
        process.stdin.close()
        while chunk := await process.stdout.read(2**20):
            await write(chunk)
        await process.communicate()


async def take(git_dir: Path, header: bytes, rest: AsyncIterable[bytes]) -> None:
    """Stores a pack. `--strict` checks every object, and that nothing it points to is missing."""
    count = int.from_bytes(header[8:12])
    if count > MAX_PACK_OBJECTS:
        raise GitError("index-pack", f"a push may hold {MAX_PACK_OBJECTS} objects")
    verb = ["unpack-objects", "-q"] if count < _UNPACK_BELOW else ["index-pack", "--stdin", "--fix-thin"]
    # A small pack can inflate to anything, so memory is bounded apart from its size.
    limits = {"GIT_ALLOC_LIMIT": str(MAX_OBJECT_BYTES)}
    async with _running(
        git_dir, *verb, "--strict", f"--max-input-size={MAX_PACK_BYTES}", env=limits
    ) as process:
        assert process.stdin and process.stderr
        complaints = asyncio.create_task(process.stderr.read())
        try:
            with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                process.stdin.write(header)
                async for chunk in rest:
                    process.stdin.write(chunk)
                    await process.stdin.drain()
        finally:
            process.stdin.close()
            said = await complaints
        if await process.wait():
            raise GitError(verb[0], said.decode(errors="replace")[-2000:])
