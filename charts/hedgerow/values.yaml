# The operator's image. Sidecars and checkout containers use it too, so every node must be able to pull it.
image:
  # Required: where you pushed it.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The namespaces to serve. Empty: all. Otherwise the operator has rights in these alone.
namespaces: []

logLevel: INFO

# More environment variables for the operator, such as HTTPS_PROXY and NO_PROXY.
extraEnv: []

# The volume with the ledgers. Uninstalling keeps it. A StatefulSet's volume cannot be changed by an upgrade.
storage:
  size: 20Gi
  # Default: the cluster's default class.
  className: ""

# A ServiceMonitor, alerts and a Grafana dashboard. The first two need the Prometheus Operator's CRDs.
monitoring:
  enabled: false
  # What your Prometheus selects them by, such as `release: kube-prometheus-stack`.
  labels: {}
  # Where your people read docs/runbook.md. Each alert links to its entry.
  runbookUrl: docs/runbook.md
  thresholds:
    # How long a task may wait for its claim.
    waitSeconds: 3600
    # How many reclaims in 15 minutes, in one repository, are a storm.
    reclaims: 10
    # How long nine fences in ten may take.
    fenceSeconds: 1

resources:
  requests:
    cpu: 100m
    memory: 256Mi

podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
