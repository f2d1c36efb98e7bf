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
          # /healthz passes once the app's lifespan has opened, and for as long as the worker
          # consumes. It also passes while Redis is away, as a restart would not mend that.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: {{ div (add1 $pool.startupSeconds) 2 }}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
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
