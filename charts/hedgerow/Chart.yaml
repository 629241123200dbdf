apiVersion: v2
name: hedgerow
description: Lets many coding agents change one git repository at once.
type: application
version: 0.1.0
appVersion: 0.1.0
# ValidatingAdmissionPolicy, which guards approvals, is stable from 1.30.
kubeVersion: ">=1.30.0-0"
