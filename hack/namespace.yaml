apiVersion: v1
kind: Namespace
metadata:
  name: hedgerow-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
