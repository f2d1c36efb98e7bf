{{- range $name, $overrides := .Values.workers }}
{{- if $overrides }}
{{- $pool := mergeOverwrite (deepCopy $.Values.workerDefaults) $overrides }}
{{- if not $pool.queues }}
{{- fail (printf "workers.%s names no queue. Set its `queues`, such as [%s]." $name $name) }}
{{- end }}
{{- $worker := dict "root" $ "component" (print "worker-" $name) "own" $pool "grace" (add $.Values.shutdownGrace 5) }}
{{ include "stepwell.fleetWorkload" $worker }}
          args:
            - worker
            - {{ $.Values.app | quote }}
            - --queues={{ join "," $pool.queues }}
            - --concurrency={{ $pool.concurrency }}
            - --metrics-host=0.0.0.0
            - --metrics-port=9100
          ports:
            - {name: metrics, containerPort: 9100}
          # /healthz fails once the worker stops consuming, but not while Redis is away.
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            initialDelaySeconds: {{ $pool.startupSeconds }}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
{{- if eq $pool.autoscaling.kind "keda" }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {{- include "stepwell.metadata" $worker | nindent 2 }}
spec:
  scaleTargetRef:
    name: {{ include "stepwell.name" $ }}-{{ $worker.component }}
  minReplicaCount: {{ $pool.autoscaling.minReplicas }}
  maxReplicaCount: {{ $pool.autoscaling.maxReplicas }}
  triggers:
    - type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: {{ required "KEDA reads the demand from Prometheus. Set keda.prometheusUrl." $.Values.keda.prometheusUrl | quote }}
        # Every API replica reports the same figure, hence max.
        query: {{ printf "sum(max by (queue) (stepwell_queue_demand{job=%q,queue=~%q}))" (include "stepwell.job" $) (join "|" $pool.queues) | quote }}
        threshold: {{ divf (mul $pool.concurrency $pool.autoscaling.targetPercent) 100 | quote }}
        # No data means an outage, and not an idle queue: keep the pods.
        ignoreNullValues: "false"
      {{- with $.Values.keda.authenticationRef }}
      authenticationRef: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
{{- end }}
{{- end }}
