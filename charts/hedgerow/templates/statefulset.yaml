apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "hedgerow.labels" . | nindent 4 }}
spec:
  replicas: 1
  serviceName: {{ .Release.Name }}
  # With OrderedReady, an upgrade waits for ever on a pod that is not ready.
  podManagementPolicy: Parallel
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Retain}
  selector:
    matchLabels: {{- include "hedgerow.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "hedgerow.labels" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "hedgerow.pod" . | nindent 6 }}
      # The pause container then reaps the orphans of git and ssh.
      shareProcessNamespace: true
      containers:
        - name: operator
          {{- include "hedgerow.container" . | nindent 10 }}
          command: [hedgerow, operator]
          env:
            - name: HEDGEROW_IMAGE
              value: {{ include "hedgerow.image" . | quote }}
            - name: HEDGEROW_IMAGE_PULL_POLICY
              value: {{ .Values.image.pullPolicy }}
            - name: HEDGEROW_GATEWAY_HOST
              value: {{ .Release.Name }}.{{ .Release.Namespace }}.svc
            - name: HEDGEROW_NAMESPACES
              value: {{ join "," .Values.namespaces | quote }}
            - name: HEDGEROW_LOG_LEVEL
              value: {{ .Values.logLevel }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: gateway, containerPort: 8443}
            - {name: metrics, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 300
          # The one pod is the only way to the ledger, so a busy moment must not take it out of service.
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 10
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          volumeMounts:
            - {name: ledgers, mountPath: /var/lib/hedgerow}
            - {name: tmp, mountPath: /tmp}
      volumes:
        # In memory, because upstream credentials are written there.
        - name: tmp
          emptyDir: {medium: Memory}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: ledgers
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.storage.size }}
