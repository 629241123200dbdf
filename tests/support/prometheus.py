"""A real Prometheus on loopback that scrapes the cluster's operator, with the chart's alerts."""

import json
import math
import re
import subprocess
import time
from contextlib import ExitStack, contextmanager
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from hack.cluster import KUBECTL, NAMESPACE
from tests.support import chart, programs
from tests.support.cluster import operator


class Prometheus:
    def __init__(self, address):
        self._address = address
        self._since = time.time()

    def get(self, call, **query):
        try:
            url = f"http://{self._address}/api/v1/{call}?{urlencode(query)}"
            with build_opener(ProxyHandler({})).open(url, timeout=60) as answer:
                return json.load(answer)["data"]
        except HTTPError as error:
            if error.code != 503:
                raise AssertionError(f"{query}: {error.read().decode()}") from None
            return {"result": []}  # It is still starting.

    def until(self, expression):
        operator.system.until(lambda: self.get("query", query=expression)["result"], expression)

    def peaks(self, repository):
        """By panel and legend, the highest value that the dashboard has shown."""
        variables = {"$repository": repository, "$__rate_interval": "1h", "$__range": "1h"}
        peaks = {}
        for panel in chart.dashboard()["panels"]:
            for target in panel["targets"]:
                query = re.sub(r"\$\w+", lambda name: variables[name[0]], target["expr"])
                found = self.get("query_range", query=query, start=self._since, end=time.time(), step=1)
                numbers = {
                    re.sub(r"{{(\w+)}}", lambda n, s=series: s["metric"][n[1]], target["legendFormat"]): [
                        float(value) for _, value in series["values"] if not math.isnan(float(value))
                    ]
                    for series in found["result"]
                }
                # Only a repository that has had a problem has a series for it.
                optional = panel["title"] == "Problems" and "reason" in target["legendFormat"]
                assert optional or any(numbers.values()), f"{panel['title']} shows nothing for {query}"
                peaks |= {(panel["title"], legend): max(each) for legend, each in numbers.items() if each}
        return peaks

    def expect_the_demo(self, repository):
        self.until(f'ALERTS{{alertname="HedgerowStaleSubmissions",repository="{repository}"}}')
        self.until(f'hedgerow_landings_total{{repository="{repository}"}} offset 2s >= 5')
        [group] = self.get("rules")["groups"]
        assert {rule["health"] for rule in group["rules"]} == {"ok"}
        ours = self.get("query", query=f'ALERTS{{repository="{repository}",alertstate="firing"}}')["result"]
        assert [alert["metric"]["alertname"] for alert in ours] == ["HedgerowStaleSubmissions"]

        chooser = chart.dashboard()["templating"]["list"][1]["query"]
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", chooser).groups()
        assert repository in self.get(f"label/{label}/values", **{"match[]": series})

        peaks = self.peaks(repository)
        assert (peaks["Operator up", "up"], peaks["Stale submissions", "stale"]) == (1, 1)
        assert peaks["Landed", "landed"] in (5, 6)  # `increase` extrapolates.
        assert 0 < peaks["Volume used", "used"] < 1
        # The first four each happened just once.
        for line in [
            ("Reclaims a minute", "LeaseExpired"),
            ("Verdicts a minute", "Fenced"),
            ("Verdicts a minute", "Rejected"),
            ("Unfinished tasks", "Waiting"),
            ("Checks a minute", "passed"),
            ("Deliveries a minute", "landed"),
            ("Candidates in the queue", repository),
            ("Oldest waiter", "oldest"),
        ]:
            assert peaks[line] > 0, line


def _start(stack, log, pattern, *command):
    """The address on which it says that it listens."""
    with log.open("w") as output:
        process = stack.enter_context(subprocess.Popen(command, stdout=output, stderr=output))
    stack.callback(process.kill)
    return operator.system.until(lambda: re.search(pattern, log.read_text()), f"{pattern} in {log}")[1]


@contextmanager
def scraping(folder):
    with ExitStack() as stack:
        forward = (*KUBECTL, "--namespace", NAMESPACE, "port-forward", "service/hedgerow", ":metrics")
        target = _start(stack, folder / "forward.log", r"from (127\.0\.0\.1:\d+)", *forward)
        # The labels that a ServiceMonitor gives.
        static = {"targets": [target], "labels": {"namespace": NAMESPACE}}
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": ["alerts.json"],
            "scrape_configs": [{"job_name": "hedgerow", "static_configs": [static]}],
        }
        (folder / "alerts.json").write_text(json.dumps(chart.alerts()))
        (folder / "prometheus.json").write_text(json.dumps(config))
        flags = (f"--config.file={folder}/prometheus.json", f"--storage.tsdb.path={folder}/series")
        command = (programs.prometheus(), *flags, "--web.listen-address=127.0.0.1:0")
        prometheus = Prometheus(
            _start(stack, folder / "prometheus.log", r"address=(127\.0\.0\.1:[1-9]\d*)\s", *command)
        )
        prometheus.until("up == 1")
        yield prometheus
