{{/*
What every webhook has. There is no caBundle: Plimsoll or cert-manager writes it, and Helm 4 conflicts even on an
empty one. `failsFrom` is the first Kubernetes version on which failing closed is safe for this webhook.
*/}}
{{- define "plimsoll.webhook" -}}
{{- $root := .root -}}
{{- $isSafe := and .failsFrom (semverCompare (printf ">=%s-0" (.failsFrom | default "1.0")) $root.Capabilities.KubeVersion.Version) -}}
name: {{ .name }}.plimsoll.dev
admissionReviewVersions: [v1]
sideEffects: NoneOnDryRun
timeoutSeconds: {{ min $root.Values.webhook.timeoutSeconds (.longest | default 30) }}
failurePolicy: {{ if and $isSafe (eq $root.Values.mode "enforce") }}{{ $root.Values.webhook.failurePolicy }}{{ else }}Ignore{{ end }}
{{- if eq .path "/mutate" }}
reinvocationPolicy: IfNeeded
{{- end }}
clientConfig:
  service:
    namespace: {{ $root.Release.Namespace | quote }}
    name: {{ include "plimsoll.fullname" $root }}
    path: {{ .path }}
    port: {{ $root.Values.service.port }}
{{- end }}

{{/* Leaves out Plimsoll's own namespace and the excluded ones. */}}
{{- define "plimsoll.namespaceSelector" -}}
namespaceSelector:
  matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: {{ append .Values.excludeNamespaces .Release.Namespace | uniq | toJson }}
    {{- with .Values.webhook.namespaceExpressions }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}

{{/* Keeps those namespaces, and what controllers make, away from a webhook. */}}
{{- define "plimsoll.workloadFilters" -}}
{{ include "plimsoll.namespaceSelector" . }}
{{- if semverCompare ">=1.28-0" .Capabilities.KubeVersion.Version }}
matchConditions:
  - name: not-being-deleted
    expression: "!has(object.metadata.deletionTimestamp)"
  - name: not-made-by-a-controller
    expression: >-
      !has(object.metadata.ownerReferences) || !object.metadata.ownerReferences.exists(o,
      has(o.controller) && o.controller && (request.kind.kind in ['Pod', 'ReplicaSet'] || o.kind == 'CronJob'))
{{- end }}
{{- end }}

{{/*
Not empty if resets are told in kube-system although it is excluded. That needs match conditions, or the leader
elections there would wait for a webhook.
*/}}
{{- define "plimsoll.resetsInKubeSystem" -}}
{{- $isExcluded := and (has "kube-system" .Values.excludeNamespaces) (ne .Release.Namespace "kube-system") -}}
{{- $canFilter := semverCompare ">=1.28-0" .Capabilities.KubeVersion.Version -}}
{{- if and $isExcluded $canFilter (dig "resetsInKubeSystem" true .Values.webhook) }}true{{ end }}
{{- end }}

{{/*
A webhook for resets. It fails open, and soon. `ofControllers` says which of their writes it gets; it gets all of
people's.
*/}}
{{- define "plimsoll.resetsWebhook" -}}
{{- $root := .root -}}
{{- $excluded := append $root.Values.excludeNamespaces $root.Release.Namespace | uniq -}}
{{- if include "plimsoll.resetsInKubeSystem" $root }}{{ $excluded = without $excluded "kube-system" }}{{ end -}}
{{ include "plimsoll.webhook" (dict "root" $root "path" .path "name" .name "longest" 2) }}
namespaceSelector:
  matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: {{ if .only }}In{{ else }}NotIn{{ end }}
      values: {{ .only | default $excluded | toJson }}
    {{- with $root.Values.webhook.namespaceExpressions }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- if semverCompare ">=1.28-0" $root.Capabilities.KubeVersion.Version }}
matchConditions:
  - name: not-a-controllers-routine
    expression: >-
      !request.userInfo.username.matches('^system:(serviceaccount:|node:|kube-)')
      || ({{ .ofControllers }})
{{- end }}
{{- end }}

{{/* Leader elections and statuses change nothing else. */}}
{{- define "plimsoll.changesContent" -}}
oldObject == null || [object, oldObject].exists(o, o.exists(k, !(k in ['metadata', 'status']) && (!(k in object) || !(k in oldObject) || object[k] != oldObject[k])))
{{- end }}

{{/* A controller that alone writes an object has nobody's value to take. A job that runs kubectl is sent all the same. */}}
{{- define "plimsoll.changesSharedContent" -}}
((has(request.options.fieldManager) && request.options.fieldManager.startsWith('kubectl')) || [object, oldObject].exists(o, has(o.metadata.managedFields) && o.metadata.managedFields.filter(m, !has(m.subresource) || m.subresource != 'status').size() > 1)) && ({{ include "plimsoll.changesContent" . }})
{{- end }}

{{/* Any other scale by a controller is an autoscaler's. */}}
{{- define "plimsoll.scalesWithKubectl" -}}
has(object.metadata.managedFields) && object.metadata.managedFields.exists(m, m.manager.startsWith('kubectl'))
{{- end }}

{{/* The webhooks that both configurations have. */}}
{{- define "plimsoll.webhooks" -}}
{{- $root := .root -}}
{{- $validates := eq .path "/validate" -}}
- {{ include "plimsoll.webhook" (dict "root" $root "path" .path "name" "workloads" "failsFrom" "1.21") | indent 2 | trim }}
  {{- include "plimsoll.workloadFilters" $root | nindent 2 }}
  rules:
    - operations: [CREATE, UPDATE]
      apiGroups: [apps]
      apiVersions: [v1]
      resources: [deployments, statefulsets, daemonsets{{ if $validates }}, deployments/scale, statefulsets/scale, replicasets/scale{{ end }}]
    - operations: [CREATE, UPDATE]
      apiGroups: [""]
      apiVersions: [v1]
      resources: [replicationcontrollers{{ if $validates }}, replicationcontrollers/scale{{ end }}]
    - operations: [CREATE, UPDATE]
      apiGroups: [batch]
      apiVersions: [v1, v1beta1]
      resources: [cronjobs]
{{- /* Controllers make these too, and before 1.28 their requests cannot be told apart. */}}
- {{ include "plimsoll.webhook" (dict "root" $root "path" .path "name" "standalone" "failsFrom" "1.28") | indent 2 | trim }}
  {{- include "plimsoll.workloadFilters" $root | nindent 2 }}
  rules:
    - {operations: [CREATE, UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [replicasets]}
    - {operations: [CREATE, UPDATE], apiGroups: [batch], apiVersions: [v1], resources: [jobs]}
    {{- if $validates }}
    - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
    {{- end }}
{{- /* Plimsoll writes the rules of these two from its InstallerPolicies. Before 1.28 it cannot narrow them by name. */}}
{{- range list "namespaced.installers" "cluster.installers" }}
- {{ include "plimsoll.webhook" (dict "root" $root "path" $.path "name" . "failsFrom" "1.28") | indent 2 | trim }}
{{- end }}
{{- end }}

{{- define "plimsoll.webhookMetadata" -}}
{{ include "plimsoll.metadata" . }}
annotations:
  {{- /* AKS would otherwise edit the namespace selectors, which reads as drift. */}}
  admissions.enforcer/disabled: "true"
  {{- if eq .Values.certificates.source "certManager" }}
  cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ include "plimsoll.fullname" . }}
  {{- end }}
  {{- with .Values.webhook.annotations }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
