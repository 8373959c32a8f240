{{- $scheduler := list . "scheduler" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "portal.metadata" $scheduler | nindent 2 }}
spec:
  # Without its tasks, workers take overdue work by themselves. So it needs no standby, and no probe.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "portal.selector" $scheduler | nindent 6 }}
  template:
    {{- include "portal.pod" $scheduler | nindent 4 }}
          args: [run, scheduler]
