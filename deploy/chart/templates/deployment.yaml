{{- $name := include "plimsoll.fullname" . }}
{{- $onHost := .Values.hostNetwork.enabled }}
{{- $port := $onHost | ternary .Values.hostNetwork.port .Values.webhook.port }}
{{- $opsPort := $onHost | ternary .Values.hostNetwork.opsPort .Values.opsPort }}
{{- $source := .Values.certificates.source -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "plimsoll.namespacedMetadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount }}
  strategy:
    type: RollingUpdate
    {{- /* On the host's network a surge pod needs a node of its own, which there may not be. */}}
    rollingUpdate: {{ $onHost | ternary "{maxUnavailable: 1, maxSurge: 0}" "{maxUnavailable: 0, maxSurge: 1}" }}
  selector:
    matchLabels:
      {{- include "plimsoll.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "plimsoll.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "plimsoll.serviceAccount" . }}
      {{- if $onHost }}
      hostNetwork: true
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ . | quote }}
      {{- end }}
      {{- range $field, $value := dict "imagePullSecrets" .Values.imagePullSecrets "securityContext" .Values.podSecurityContext "nodeSelector" .Values.nodeSelector "tolerations" .Values.tolerations "affinity" .Values.affinity }}
      {{- with $value }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "plimsoll.selectorLabels" $ | nindent 14 }}
        {{- end }}
        {{- end }}
      containers:
        - name: plimsoll
          {{- with .Values.image }}
          image: "{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}"
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          args:
            - serve
            - --listen={{ .Values.listenAddress }}:{{ $port }}
            - --ops-listen={{ .Values.listenAddress }}:{{ $opsPort }}
            - --mode={{ .Values.mode }}
            - --own-namespace={{ .Release.Namespace }}
            - --own-user=system:serviceaccount:{{ .Release.Namespace }}:{{ include "plimsoll.serviceAccount" . }}
            - --exempt-namespaces={{ join "," .Values.excludeNamespaces }}
            - --lease={{ $name }}
            - --webhook-config={{ $name }}
            {{- if eq $source "selfManaged" }}
            - --cert-secret={{ include "plimsoll.secret" . }}
            - --service={{ $name }}
            {{- else }}
            - --tls-cert=/certs/tls.crt
            - --tls-key=/certs/tls.key
            {{- end }}
            {{- if eq $source "existingSecret" }}
            - --ca-bundle=/certs/ca.crt
            {{- end }}
            - --audit-interval={{ int .Values.reports.intervalSeconds }}
            {{- if not .Values.events.enabled }}
            - --no-events
            {{- end }}
            - --shutdown-delay=5
            - --log-format={{ .Values.log.format }}
            - --log-level={{ .Values.log.level }}
            {{- range .Values.extraArgs }}
            - {{ . | quote }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            {{- if contains "$(POD_IP)" .Values.listenAddress }}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: webhook, containerPort: {{ $port }}}
            - {name: ops, containerPort: {{ $opsPort }}}
          readinessProbe:
            httpGet: {path: /readyz, port: ops}
            periodSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: ops}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
      {{- if ne $source "selfManaged" }}
          volumeMounts:
            - {name: certs, mountPath: /certs, readOnly: true}
      volumes:
        - name: certs
          secret: {secretName: {{ include "plimsoll.secret" . | quote }}}
      {{- end }}
{{- if and .Values.podDisruptionBudget.enabled (gt (int .Values.replicaCount) 1) }}
---
apiVersion: policy/{{ semverCompare ">=1.21-0" .Capabilities.KubeVersion.Version | ternary "v1" "v1beta1" }}
kind: PodDisruptionBudget
metadata:
  {{- include "plimsoll.namespacedMetadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  selector:
    matchLabels:
      {{- include "plimsoll.selectorLabels" . | nindent 6 }}
{{- end }}
