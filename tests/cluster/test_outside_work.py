"""Work from runners that know nothing of Hedgerow: a branch upstream, and a candidate with no generation."""

import json
import subprocess
import sys
from pathlib import Path

from hack.node import KUBECONFIG
from tests.support.cluster import resource
from tests.support.repos import Repo
from tests.support.shop import Shop, check


def test_it_is_compared_in_shadow_and_otherwise_lands_only_by_hand(ns, origin, operator, tmp_path):
    shop = Shop(ns, origin, {"README.md": "shop\n"}, checks=[check("true")], policy={"mode": "Shadow"})
    clone = Repo(origin.clone(tmp_path / "clone"), bare=False)

    def offer(name, base, *others):
        shop.task(name, paths=[name])
        shop.until(name, phase="Running")
        head = clone.commit(dict.fromkeys((name, *others), "x\n"), base)
        origin.push(clone.path, f"{head}:refs/heads/{name}")
        ns.apply(
            resource("IntegrationCandidate", name, {"repository": "shop", "ownership": name, "head": head})
        )
        return head

    def hedgerow(*arguments):
        command = [
            Path(sys.executable).with_name("hedgerow"),
            *arguments,
            "-n",
            ns.name,
            "--kubeconfig",
            KUBECONFIG,
        ]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    first = offer("shadowed", origin.head(), "stray")
    ns.until_phase("ic", "shadowed", "Checking")
    ns.until(lambda: not ns.list("jobs"), "its check to end")
    assert origin.log() == ["Start"]
    origin.push(clone.path, f"{first}:refs/heads/main")
    shop.configure(maxRunning=1)  # Any change of the spec makes it look at the upstream at once.
    shop.until("shadowed", phase="Landed", reason="LandedElsewhere")
    differences = json.loads(hedgerow("report", "-o", "json"))["shadow"]["differences"]
    assert [(found["kind"], found["commit"]) for found in differences] == [("winner", first)]

    shop.configure(policy={"mode": "Enforce"})
    ns.until(lambda: shop.status()["policyGeneration"] == 2, "the new policy")
    offer("manual", first)
    ns.until_phase("ic", "manual", "NeedsReview")
    ns.apply(
        resource(
            "IntegrationCandidate", "lost", {"repository": "shop", "ownership": "manual", "head": "a" * 40}
        )
    )
    assert ns.until_phase("ic", "lost", "Rejected")["status"]["reason"] == "UnknownHead"
    hedgerow("approve", "manual")
    shop.until("manual", phase="Landed")
    assert shop.landed() == ["manual"]
