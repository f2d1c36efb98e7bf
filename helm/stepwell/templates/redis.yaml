{{- if include "stepwell.bundlesRedis" . }}
{{- $own := .Values.redis.bundled }}
{{- $mounts := list (dict "name" "data" "mountPath" "/data") }}
{{- $redis := dict "root" . "component" "redis" "own" $own "grace" 30 "secrets" $own.password "mounts" $mounts }}
apiVersion: v1
kind: Service
metadata: {{- include "stepwell.metadata" $redis | nindent 2 }}
spec:
  selector: {{- include "stepwell.selector" $redis | nindent 4 }}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "stepwell.metadata" $redis | nindent 2 }}
spec:
  serviceName: {{ include "stepwell.name" . }}-redis
  replicas: 1
  selector:
    matchLabels: {{- include "stepwell.selector" $redis | nindent 6 }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $own.storageClass }}
        storageClassName: {{ . | quote }}
        {{- end }}
        resources:
          requests: {storage: {{ $own.storage | quote }}}
  template:
    {{- include "stepwell.pod" $redis | nindent 4 }}
          image: {{ $own.image | quote }}
          command: [redis-server]
          args: [
            --requirepass, $(REDISCLI_AUTH),
            --dir, /data,
            --appendonly, "yes",
            --appendfsync, {{ $own.appendfsync | quote }},
            --save, "",
            --maxmemory, {{ $own.maxmemory | quote }},
            --maxmemory-policy, noeviction
          ]
          env:
            {{- include "stepwell.secretVariable" (dict "root" . "name" "REDISCLI_AUTH" "source" $own "key" "redis-password") | nindent 12 }}
          ports:
            - {name: redis, containerPort: 6379}
          # The port is open while a long AOF loads, and PING fails until it has.
          livenessProbe:
            tcpSocket: {port: redis}
            failureThreshold: 6
          readinessProbe:
            exec: {command: [redis-cli, -e, ping]}
            periodSeconds: 5
            timeoutSeconds: 5
{{- end }}
