{{- $name := .Release.Name }}
apiVersion: apps/v1
kind: {{ .Values.kind }}
metadata:
  name: {{ $name }}
  labels: {app: {{ $name }}, plimsoll.dev/spread: {{ .Values.spread }}}
spec:
  {{- if eq .Values.kind "StatefulSet" }}
  serviceName: {{ $name }}
  {{- end }}
  {{- if not .Values.maxReplicas }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  selector:
    matchLabels: {app: {{ $name }}}
  template:
    metadata:
      labels: {app: {{ $name }}}
    spec:
      containers:
        - name: main
          image: {{ .Values.image }}
          ports: [{name: metrics, containerPort: 9102}]
          resources:
            requests: {cpu: 250m, memory: {{ .Values.memory }}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9102"}
spec:
  selector: {app: {{ $name }}}
  ports: [{name: metrics, port: 9102}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
spec:
  maxUnavailable: {{ .Values.maxUnavailable }}
  selector:
    matchLabels: {app: {{ $name }}}
{{- if .Values.maxReplicas }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ $name }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: {{ .Values.kind }}, name: {{ $name }}}
  minReplicas: {{ .Values.replicas }}
  maxReplicas: {{ .Values.maxReplicas }}
{{- end }}
