{{- with .Values.ingress }}
{{- if .enabled }}
{{- if not (hasPrefix "https://" $.Values.publicUrl) }}
{{- fail "ingress.enabled needs publicUrl, such as https://secrets.example.com" }}
{{- end }}
{{- $host := (urlParse $.Values.publicUrl).hostname | lower }}
{{- /* The router would end a request after 30 s, and a large apply or export takes longer. */}}
{{- $route := dict "route.openshift.io/termination" "edge" "haproxy.router.openshift.io/timeout" "300s" }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "portal.metadata" (list $ "web") | nindent 2 }}
  {{- with merge dict .annotations ($.Values.openshift | ternary $route dict) }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    {{- if .tlsSecret }}
    - {hosts: [{{ quote $host }}], secretName: {{ quote .tlsSecret }}}
    {{- else if $.Values.openshift }}
    - {}
    {{- else }}
    - {hosts: [{{ quote $host }}]}
    {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "portal.name" $ }}-web
                port: {name: http}
{{- end }}
{{- end }}
