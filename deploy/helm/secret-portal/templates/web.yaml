{{- $web := list . "web" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "portal.metadata" $web | nindent 2 }}
spec:
  replicas: {{ .Values.web.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "portal.selector" $web | nindent 6 }}
  template:
    {{- include "portal.pod" $web | nindent 4 }}
          args: [run, web, --bind, ":8000", --processes, {{ quote .Values.web.processes }}]
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            failureThreshold: 12
          lifecycle:
            # Requests still arrive until the ingress controller has heard that the pod is going.
            preStop:
              sleep: {seconds: 5}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "portal.metadata" $web | nindent 2 }}
spec:
  ipFamilyPolicy: PreferDualStack
  selector:
    {{- include "portal.selector" $web | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: http}
