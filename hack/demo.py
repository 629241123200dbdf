"""Six scripted agents change examples/shop at once: `make demo`.

Every result that it prints was read from the cluster. If the story goes otherwise, it exits with 1.
"""

import argparse
import json
import os
import subprocess
import sys
import textwrap
import time
from functools import partial

from hack.node import STATE
from hack.tools import say
from tests.support.cluster import KubectlError, Namespace, operator
from tests.support.shop import EXAMPLE, Shop
from tests.support.upstream import Upstream

SERVERS = ("invoice-rounding", "session-expiry", "product-stock")
HOLDER, WAITER, TRESPASSER, SLEEPER = "invoice-rounding", "refunds", "sale-banner", "returns-policy"
LANDING = (*SERVERS, WAITER, SLEEPER)
METRICS = ("fence_decisions", "stale_submissions", "reclaims", "landings")


class Surprise(Exception):
    """The cluster did something other than the story says."""


def expect(holds, what):
    if not holds:
        raise Surprise(f"Expected {what}.")


def styled(text, code):
    plain = not sys.stdout.isatty() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return text if plain else f"\x1b[{code}m{text}\x1b[0m"


def chapter(title):
    print(f"\n{styled(title, '1;32')}", flush=True)


def tell(text):
    print(textwrap.indent(text, "  "), flush=True)


def quote(text):
    for line in text.strip("\n").splitlines():
        tell(f"  {styled(line.rstrip(), '36')}")


def set_up(ns):
    """Starts afresh, in place of an earlier run."""
    if earlier := ns.get("namespace", ns.name):
        if earlier["metadata"]["labels"].get("app.kubernetes.io/created-by") != "hedgerow-demo":
            sys.exit(f"The namespace {ns.name} is not the demo's. Name another with --namespace.")
        say(f"Removing the namespace {ns.name} of the last run")
        ns.kubectl("delete", "wso", "--all", "--wait=false")
        ns.remove(wait=True)
    say(f"Starting a git server in the namespace {ns.name}, and pushing examples/shop/monorepo to it")
    ns.create().kubectl("label", "namespace", ns.name, "app.kubernetes.io/created-by=hedgerow-demo")
    origin = Upstream(ns).create("shop")
    ns.apply(origin.secret())
    shop = Shop.example(ns, origin, ready=False)
    status = ns.until(
        lambda: (s := shop.status()).get("reason") in ("Ready", "TargetRewritten") and s, "shop"
    )
    if status["reason"] == "TargetRewritten":
        say("The ledger outlived the last run and sees a rewritten history; acknowledging that")
        shop.configure(acknowledge=status["haltToken"])
    ns.until_ready("hrepo", "shop")
    return shop


def hand_out(shop):
    chapter("1. Six agents get a task each, in one repository")
    *first, last = sorted((EXAMPLE / "tasks").iterdir())
    shop.ns.apply(*(file.read_text() for file in first))
    shop.ns.kubectl("wait", "--for=condition=Claimed", f"wso/{HOLDER}", "--timeout=1m")
    shop.ns.apply(last.read_text())
    columns = "TASK:.metadata.name,PATHS:.spec.paths,RESOURCES:.spec.resources"
    quote(shop.ns.kubectl("get", "wso", f"-ocustom-columns={columns}"))


def wait_in_line(shop):
    chapter("2. Two claims overlap, so the later one waits")
    message = shop.until(WAITER, phase="Waiting", reason="ClaimHeld")["message"]
    expect(HOLDER in message, f"{WAITER} to wait for {HOLDER}, but: {message}")
    tell(f"{WAITER} is Waiting: {message}")


def freeze(shop):
    chapter("3. One agent's node hangs")
    # The others too, so that a slow start of theirs does not use up this pod's grace period.
    *_, pod = map(shop.until_thinking, (*SERVERS, TRESPASSER, SLEEPER))
    rest_of_log = shop.follow(pod)
    shop.ns.freeze(pod)
    task = shop.ns.get("wso", SLEEPER)
    tell(f"{pod} has a commit that it has not pushed. We freeze every process in the pod,")
    tell(f"the sidecar too, so nothing renews its lease of {task['spec']['lease']}.")
    return pod, task["status"]["generation"], rest_of_log


def visit(ns, pod):
    """The port of the pod's Service, and what the shop answers on it."""
    port = ns.kubectl("get", "service", pod, "-ojsonpath={.spec.ports[0].port}")
    return port, json.loads(ns.exec(pod, "curl", "-fsS", f"localhost:{port}/health", container="runner"))


def serve_side_by_side(shop):
    chapter("4. Three agents listen on one port, and each migrates a database")
    pods = [shop.until_thinking(name) for name in SERVERS]
    ports, databases = set(), []
    for pod in pods:
        port, health = shop.ns.until(partial(visit, shop.ns, pod), f"the server of {pod}", 30)
        ports.add(port)
        databases.append(set(health["migrations"]))
    shared = set.intersection(*databases)
    expect(len(ports) == 1, f"one port, not {ports}")
    for pod, migrations in zip(pods, databases, strict=True):
        expect(len(migrations - shared) == 1, f"{pod} to see only its own migration, not {migrations}")
        tell(f"{pod:26} answers on :{port}; only its database has {min(migrations - shared)}")
    for pod in pods:
        shop.go_on(pod)
    tell("They push. Their changes are merged and tested while we go on.")


