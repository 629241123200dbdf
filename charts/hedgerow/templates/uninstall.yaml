{{- $name := printf "%s-uninstall" (.Release.Name | trunc 53) }}
{{- define "hedgerow.uninstallHook" -}}
helm.sh/hook: pre-delete
helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end -}}
# The Job runs as the operator, and needs only one more right: to stop it.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "hedgerow.labels" . | nindent 4 }}
  annotations: {{- include "hedgerow.uninstallHook" . | nindent 4 }}
rules:
  - apiGroups: [apps]
    resources: [statefulsets/scale]
    resourceNames: [{{ .Release.Name | quote }}]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "hedgerow.labels" . | nindent 4 }}
  annotations: {{- include "hedgerow.uninstallHook" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ .Release.Name }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "hedgerow.labels" . | nindent 4 }}
  annotations:
    {{- include "hedgerow.uninstallHook" . | nindent 4 }}
    helm.sh/hook-weight: "1"
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 240
  template:
    # Without the operator's labels, or its Service would send calls here.
    spec:
      {{- include "hedgerow.pod" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: uninstall
          {{- include "hedgerow.container" . | nindent 10 }}
          command: [python, -m, hedgerow.cluster.uninstall, {{ toJson .Release.Namespace }}, {{ toJson .Release.Name }}
            {{- range .Values.namespaces }}, {{ toJson . }}{{ end }}]
