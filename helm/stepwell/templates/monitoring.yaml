{{- $metrics := dict "root" . "component" "metrics" }}
{{- $job := include "stepwell.job" . }}
apiVersion: v1
kind: Service
metadata: {{- include "stepwell.metadata" $metrics | nindent 2 }}
spec:
  clusterIP: None
  # While Redis is away the API is not ready, and its metrics are what says so.
  publishNotReadyAddresses: true
  selector: {{- include "stepwell.fleetSelector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 9100, targetPort: metrics}
{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "stepwell.metadata" (dict "root" $ "labels" .labels) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "stepwell.selector" $metrics | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .interval }}
      relabelings:
        - {action: replace, targetLabel: job, replacement: {{ $job | quote }}}
{{- end }}
{{- end }}
{{- with .Values.monitoring.prometheusRule }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "stepwell.metadata" (dict "root" $ "labels" .labels) | nindent 2 }}
spec: {{- $.Files.Get "files/alerts.yml" | replace "job=\"stepwell\"" (printf "job=%q" $job) | nindent 2 }}
{{- end }}
{{- end }}
{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "stepwell.metadata" (dict "root" $ "component" "dashboard" "labels" .labels) | nindent 2 }}
data:
  stepwell.json: {{ $.Files.Get "files/dashboard.json" | toJson }}
{{- end }}
{{- end }}
