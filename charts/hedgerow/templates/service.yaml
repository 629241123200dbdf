apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "hedgerow.labels" . | nindent 4 }}
spec:
  selector: {{- include "hedgerow.selector" . | nindent 4 }}
  ports:
    - {name: gateway, port: 443, targetPort: gateway, appProtocol: https}
    - {name: metrics, port: 8080, targetPort: metrics, appProtocol: http}
