apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
featureGates:
  KubeletCrashLoopBackOffMax: true
# Tests kill the operator again and again; it should not wait minutes to restart.
kubeadmConfigPatches:
  - |
    kind: KubeletConfiguration
    maxPods: 250
    crashLoopBackOff:
      maxContainerRestartPeriod: 5s
