{{- define "hedgerow.namespacedRules" -}}
# `patch` is for their finalizer.
- apiGroups: [hedgerow.dev]
  resources: [repositories, workspaceownerships]
  verbs: [get, list, watch, patch]
- apiGroups: [hedgerow.dev]
  resources: [integrationcandidates]
  verbs: [get, list, watch, create, delete]
- apiGroups: [hedgerow.dev]
  resources: [repositories/status, workspaceownerships/status, integrationcandidates/status]
  verbs: [patch]
# For owner references that block deletion.
- apiGroups: [hedgerow.dev]
  resources: [repositories/finalizers, workspaceownerships/finalizers, integrationcandidates/finalizers]
  verbs: [update]
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [pods/log, secrets]
  verbs: [get]
- apiGroups: [""]
  resources: [services]
  verbs: [create, delete]
- apiGroups: [""]
  resources: [serviceaccounts]
  verbs: [create]
- apiGroups: [""]
  resources: [serviceaccounts]
  resourceNames: [hedgerow-ledger-viewer, hedgerow-ledger-admin]
  verbs: [get, patch]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, watch, create, delete]
- apiGroups: [networking.k8s.io]
  resources: [networkpolicies]
  verbs: [list, create, delete]
{{- end }}

{{- define "hedgerow.subjects" -}}
- kind: ServiceAccount
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{- $name := printf "%s-operator" (include "hedgerow.qualified" .) -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "hedgerow.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "hedgerow.labels" . | nindent 4 }}
rules:
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  {{- if not .Values.namespaces }}
  {{- include "hedgerow.namespacedRules" . | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "hedgerow.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects: {{- include "hedgerow.subjects" . | nindent 2 }}
{{- range .Values.namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ quote . }}
  labels: {{- include "hedgerow.labels" $ | nindent 4 }}
rules: {{- include "hedgerow.namespacedRules" $ | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ quote . }}
  labels: {{- include "hedgerow.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: {{- include "hedgerow.subjects" $ | nindent 2 }}
{{- end }}
