{{/* The labels that the ServiceMonitor gives to this release's series. */}}
{{- define "hedgerow.series" -}}
job="{{ .Release.Name }}",namespace="{{ .Release.Namespace }}"
{{- end }}

{{/* Lays files/dashboard.yaml out as Grafana's JSON. Each row's panels share its width. */}}
{{- define "hedgerow.dashboard" -}}
{{- $source := tpl (.Files.Get "files/dashboard.yaml") . | fromYaml }}
{{- $prometheus := dict "type" "prometheus" "uid" "${datasource}" }}
{{- $panels := list }}
{{- $y := 0 }}
{{- range $row := $source.rows }}
  {{- $width := div 24 (len $row.panels) }}
  {{- range $x, $panel := $row.panels }}
    {{- $targets := list }}
    {{- range $legend, $expr := $panel.queries }}
      {{- $targets = append $targets (dict "refId" (printf "%c" (add 65 (len $targets))) "expr" $expr
        "legendFormat" ($legend | replace "<" "{{" | replace ">" "}}") "instant" (eq $row.type "stat") "datasource" $prometheus) }}
    {{- end }}
    {{- $steps := list (dict "color" "green" "value" nil) }}
    {{- range $panel.colours }}{{ $steps = append $steps . }}{{ end }}
    {{- $defaults := dict "unit" ($panel.unit | default "short") "min" 0 "thresholds" (dict "mode" "absolute" "steps" $steps) }}
    {{- $panels = append $panels (dict "id" (add1 (len $panels)) "type" $row.type "title" $panel.title "description" ($panel.about | default "")
      "gridPos" (dict "x" (mul $x $width) "y" $y "w" $width "h" $row.height) "interval" "1m"
      "datasource" $prometheus "targets" $targets "fieldConfig" (dict "defaults" $defaults "overrides" list)) }}
  {{- end }}
  {{- $y = add $y $row.height }}
{{- end }}
{{- $name := include "hedgerow.qualified" . }}
{{- merge (dict "panels" $panels "title" (printf "Hedgerow (%s)" $name) "uid" (printf "hedgerow-%s" (sha256sum $name | trunc 12))) $source.dashboard | toPrettyJson }}
{{- end }}