def trespass(shop):
    chapter("5. One agent changes a file outside its claim")
    pod = shop.until_thinking(TRESPASSER)
    rest_of_log = shop.follow(pod)
    shop.go_on(pod)
    tell(f"{pod} runs git push:")
    quote(printed := rest_of_log())
    expect("Rejected" in printed and "payments/invoices.py" in printed, "the push to name the trespass")
    shop.until(TRESPASSER, phase="Failed")
    shop.ns.until(lambda: shop.phases(TRESPASSER) == ["Rejected"], "a Rejected candidate")


def wake(shop, pod, generation, rest_of_log):
    chapter("6. The frozen agent is taken over, wakes up, and pushes")
    status = shop.until(SLEEPER, generation=generation + 1)
    tell(f"Its lease ran out: {SLEEPER} is at generation {status['generation']}, as {status['attempt']}.")
    stopping = shop.ns.until(
        lambda: shop.ns.get("pod", pod)["metadata"].get("deletionGracePeriodSeconds"), f"{pod} to be deleted"
    )
    shop.ns.thaw(pod)
    tell(f"We thaw {pod} within its grace period of {stopping} s. It runs git push:")
    quote(printed := rest_of_log())
    expect("Fenced" in printed, "the late push to be fenced")


def land(shop):
    chapter("7. The rest lands, each change tested with all that landed before it")
    statuses = {}

    def news():
        found = {task["metadata"]["name"]: task["status"] for task in shop.ns.list("wso")}
        fresh = [name for name in LANDING if name not in statuses]
        return {name: found[name] for name in fresh if at_rest(found[name])}

    def at_rest(status):
        return status["phase"] in ("Landed", "Failed") or status["reason"] == "NeedsReview"

    while len(statuses) < len(LANDING):
        for name, status in shop.ns.until(news, "the next landing", 180).items():
            expect(status["phase"] == "Landed", f"{name} to land, but: {status['message']}")
            tell(f"{name:17} {status['message']}, at generation {status['generation']}")
            statuses[name] = status
    since_holder = shop.origin.git("rev-list", shop.candidates(WAITER)[-1]["spec"]["base"]).split()
    expect(statuses[HOLDER]["commit"] in since_holder, f"{WAITER} to start from the work of {HOLDER}")
    migrations = shop.origin.git("ls-tree", "--name-only", "main:payments/migrations").split()
    tell(f"{WAITER} started from the work of {HOLDER}, so their migrations are in order:")
    quote("\n".join(migrations))
    shop.ns.until(lambda: shop.phases(SLEEPER) == ["Fenced", "Landed"], f"both verdicts on {SLEEPER}")


def counters(ns):
    """`{series: value}` for those that have counted, without the label that names the repository."""
    found = {}
    for sample in operator.samples():
        labels = dict(sample.labels)
        wanted = sample.name in (f"hedgerow_{name}_total" for name in METRICS)
        if wanted and sample.value and labels.pop("repository") == f"{ns.name}/shop":
            rest = ",".join(f'{key}="{value}"' for key, value in labels.items() if value)
            found[sample.name + (f"{{{rest}}}" if rest else "")] = sample.value
    return found


def sum_up(shop):
    chapter("The candidates")
    columns = "TASK:.spec.ownership,GENERATION:.spec.generation,PHASE:.status.phase,MESSAGE:.status.message"
    quote(shop.ns.kubectl("get", "ic", f"-ocustom-columns={columns}"))
    chapter("The upstream's log")
    attempt = "%(trailers:key=Hedgerow-Attempt,valueonly,separator=)"
    quote("\n".join(shop.origin.log(f"%h %<(34)%s {attempt}")))
    expect(sorted(shop.landed()) == sorted(LANDING), f"one commit each of {', '.join(LANDING)}")
    chapter("The fencing metrics")
    found = counters(shop.ns)
    quote("\n".join(f"{series} {value:g}" for series, value in found.items()))
    expect(found.get("hedgerow_stale_submissions_total") == 1, "one stale submission to be counted")
    expect(found.get("hedgerow_landings_total") == len(LANDING), "every landing to be counted")


def suggest(ns, seconds):
    chapter(f"That took {seconds:.0f} s. The cluster is still up; try this next")
    commands = {
        ". .cluster/env": "gives your shell the cluster",
        f"kubectl -n {ns.name} get hedgerow": "the repository, its tasks and their candidates",
        f"hedgerow -n {ns.name} history {SLEEPER}": "the takeover, attempt by attempt",
        f"hedgerow -n {ns.name} why {TRESPASSER}": "what went wrong, and the way on",
        "make down": "removes the cluster",
    }
    for command, remark in commands.items():
        tell(f"{command:{max(map(len, commands))}}  # {remark}")
    tell("\ndocs/tutorial.md goes on to a task of your own, and examples/ten-agents to a busier day.")


def main():
    parser = argparse.ArgumentParser(prog="python -m hack.demo", description=__doc__)
    parser.add_argument("--namespace", default="demo", help="where to run it (default: demo)")
    ns = Namespace(parser.parse_args().namespace)
    if not (STATE / "env").exists():
        sys.exit("Missing: a cluster. Run: make demo")
    try:
        shop = set_up(ns)
        began = time.monotonic()
        hand_out(shop)
        wait_in_line(shop)
        frozen = freeze(shop)
        serve_side_by_side(shop)
        trespass(shop)
        wake(shop, *frozen)
        land(shop)
        sum_up(shop)
    except (Surprise, KubectlError, TimeoutError, subprocess.TimeoutExpired) as error:
        report = STATE / "demo-failure.log"
        report.write_text(ns.dump())
        cause = str(error).partition("\n")[0]
        sys.exit(f"\nThe demo failed. {cause}\nResources, events and logs are in {report}")
    suggest(ns, time.monotonic() - began)


if __name__ == "__main__":
    main()
