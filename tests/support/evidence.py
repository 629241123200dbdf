"""What the ledger keeps of an attempt, read from the operator's volume."""

import json

from hack.cluster import POD
from tests.support.cluster import operator

_READ = """
for ledger in $(find /var/lib/hedgerow/ledgers -name reftable -printf '%h\n'); do
  git -C "$ledger" log -1 --format=%B "refs/hedgerow/attempts/$0/manifest" -- 2>/dev/null && break
done
"""


def manifest(attempt):
    return json.loads(operator.system.exec(POD, "sh", "-c", _READ, attempt))


def transcript(attempt):
    found = operator.system.until(lambda: manifest(attempt).get("transcript"), "the transcript")
    name = found["digest"].removeprefix("sha256:")
    search = ("find", "/var/lib/hedgerow/ledgers", "-name", name, "-exec", "cat", "{}", ";", "-quit")
    return operator.system.exec(POD, *search)
