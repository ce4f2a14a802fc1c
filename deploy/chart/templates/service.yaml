apiVersion: v1
kind: Service
metadata:
  {{- include "plimsoll.namespacedMetadata" . | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector:
    {{- include "plimsoll.selectorLabels" . | nindent 4 }}
  ports:
    - {name: webhook, port: {{ .Values.service.port }}, targetPort: webhook}
    - {name: ops, port: 8080, targetPort: ops}
