"""Write docs/metrics.md from the operator's metrics: `python -m hack.metrics`."""

from prometheus_client.metrics import MetricWrapperBase

from hack.tools import ROOT
from hedgerow import metrics

PAGE = ROOT / "docs/metrics.md"
HEAD = """\
# Metrics

<!-- Generated from operator/hedgerow/metrics.py by `make crds`. -->

The operator serves these at `/metrics` on port 8080, beside the usual `process_*` and `python_*` series.
[Install](install.md#monitoring) says how to scrape them. The [runbook](runbook.md) explains the alerts.

`repository` is `<namespace>/<name>`. The other labels take their values from small fixed sets, and `reason`
is the word that the task, candidate or `Repository` shows. Counters go back to 0 when the operator starts.

A series with a `reason` may first appear at 1, a step that `increase` does not see. The counters of
verdicts, reclaims and delivery errors have some series at 0 from the start, so sum first:
`increase(sum by (repository) (hedgerow_delivery_errors_total)[1h:])`.

| Metric | Type | Labels | Meaning |
|---|---|---|---|
"""


def page() -> str:
    rows = []
    for metric in vars(metrics).values():
        if isinstance(metric, MetricWrapperBase):
            [family] = metric.describe()
            name = family.name + "_total" * (family.type == "counter")
            labels = ", ".join(f"`{label}`" for label in metric._labelnames)
            rows.append(f"| `{name}` | {family.type} | {labels} | {family.documentation} |\n")
    return HEAD + "".join(sorted(rows))


if __name__ == "__main__":
    PAGE.write_text(page())
