# templates/_dashboard.tpl lays this out. A query's key is its legend, in which <name> is a label's value.
# Counters are summed before `rate`, so that it also sees the first step of a series that is new.
# {{ $operator := printf "{%s}" (include "hedgerow.series" .) }}
# {{ $chosen := printf "{%s,repository=~\"$repository\"}" (include "hedgerow.series" .) }}
dashboard:
  schemaVersion: 39
  tags: [hedgerow]
  refresh: 1m
  graphTooltip: 1
  time: {from: now-6h, to: now}
  templating:
    list:
      - {name: datasource, label: Prometheus, type: datasource, query: prometheus}
      - name: repository
        label: Repository
        type: query
        datasource: {type: prometheus, uid: "${datasource}"}
        query: label_values(hedgerow_landings_total{{ $operator }}, repository)
        refresh: 2
        sort: 1
        multi: true
        includeAll: true
        allValue: .+
        current: {text: All, value: $__all}

rows:
  - type: stat
    height: 4
    panels:
      - title: Operator up
        colours: [{color: red, value: 0}, {color: green, value: 1}]
        queries:
          up: max(up{{ $operator }}) or vector(0)
      - title: Repositories with a problem
        colours: [{color: red, value: 1}]
        queries:
          problems: sum(hedgerow_repository_problem{{ $chosen }}) or vector(0)
      - title: Landed
        about: In the chosen time.
        queries:
          landed: round(sum(increase(hedgerow_landings_total{{ $chosen }}[$__range])))
      - title: Stale submissions
        about: In the chosen time. Each was fenced.
        colours: [{color: orange, value: 1}]
        queries:
          stale: round(sum(increase(hedgerow_stale_submissions_total{{ $chosen }}[$__range])))
      - title: Oldest waiter
        unit: s
        colours: [{color: orange, value: {{ int .Values.monitoring.thresholds.waitSeconds }}}]
        queries:
          oldest: max(hedgerow_oldest_wait_seconds{{ $chosen }})
      - title: Volume used
        about: Its space or its inodes, whichever is fuller.
        unit: percentunit
        colours: [{color: orange, value: 0.8}, {color: red, value: 0.95}]
        queries:
          used: >-
            1 - min(hedgerow_volume_free_inodes{{ $operator }} / hedgerow_volume_inodes
            < hedgerow_volume_free_bytes / hedgerow_volume_size_bytes
            or hedgerow_volume_free_bytes{{ $operator }} / hedgerow_volume_size_bytes)

  - type: timeseries
    height: 8
    panels:
      - title: Unfinished tasks
        queries:
          <phase>: sum by (phase) (hedgerow_claims{{ trimSuffix "}" $chosen }},phase!~"Landed|Failed"})
      - title: Time in line for a claim
        unit: s
        queries:
          90th percentile: histogram_quantile(0.9, sum by (le) (rate(hedgerow_claim_wait_seconds_bucket{{ $chosen }}[$__rate_interval])))
          oldest in <repository>: max by (repository) (hedgerow_oldest_wait_seconds{{ $chosen }})
      - title: Reclaims a minute
        about: Attempts that were taken from their holder.
        queries:
          <reason>: 60 * sum by (reason) (rate(hedgerow_reclaims_total{{ $chosen }}[$__rate_interval]))

  - type: timeseries
    height: 8
    panels:
      - title: Candidates in the queue
        queries:
          <repository>: max by (repository) (hedgerow_queue_depth{{ $chosen }})
      - title: Time in checks, 90th percentile
        unit: s
        queries:
          <result>: histogram_quantile(0.9, sum by (result, le) (rate(hedgerow_check_duration_seconds_bucket{{ $chosen }}[$__rate_interval])))
      - title: Checks a minute
        queries:
          <result>: 60 * sum by (result) (rate(hedgerow_check_duration_seconds_count{{ $chosen }}[$__rate_interval]))
          disrupted: 60 * sum(rate(hedgerow_check_disruptions_total{{ $chosen }}[$__rate_interval]))
          flaky: 60 * sum(rate(hedgerow_flaky_checks_total{{ $chosen }}[$__rate_interval]))

  - type: timeseries
    height: 8
    panels:
      - title: Verdicts a minute
        queries:
          <verdict>: 60 * sum by (verdict) (rate(sum by (repository, verdict) (hedgerow_fence_decisions_total{{ $chosen }})[$__rate_interval:]))
      - title: Time in the gate and the fence, 90th percentile
        unit: s
        queries:
          fence: histogram_quantile(0.9, sum by (le) (rate(hedgerow_fence_duration_seconds_bucket{{ $chosen }}[$__rate_interval])))
          gate: histogram_quantile(0.9, sum by (le) (rate(hedgerow_gate_duration_seconds_bucket{{ $chosen }}[$__rate_interval])))
      - title: Deliveries a minute
        queries:
          errors: 60 * sum(rate(sum by (repository) (hedgerow_delivery_errors_total{{ $chosen }})[$__rate_interval:]))
          landed: 60 * sum(rate(hedgerow_landings_total{{ $chosen }}[$__rate_interval]))

  - type: timeseries
    height: 8
    panels:
      - title: Problems
        about: What keeps each repository from landing changes.
        queries:
          <repository> <reason>: max by (repository, reason) (hedgerow_repository_problem{{ $chosen }})
          all: sum(hedgerow_repository_problem{{ $chosen }}) or vector(0)
      - title: Free on the volume
        unit: bytes
        queries:
          free: min(hedgerow_volume_free_bytes{{ $operator }})
      - title: Memory
        unit: bytes
        queries:
          memory: max(process_resident_memory_bytes{{ $operator }})
      - title: Processor
        about: The operator's own process, without git. Its Python runs on one core at a time.
        unit: percentunit
        queries:
          operator: sum(rate(process_cpu_seconds_total{{ $operator }}[$__rate_interval]))
