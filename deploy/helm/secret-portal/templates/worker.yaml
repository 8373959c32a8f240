{{- $worker := list . "worker" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "portal.metadata" $worker | nindent 2 }}
  {{- with .Values.worker.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
automountServiceAccountToken: false
{{- range $component, $queues := include "portal.workers" . | fromYaml }}
{{- $worker := list $ $component }}
{{- $own := get ($.Values.worker.dedicated | default dict) (trimPrefix "worker-" $component) | default dict }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "portal.metadata" $worker | nindent 2 }}
spec:
  replicas: {{ dig "replicas" $.Values.worker.replicas $own }}
  selector:
    matchLabels:
      {{- include "portal.selector" $worker | nindent 6 }}
  template:
    {{- include "portal.pod" $worker | nindent 4 }}
          args: [run, worker{{ with $queues }}, --queues, {{ quote . }}{{ end }}]
          # A worker touches this file whether or not the database and the broker answer.
          {{- $isBeating := list "sh" "-c" `find "$PORTAL_DATA_DIR/heartbeat" -mmin -2 | grep -q .` }}
          startupProbe:
            exec: {command: {{ toJson $isBeating }}}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            exec: {command: {{ toJson $isBeating }}}
            periodSeconds: 30
            timeoutSeconds: 5
{{- end }}
