"""Spreads work over other processes, since a parser holds the GIL.

They are started afresh: a fork of the operator would inherit the locks of its other threads.
"""

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from hedgerow.git.objects import UnreadableObject

COUNT = min(os.cpu_count() or 1, 4)

Job = Callable[[], bytes]


def start(jobs: Sequence[Job], niceness: int = 0) -> list[Future[bytes]]:
    """Gives each job a process. One that fails raises `UnreadableObject`."""
    waiters = ThreadPoolExecutor(len(jobs))
    results = [waiters.submit(partial(_run, job, niceness)) for job in jobs]
    waiters.shutdown(wait=False)
    return results


def _run(job: Job, niceness: int) -> bytes:
    # -P: the current folder may be a checkout of the code under judgement.
    command = [sys.executable, "-P", "-m", __name__, str(niceness)]
    done = subprocess.run(command, input=pickle.dumps(job), capture_output=True)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise UnreadableObject(f"a process that reads sources failed: {cause or f'status {done.returncode}'}")
    return done.stdout


if __name__ == "__main__":
    gc.disable()  # No job makes cycles.
    os.nice(int(sys.argv[1]))
    sys.stdout.buffer.write(pickle.load(sys.stdin.buffer)())
