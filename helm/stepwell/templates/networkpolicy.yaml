{{- if .Values.networkPolicy.enabled }}
# Every pod of the release is closed, but for its metrics port. The policies below open the rest.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "stepwell.metadata" (dict "root" .) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "stepwell.selector" (dict "root" .) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from: {{- toYaml .Values.networkPolicy.metricsFrom | nindent 8 }}
      ports: [{port: 9100}]
{{- $fleet := list (dict "podSelector" (dict "matchLabels" (include "stepwell.fleetSelector" . | fromYaml))) }}
{{- $open := dict "api" (list 8000 .Values.networkPolicy.apiFrom) }}
{{- if include "stepwell.bundlesRedis" . }}{{ $_ := set $open "redis" (list 6379 $fleet) }}{{ end }}
{{- if include "stepwell.scriptsModel" . }}{{ $_ := set $open "scripted-model" (list 9000 $fleet) }}{{ end }}
{{- range $component, $rule := $open }}
{{- $target := dict "root" $ "component" $component }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "stepwell.metadata" $target | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "stepwell.selector" $target | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from: {{- toYaml (last $rule) | nindent 8 }}
      ports: [{port: {{ first $rule }}}]
{{- end }}
{{- end }}
