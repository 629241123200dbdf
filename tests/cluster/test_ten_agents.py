"""examples/ten-agents, as its README runs it."""

from itertools import combinations

from tests.support.manual import run_page
from tests.support.shop import Shop
from tests.support.upstream import Upstream


def test_ten_agents_all_land_in_a_valid_order_with_no_clash(ns, operator):
    origin = Upstream(ns).create("shop")
    ns.apply(origin.secret())
    shop = Shop.example(ns, origin)
    run_page("examples/ten-agents/README.md", ns)

    tasks = {task["metadata"]["name"]: task for task in ns.list("wso")}
    order, history = shop.landed(), origin.log("%H")[::-1]
    assert (len(tasks), sorted(order)) == (10, sorted(tasks))
    assert sorted(candidate["spec"]["ownership"] for candidate in ns.list("ic")) == sorted(tasks)

    def started_after(later, earlier):
        base, commit = shop.candidates(later)[0]["spec"]["base"], tasks[earlier]["status"]["commit"]
        return history.index(base) >= history.index(commit)

    def resources(name):
        return set(tasks[name]["spec"].get("resources", ()))

    dependants = [(name, first) for name in tasks for first in tasks[name]["spec"].get("dependsOn", ())]
    rivals = [(b, a) for a, b in combinations(order, 2) if resources(a) & resources(b)]
    assert (len(dependants), len(rivals)) == (3, 3)
    assert [pair for pair in dependants + rivals if not started_after(*pair)] == []
    for service in ("auth", "payments"):
        files = origin.git("ls-tree", "--name-only", f"main:{service}/migrations").split()
        assert [name[:4] for name in files] == ["0001", "0002", "0003"]
