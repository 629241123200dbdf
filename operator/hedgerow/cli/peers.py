"""Who is at the other end of a loopback connection. On a shared host, loopback is not private."""

import os
import socket
import sys
from contextlib import suppress


def _spelled(address: tuple[str, int]) -> str:
    return f"{int.from_bytes(socket.inet_aton(address[0]), sys.byteorder):08X}:{address[1]:04X}"


def owner(connection: socket.socket) -> int | None:
    """The user whose process connected. Only Linux says."""
    theirs, ours = _spelled(connection.getpeername()), _spelled(connection.getsockname())
    # A client with an IPv6 socket is in the second table, under a mapped address.
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        with suppress(FileNotFoundError), open(table) as rows:
            for row in rows:
                if theirs in row:
                    _, local, remote, _, _, _, _, user, _, inode, *_ = row.split()
                    # A socket that was closed has no inode, and is shown as root's.
                    if local.endswith(theirs) and remote.endswith(ours) and inode != "0":
                        return int(user)
    return None


def is_ours(connection: socket.socket) -> bool:
    if sys.platform != "linux":
        return True
    with suppress(OSError):
        # The table is read in pieces, and a row can slip between two while other connections come and go.
        for _ in range(3):
            if (user := owner(connection)) is not None:
                return user == os.geteuid()
    return False
