{{- if .Values.disruptionBudget.enabled }}
{{- range prepend (include "portal.workers" . | fromYaml | keys | sortAlpha) "web" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "portal.metadata" (list $ .) | nindent 2 }}
spec:
  maxUnavailable: {{ $.Values.disruptionBudget.maxUnavailable }}
  # Or a database outage, which leaves no web pod ready, would hold up every drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "portal.selector" (list $ .) | nindent 6 }}
{{- end }}
{{- end }}
