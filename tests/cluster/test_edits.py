"""What a platform team does to a `Repository` that is at work: edit it, delete it, make it again."""

import time

from tests.support.cluster import resource
from tests.support.shop import Shop

FILES = {"src/a.txt": "a\n"}
RULES = "hedgerow.dev/network"


def another(upstream, ns):
    origin = upstream.create(f"{ns.name}-other")
    origin.commit(FILES)
    return origin


def add(ns, name, origin):
    ns.apply(resource("Repository", name, {"upstream": origin.spec()}))


def until(ns, name, reason):
    def answered():
        found = ns.get("hrepo", name)
        status = found.get("status", {})
        return status.get("observedGeneration") == found["metadata"]["generation"] and status["reason"]

    ns.until(lambda: answered() == reason, f"{name} to be {reason}", 20)


def test_a_repository_that_is_edited_onto_anothers_branch_gets_it_once_that_one_is_gone(
    ns, origin, upstream, operator
):
    shop, other = Shop(ns, origin, FILES), another(upstream, ns)
    add(ns, "other", other)
    until(ns, "other", "Ready")
    shop.configure(upstream=other.spec())
    until(ns, "shop", "DuplicateTarget")
    ns.delete("hrepo", "other")
    until(ns, "shop", "TargetRewritten")


def test_a_branch_has_one_repository_through_an_edit_that_is_taken_back(ns, origin, upstream, operator):
    shop, other = Shop(ns, origin, FILES), another(upstream, ns)
    add(ns, "other", other)
    until(ns, "other", "Ready")
    shop.configure(upstream=other.spec())
    until(ns, "shop", "DuplicateTarget")
    add(ns, "third", origin)
    ns.until(lambda: ns.status("hrepo", "third").get("reason") in ("Ready", "DuplicateTarget"), "an answer")
    shop.configure(upstream=origin.spec())
    until(ns, "shop", "Ready")
    until(ns, "third", "DuplicateTarget")


def test_a_restart_gives_no_branch_to_another_and_silences_no_alert(ns, origin, upstream, operator):
    shop, other = Shop(ns, origin, FILES), another(upstream, ns)
    time.sleep(1)  # Ages are in whole seconds.
    add(ns, "younger", other)
    until(ns, "younger", "Ready")
    shop.configure(upstream=other.spec())
    until(ns, "shop", "DuplicateTarget")
    operator.kill()
    ns.apply(Shop.manifest("a", repository="younger", paths=["src"]))
    shop.until("a", phase="Running", timeout=20)
    until(ns, "shop", "DuplicateTarget")

    def problems():
        return operator.metric("hedgerow_repository_problem", repository=f"{ns.name}/shop")

    ns.until(problems, "its problem to be counted", 10)
    ns.delete("hrepo", "shop")
    ns.until(lambda: not problems(), "its problem to go with it", 10)


def test_a_pod_that_outlives_its_repository_may_reach_the_gateway_once_that_is_made_again(
    ns, origin, operator
):
    shop = Shop(ns, origin, FILES)
    shop.task("a", "sleep 600", paths=["src"], ports=[{"name": "web", "port": 8080}])
    pod = shop.until("a", phase="Running")["attempt"]
    name = ns.get("pod", pod)["metadata"]["labels"][RULES]
    rules = ns.get("networkpolicy", name)["spec"]
    ns.delete("hrepo", "shop")
    shop.until("a", reason="RepositoryNotFound")
    Shop(ns, origin)
    shop.until("a", reason="Working", attempt=pod)
    assert ns.until(lambda: ns.get("networkpolicy", name), "its NetworkPolicy", 10)["spec"] == rules


def test_accounts_that_a_quota_refuses_are_asked_for_less_and_less_often(ns, origin, operator):
    ns.kubectl("create", "quota", "accounts", "--hard=count/serviceaccounts=1")
    ns.until(lambda: ns.status("quota", "accounts").get("used"), "the quota")
    Shop(ns, origin, FILES)

    def refusals():
        return sum(ns.name in line and "exceeded quota" in line for line in operator.log().splitlines())

    time.sleep(4)
    before = refusals()
    time.sleep(6)
    assert 0 < before <= refusals() <= before + 2
    ns.delete("quota", "accounts")
    ns.until(lambda: ns.get("serviceaccount", "hedgerow-ledger-viewer"), "the account")
