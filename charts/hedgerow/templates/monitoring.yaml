{{- if .Values.monitoring.enabled }}
{{- $labels := merge (include "hedgerow.labels" . | fromYaml) .Values.monitoring.labels -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "hedgerow.selector" . | nindent 6 }}
  endpoints:
    - {port: metrics, path: /metrics, interval: 30s}
---
{{- $rules := list }}
{{- range $alert := (tpl (.Files.Get "files/alerts.yaml") . | fromYaml).alerts }}
{{- $notes := dict "summary" $alert.summary "runbook_url" (printf "%s#%s" $.Values.monitoring.runbookUrl (lower $alert.alert)) }}
{{- $rules = append $rules (merge (pick $alert "alert" "expr" "for") (dict "labels" (pick $alert "severity") "annotations" $notes)) }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  groups:
    - name: hedgerow
      rules: {{- toYaml $rules | nindent 8 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml (merge (dict) $labels (dict "grafana_dashboard" "1")) | nindent 4 }}
data:
  {{ include "hedgerow.qualified" . }}.json: |
    {{- include "hedgerow.dashboard" . | nindent 4 }}
{{- end }}
