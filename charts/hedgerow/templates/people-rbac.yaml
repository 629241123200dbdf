{{- $write := list "create" "update" "patch" "delete" "deletecollection" }}
{{- $tasks := dict "resources" (list "workspaceownerships") "verbs" $write }}
{{- $approve := dict "resources" (list "integrationcandidates") "verbs" (list "approve" "patch") }}
{{- $rest := dict "resources" (list "repositories" "integrationcandidates") "verbs" $write }}
{{- range $role, $rules := dict "viewer" list "author" (list $tasks) "approver" (list $approve) "admin" (list $tasks $approve $rest) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $.Release.Name }}-{{ $role }}
  labels: {{- include "hedgerow.labels" $ | nindent 4 }}
rules:
  - apiGroups: [hedgerow.dev]
    resources: [repositories, workspaceownerships, integrationcandidates]
    verbs: [get, list, watch]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [get, list, watch]
  # A token of these accounts opens the namespace's ledgers at the gateway, and nothing else.
  {{- $accounts := concat (list "hedgerow-ledger-viewer") (ternary (list "hedgerow-ledger-admin") list (eq $role "admin")) }}
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: {{ toJson $accounts }}
    verbs: [get]
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: {{ toJson $accounts }}
    verbs: [create]
  {{- range $rules }}
  - apiGroups: [hedgerow.dev]
    resources: {{ toJson .resources }}
    verbs: {{ toJson .verbs }}
  {{- end }}
{{- end }}
