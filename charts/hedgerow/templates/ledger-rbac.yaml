{{- $name := printf "%s-ledger" (include "hedgerow.qualified" .) -}}
# The gateway checks a token of its own on every call, so reaching it grants nothing.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "hedgerow.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames: ["https:{{ .Release.Name }}:gateway"]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "hedgerow.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
---
# A token for the API server would carry whatever the namespace grants to all its ServiceAccounts.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "hedgerow.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [serviceaccounts/token]
        resourceNames: [hedgerow-ledger-viewer, hedgerow-ledger-admin]
        operations: [CREATE]
  validations:
    - expression: >-
        object.spec.?audiences.orValue([]) == ['hedgerow'] &&
        object.spec.?expirationSeconds.orValue(3600) <= 600
      message: a token for the ledger must have the audience hedgerow alone, and last 10 minutes
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "hedgerow.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
