"""Mounts an OverlayFS workspace: `python -m hedgerow.agent.overlay UID`, as root in a privileged container.

The lower layer is a clone that the node's pods share. It is published by a rename, never written
again, and held with a shared lock by each pod that uses it. The mount reaches the pod's other
containers through the node; they start once it is there, and stop before this process does.
"""

import ctypes
import fcntl
import json
import logging
import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from hedgerow.agent import checkout
from hedgerow.agent.git import Git
from hedgerow.agent.settings import Settings, in_pod

BASES, LAYERS = Path("/var/lib/hedgerow/bases"), Path("/var/lib/hedgerow/layers")
# A pod fetches what has landed since into its own layer.
_FRESH_SECONDS = 3600
_NOSUID_NODEV, _DETACH = 6, 2
_libc = ctypes.CDLL(None, use_errno=True)


def _lock(folder: Path, how: int) -> int:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, how)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def _clone(settings: Settings, folder: Path, user: int) -> None:
    os.setuid(user)
    with tempfile.TemporaryDirectory() as private:
        origin = checkout.origin(f"http://127.0.0.1:{settings.port}")
        git = Git(replace(settings, workspace=folder, private=Path(private)), origin)
        checkout.clone(git, origin, json.loads(settings.profile).get("sparse", ()))


def _base(settings: Settings, user: int) -> Path:
    """Finds or makes a fresh base, and holds it for as long as we live."""
    # Nothing is synced to disk, so a base is trusted only until the node restarts.
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    turn = _lock(BASES, fcntl.LOCK_EX)
    base = max(BASES.glob(f"{boot}.*"), default=None)
    if base is None or time.time() - int(base.suffix[1:]) > _FRESH_SECONDS:
        draft = Path(tempfile.mkdtemp(dir=BASES))
        os.chown(draft, user, -1)
        cloning = multiprocessing.get_context("fork").Process(target=_clone, args=(settings, draft, user))
        cloning.start()
        cloning.join()
        if cloning.exitcode:
            shutil.rmtree(draft)
            sys.exit("the base could not be cloned")
        base = draft.rename(BASES / f"{boot}.{int(time.time())}")
    _lock(base, fcntl.LOCK_SH)
    for other in BASES.iterdir():
        with suppress(BlockingIOError):
            os.close(_lock(other, fcntl.LOCK_EX | fcntl.LOCK_NB))
            shutil.rmtree(other)
    os.close(turn)
    return base


def _mount(base: Path, target: Path, user: int) -> None:
    for name in ("upper", "work"):
        (LAYERS / name).mkdir(exist_ok=True)
    os.chown(LAYERS / "upper", user, -1)
    # Without `redirect_dir`, renaming a folder of the base fails.
    options = f"lowerdir={base},upperdir={LAYERS}/upper,workdir={LAYERS}/work,redirect_dir=on"
    if _libc.mount(b"overlay", bytes(target), b"overlay", _NOSUID_NODEV, options.encode()):
        sys.exit(f"OverlayFS could not be mounted: {os.strerror(ctypes.get_errno())}")


def main(user: int) -> None:
    logging.basicConfig(level=logging.INFO)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    settings, mounted = in_pod(os.environ, Path("/tmp")), LAYERS / "mounted"
    try:
        if mounted.is_symlink():  # This container was restarted.
            _lock(mounted, fcntl.LOCK_SH)
        else:
            base = _base(settings, user)
            _mount(base, settings.workspace, user)
            mounted.symlink_to(base)
        while not os.path.lexists(settings.shared / "started"):
            time.sleep(0.5)
    finally:
        # Containers that have started keep their own mount. The node's must not outlive us, however we end.
        if os.statvfs(settings.workspace).f_fsid != os.statvfs(LAYERS).f_fsid:
            _libc.umount2(bytes(settings.workspace), _DETACH)
    signal.pause()


if __name__ == "__main__":
    main(int(sys.argv[1]))
