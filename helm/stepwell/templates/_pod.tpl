{{/*
A pod template, up to the shared keys of its one container. The caller adds the others.
Takes `root`, `component`, its values as `own`, `grace` in seconds, `secrets` (the values whose
change must replace the pod) and `fleet`.
*/}}
{{- define "stepwell.pod" -}}
{{- $values := .root.Values }}
{{- $pod := mergeOverwrite (deepCopy $values.pod) (.own.pod | default dict) -}}
metadata:
  labels:
    {{- include "stepwell.selector" . | nindent 4 }}
    {{- if .fleet }}
    stepwell/fleet: "true"
    {{- end }}
    {{- range $name, $value := $pod.labels }}
    {{ $name }}: {{ $value | quote }}
    {{- end }}
  annotations:
    checksum/secrets: {{ toJson .secrets | sha256sum | quote }}
    {{- range $name, $value := $pod.annotations }}
    {{ $name }}: {{ $value | quote }}
    {{- end }}
spec:
  serviceAccountName: {{ $values.serviceAccount.existing | default (include "stepwell.name" .root) | quote }}
  automountServiceAccountToken: false
  enableServiceLinks: false
  terminationGracePeriodSeconds: {{ .grace }}
  {{- with $values.imagePullSecrets }}
  imagePullSecrets: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- range $key := list "securityContext" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
  {{- with get $pod $key }}
  {{ $key }}: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- end }}
  topologySpreadConstraints:
    {{- with $pod.topologySpreadConstraints }}
    {{- toYaml . | nindent 4 }}
    {{- else }}
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels: {{- include "stepwell.selector" . | nindent 10 }}
    {{- end }}
  volumes:
    - {name: tmp, emptyDir: {}}
    {{- with $pod.volumes }}{{ toYaml . | nindent 4 }}{{ end }}
  containers:
    - name: {{ .component }}
      securityContext: {{- toYaml $pod.containerSecurityContext | nindent 8 }}
      resources: {{- toYaml (.own.resources | default dict) | nindent 8 }}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        {{- with concat $pod.volumeMounts (.mounts | default list) }}{{ toYaml . | nindent 8 }}{{ end }}
{{- end }}
