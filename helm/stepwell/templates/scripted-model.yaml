{{- if include "stepwell.scriptsModel" . }}
{{- $resources := dict "requests" (dict "cpu" "50m" "memory" "128Mi") "limits" (dict "memory" "256Mi") }}
{{- $model := dict "root" . "component" "scripted-model" "own" (dict "resources" $resources) "grace" 5 }}
apiVersion: v1
kind: Service
metadata: {{- include "stepwell.metadata" $model | nindent 2 }}
spec:
  selector: {{- include "stepwell.selector" $model | nindent 4 }}
  ports:
    - {name: http, port: 9000, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "stepwell.metadata" $model | nindent 2 }}
spec:
  replicas: 1
  selector:
    matchLabels: {{- include "stepwell.selector" $model | nindent 6 }}
  template:
    {{- include "stepwell.pod" $model | nindent 4 }}
          image: {{ include "stepwell.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [python, -m, stepwell.demo.model]
          args: [--host=0.0.0.0, --port=9000]
          ports:
            - {name: http, containerPort: 9000}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
{{- end }}
