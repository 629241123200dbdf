"""What a check's outcome rests on: the kubelet's words, and the script around its command."""

import os
import subprocess

import pytest

from hedgerow.cluster.check_job import _WRAPPER, Disrupted, Ended, outcome

JOB = {"metadata": {"name": "test", "creationTimestamp": "2027-01-01T00:00:00Z"}}


@pytest.mark.parametrize(
    ("message", "meaning"),
    [
        ("Pod ephemeral local storage usage exceeds the total limit of containers 22Gi. ", Ended),
        ('Container check exceeded its local ephemeral storage limit "20Gi". ', Ended),
        ('Usage of EmptyDir volume "scratch" exceeds the limit "1Gi". ', Ended),
        ("The node was low on resource: memory. Container check was using 1Gi, request is 128Mi", Disrupted),
    ],
)
def test_an_eviction_fails_a_check_only_if_it_passed_a_limit_of_its_own(message, meaning):
    checkout = {"name": "checkout", "state": {"terminated": {"exitCode": 0}}}
    pod = {
        "metadata": {},
        "status": {"reason": "Evicted", "message": message, "containerStatuses": [checkout]},
    }
    assert isinstance(outcome(JOB, pod, 60, 0), meaning)


@pytest.mark.parametrize("name", ["INT", "QUIT"])
def test_a_check_can_interrupt_what_it_starts(tmp_path, name):
    (tmp_path / "ready").touch()
    wrapper = _WRAPPER.replace("/run/hedgerow", str(tmp_path))
    check = ["sh", "-c", f"trap 'exit 0' {name}; kill -{name} $$; exit 1"]
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    # The test run may itself be a background job.
    container = ["env", "--default-signal", "sh", "-c", wrapper, "sh", *check]
    assert subprocess.run(container, cwd=tmp_path, env=env).returncode == 0
