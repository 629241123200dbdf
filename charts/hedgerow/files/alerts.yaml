# docs/runbook.md has an entry for each. Counters are summed before `increase`, so that it also sees
# the first step of a series that is new: one with a new reason, or from a new pod.
# {{ $ours := include "hedgerow.series" . }}{{ $limit := .Values.monitoring.thresholds }}
# {{ $repository := "{{ $labels.repository }}" }}{{ $halts := "TargetRewritten|UnexplainedCommit|LedgerChanged|MergedOutsideContract|MergedUntested" }}
alerts:
  - alert: HedgerowOperatorDown
    expr: absent(up{ {{- $ours -}} } == 1) or sum(changes(process_start_time_seconds{ {{- $ours -}} }[30m])) by (job, namespace) >= 4
    for: 5m
    severity: critical
    summary: The operator is down or keeps restarting, so nothing is granted or landed.

  - alert: HedgerowUnexplainedRefChange
    expr: max by (namespace, repository, reason) (hedgerow_repository_problem{ {{- $ours }},reason=~"{{ $halts }}"}) == 1
    severity: critical
    summary: "{{ $repository }} is halted: its target or its ledger changed in a way that no receipt explains."

  # One alert, even if the cause changes or clears for a moment between tries.
  - alert: HedgerowDeliveryStalled
    expr: max by (namespace, repository) (max_over_time(hedgerow_repository_problem{ {{- $ours }},reason!~"{{ $halts }}|TargetRed"}[2m])) == 1
    for: 10m
    severity: critical
    summary: "{{ $repository }} cannot land changes. Its Ready condition says why."

  - alert: HedgerowTargetRed
    expr: max by (namespace, repository) (max_over_time(hedgerow_repository_problem{ {{- $ours }},reason="TargetRed"}[2m])) == 1
    for: 10m
    severity: warning
    summary: "The target of {{ $repository }} fails its own checks."

  - alert: HedgerowStaleSubmissions
    expr: increase(sum by (namespace, repository) (hedgerow_stale_submissions_total{ {{- $ours -}} })[15m:]) > 0
    severity: warning
    summary: "An attempt at {{ $repository }} submitted after it was taken over. It was fenced."

  - alert: HedgerowOldestWaiter
    expr: max by (namespace, repository) (hedgerow_oldest_wait_seconds{ {{- $ours -}} }) > {{ int $limit.waitSeconds }}
    for: 5m
    severity: warning
    summary: "A task of {{ $repository }} has waited over {{ int $limit.waitSeconds }} s for its claim."

  - alert: HedgerowReclaimStorm
    expr: increase(sum by (namespace, repository) (hedgerow_reclaims_total{ {{- $ours -}} })[15m:]) >= {{ int $limit.reclaims }}
    severity: warning
    summary: "{{ $repository }} keeps taking attempts from their holders."

  - alert: HedgerowSlowFences
    expr: >-
      histogram_quantile(0.9, sum by (namespace, repository, le) (rate(hedgerow_fence_duration_seconds_bucket{ {{- $ours -}} }[15m])))
      > {{ $limit.fenceSeconds }}
      and sum by (namespace, repository) (increase(hedgerow_fence_duration_seconds_count{ {{- $ours -}} }[15m])) >= 3
    for: 5m
    severity: warning
    summary: "Fences of {{ $repository }} take over {{ $limit.fenceSeconds }} s."

  - alert: HedgerowDiskFilling
    expr: >-
      min by (namespace) (hedgerow_volume_free_bytes{ {{- $ours -}} } / hedgerow_volume_size_bytes) < 0.2
      or min by (namespace) (hedgerow_volume_free_inodes{ {{- $ours -}} } / hedgerow_volume_inodes) < 0.2
    for: 15m
    severity: warning
    summary: Less than 20% of the ledger volume's space or inodes is free.

  - alert: HedgerowDiskFull
    expr: >-
      min by (namespace) (hedgerow_volume_free_bytes{ {{- $ours -}} } / hedgerow_volume_size_bytes) < 0.05
      or min by (namespace) (hedgerow_volume_free_inodes{ {{- $ours -}} } / hedgerow_volume_inodes) < 0.05
    for: 1m
    severity: critical
    summary: Less than 5% of the ledger volume's space or inodes is free. When it is full, nothing lands.
