{{/* At most 30 characters, so that every name built on it fits, KEDA's included. */}}
{{- define "stepwell.name" -}}
{{- $name := .Release.Name | replace "." "-" -}}
{{- if not (hasPrefix "stepwell" $name) }}{{ $name = print "stepwell-" $name }}{{ end -}}
{{- if gt (len $name) 30 -}}
{{- $name = printf "%s-%s" ($name | trunc 23 | trimSuffix "-") (sha256sum $name | trunc 6) -}}
{{- end -}}
{{- $name -}}
{{- end }}

{{/* The templates below take a dict of `root` and `component`. */}}
{{- define "stepwell.selector" -}}
app.kubernetes.io/name: stepwell
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
{{- with .component }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{- define "stepwell.metadata" -}}
name: {{ include "stepwell.name" .root }}{{ with .component }}-{{ . }}{{ end }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "stepwell.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .root.Release.Service }}
  helm.sh/chart: {{ printf "%s-%s" .root.Chart.Name .root.Chart.Version | replace "+" "_" }}
  {{- range $name, $value := .labels }}
  {{ $name }}: {{ $value | quote }}
  {{- end }}
{{- with .annotations }}
annotations:
  {{- range $name, $value := . }}
  {{ $name }}: {{ $value | quote }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Selects the pods that run the app: the API's and the workers'. */}}
{{- define "stepwell.fleetSelector" -}}
{{ include "stepwell.selector" (dict "root" .) }}
stepwell/fleet: "true"
{{- end }}

{{- define "stepwell.job" -}}
{{ .Values.monitoring.job | default (printf "%s/%s" .Release.Namespace (include "stepwell.name" .)) }}
{{- end }}

{{- define "stepwell.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* These two are "true" or empty. */}}
{{- define "stepwell.bundlesRedis" -}}
{{ if not (or .Values.redis.external.url .Values.redis.external.existingSecret) }}true{{ end }}
{{- end }}

{{- define "stepwell.scriptsModel" -}}
{{ if and (eq .Values.app "stepwell.demo:app") (not .Values.model) }}true{{ end }}
{{- end }}
