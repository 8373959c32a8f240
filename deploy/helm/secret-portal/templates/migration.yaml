{{- $migration := list . "migration" -}}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "portal.metadata" $migration | nindent 2 }}
  annotations:
    {{- include "portal.beforeRollout" 0 | nindent 4 }}
spec:
  backoffLimit: 3
  template:
    {{- include "portal.pod" $migration | nindent 4 }}
          args: [migrate]
