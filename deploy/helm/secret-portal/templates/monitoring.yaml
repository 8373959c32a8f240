{{- $web := list . "web" }}
{{- $metadata := merge (include "portal.metadata" $web | fromYaml) (dict "labels" .Values.monitoring.labels) }}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "portal.selector" $web | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      authorization:
        credentials: {name: {{ quote .Values.existingSecret }}, key: PORTAL_METRICS_TOKEN}
{{- end }}
{{- if .Values.monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  {{- .Files.Get "alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
