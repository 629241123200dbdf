"""Sends and takes packs, as streams. Neither writes a ref."""

import asyncio
import contextlib
import os
import signal
import zlib
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Mapping
from pathlib import Path

from hedgerow.git.command import GitError, command_line, environment

MAX_PACK_BYTES = 2**30
MAX_OBJECT_BYTES = 2**29
MAX_PACK_OBJECTS = 2_000_000
# Small pushes are unpacked, as git does it: many tiny packs slow every read.
_UNPACK_OBJECTS, _UNPACK_BYTES = 100, 4 * 2**20
_OFFSET_DELTA, _REF_DELTA = 6, 7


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


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        value, shift, at = value | (data[at] & 127) << shift, shift + 7, at + 1
        if data[at - 1] < 128 or shift > 63:
            return value, at


def _unpacked_bytes(data: bytes, count: int) -> int | None:
    """What a whole pack's objects come to, if that is little. A short delta can stand for any size."""
    total, at = 0, 12
    try:
        for _ in range(count):
            kind, at = data[at] >> 4 & 7, _varint(data, at)[1]
            at = _varint(data, at)[1] if kind == _OFFSET_DELTA else at + 20 * (kind == _REF_DELTA)
            stream = zlib.decompressobj()
            content = stream.decompress(memoryview(data)[at:], _UNPACK_BYTES)
            delta = kind in (_OFFSET_DELTA, _REF_DELTA)
            total += max(len(content), _varint(content, _varint(content, 0)[1])[0] if delta else 0)
            if total > _UNPACK_BYTES or not stream.eof:
                return None
            at = len(data) - len(stream.unused_data)
    except (IndexError, zlib.error):
        return None
    return total


async def take(git_dir: Path, header: bytes, rest: AsyncIterable[bytes]) -> int:
    """Stores a pack, and says how many bytes it grew by in being unpacked.

    `--strict` checks every object, and that nothing it points to is missing.
    """
    count, start, chunks = int.from_bytes(header[8:12]), bytearray(header), aiter(rest)
    if count > MAX_PACK_OBJECTS:
        raise GitError("index-pack", f"a push may hold {MAX_PACK_OBJECTS} objects")
    while count < _UNPACK_OBJECTS and len(start) <= _UNPACK_BYTES and (chunk := await anext(chunks, b"")):
        start += chunk
    small = count < _UNPACK_OBJECTS and len(start) <= _UNPACK_BYTES
    unpacked = await asyncio.to_thread(_unpacked_bytes, bytes(start), count) if small else None
    verb = ["index-pack", "--stdin", "--fix-thin"] if unpacked is None else ["unpack-objects", "-q"]
    # A small pack can inflate to anything, so memory is bounded apart from its size.
    limits = {"GIT_ALLOC_LIMIT": str(MAX_OBJECT_BYTES)}
    async with _running(
        git_dir, *verb, "--strict", f"--max-input-size={MAX_PACK_BYTES}", env=limits
    ) as process:
        assert process.stdin and process.stderr
        complaints = asyncio.create_task(process.stderr.read())
        try:
            with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                process.stdin.write(start)
                async for chunk in chunks:
                    process.stdin.write(chunk)
                    await process.stdin.drain()
        finally:
            process.stdin.close()
            said = await complaints
        if await process.wait():
            raise GitError(verb[0], said.decode(errors="replace")[-2000:])
    return max(0, (unpacked or 0) - len(start))
