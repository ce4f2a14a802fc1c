{{- $name := include "plimsoll.fullname" . }}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: {{ $name }}
  labels:
    {{- merge (include "plimsoll.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "plimsoll.selectorLabels" . | nindent 6 }}
  endpoints:
    # The `namespace` of a denial is the workload's, and not the target's.
    - {port: ops, honorLabels: true, interval: {{ .Values.serviceMonitor.interval | quote }}}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: {{ $name }}
  labels:
    {{- merge (include "plimsoll.labels" . | fromYaml) .Values.prometheusRule.labels | toYaml | nindent 4 }}
spec:
  groups:
    - name: plimsoll
      rules:
        - alert: PlimsollDown
          expr: absent(plimsoll_policies)
          for: 5m
          labels: {severity: {{ eq .Values.webhook.failurePolicy "Fail" | ternary "critical" "warning" }}}
          annotations: {summary: No Plimsoll replica is answering.}
        - alert: PlimsollWatchStale
          expr: max by (resource) (plimsoll_watch_stale) > 0
          for: 10m
          labels: {severity: warning}
          annotations: {summary: Plimsoll cannot watch a resource and denies nothing that depends on it.}
        - alert: PlimsollUnreadableObjects
          expr: max by (resource) (plimsoll_unreadable_objects) > 0
          for: 10m
          labels: {severity: warning}
          annotations: {summary: Plimsoll is ignoring a malformed object or an invalid policy.}
        - alert: PlimsollTaskRestarting
          expr: sum by (task) (increase(plimsoll_task_restarts_total[15m])) > 0
          labels: {severity: warning}
          annotations: {summary: A background task of Plimsoll's ended and was started again.}
        - alert: PlimsollReportsOutOfDate
          expr: sum by (reason) (increase(plimsoll_audit_failures_total[15m])) > 0
          for: 30m
          labels: {severity: warning}
          annotations: {summary: Plimsoll cannot bring its reports up to date.}
        - alert: PlimsollCertificateExpiring
          expr: min(plimsoll_certificate_expiry_timestamp_seconds > 0) - time() < 7 * 86400
          for: 1h
          labels: {severity: warning}
          annotations: {summary: Plimsoll's serving certificate expires within a week.}
    {{- /* Two audits in a row must agree. */}}
    {{- $lasting := printf "%ds" (add .Values.reports.intervalSeconds 300) }}
    - name: plimsoll-workloads
      rules:
        - alert: PlimsollWorkloadStuck
          expr: max by (namespace, code) (plimsoll_audit_findings{severity="deny"}) > 0
          for: {{ $lasting }}
          labels: {severity: warning}
          annotations:
            summary: A workload lacks pods, or its rollout hangs.
            description: {{ "plimsoll audit --code {{ $labels.code }} has the cause and the fix." | quote }}
        - alert: PlimsollDrainBlocked
          expr: max by (namespace, code) (plimsoll_audit_findings{code=~"budget-blocks-eviction|budget-overlap|drain-would-fail", severity="warn"}) > 0
          for: {{ $lasting }}
          labels: {severity: warning}
          annotations:
            summary: A node cannot be drained.
            description: {{ "plimsoll audit --code {{ $labels.code }} has the cause and the fix." | quote }}
{{- end }}
{{- if .Values.grafanaDashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: {{ $name }}-dashboard
  labels:
    {{- merge (include "plimsoll.labels" . | fromYaml) .Values.grafanaDashboard.labels | toYaml | nindent 4 }}
data:
  {{- (.Files.Glob "dashboards/*.json").AsConfig | nindent 2 }}
{{- end }}
