{{- $name := include "plimsoll.fullname" . }}
{{- $sync := include "plimsoll.scrapeSync" . }}
{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: {{ include "plimsoll.serviceAccount" . }}
  labels:
    {{- include "plimsoll.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- if .Values.rbac.create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "plimsoll.metadata" . | nindent 2 }}
rules:
  # The index.
  - apiGroups: [""]
    resources: [nodes, pods, namespaces, services, persistentvolumeclaims, persistentvolumes, limitranges, resourcequotas, replicationcontrollers, serviceaccounts]
    verbs: [list, watch]
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets, replicasets, controllerrevisions], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses, csidrivers, csinodes, csistoragecapacities], verbs: [list, watch]}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
  - {apiGroups: [karpenter.sh], resources: [nodepools], verbs: [list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-autoscaler-status], verbs: [list, watch]}
  - apiGroups: [monitoring.coreos.com]
    resources: [prometheuses, prometheusagents, servicemonitors, podmonitors, scrapeconfigs]
    verbs: [list, watch]
  {{- if or .Values.rbac.scraperConfigMaps (include "plimsoll.scrapes" .) }}
  # The config files of Prometheus and vmagent. Only a ConfigMap that one of them mounts is ever read.
  - apiGroups: [""]
    resources: [configmaps]
    {{- with .Values.rbac.scraperConfigMaps }}
    resourceNames: {{ toJson . }}
    {{- end }}
    verbs: [list, watch]
  {{- end }}
  # Whose pods a scraper may list, and whether something beside an autoscaler's status may update nodes.
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  # What the OperatorPolicies read.
  {{- range $group, $plurals := include "plimsoll.operatorResources" . | fromJson }}
  - {apiGroups: [{{ $group | quote }}], resources: {{ toJson $plurals }}, verbs: [list, watch]}
  {{- end }}
  # When a release runs, and which fields it leaves alone.
  - {apiGroups: [helm.toolkit.fluxcd.io], resources: [helmreleases], verbs: [list, watch]}
  - {apiGroups: [kustomize.toolkit.fluxcd.io], resources: [kustomizations], verbs: [list, watch]}
  - {apiGroups: [argoproj.io], resources: [applications], verbs: [list, watch]}
  - {apiGroups: [helm.cattle.io], resources: [helmcharts, helmchartconfigs], verbs: [list, watch]}
  # Policies.
  - apiGroups: [plimsoll.dev]
    resources: [spreadpolicies, scrapepolicies, fitpolicies, installerpolicies, operatorpolicies, acceptpolicies]
    verbs: [list, watch]
  - apiGroups: [plimsoll.dev]
    resources: [spreadpolicies/status, scrapepolicies/status, fitpolicies/status, installerpolicies/status, operatorpolicies/status, acceptpolicies/status]
    verbs: [patch]
  # The CA bundle and the rules for installers' and operators' kinds.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [{{ $name }}]
    verbs: [get, patch]
  {{- if $sync }}
  # Scrape annotations on running pods.
  - {apiGroups: [""], resources: [pods], verbs: [get, patch]}
  {{- end }}
  {{- if eq $sync "Templates" }}
  - {apiGroups: [""], resources: [replicationcontrollers], verbs: [get, patch]}
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets, replicasets], verbs: [get, patch]}
  - {apiGroups: [batch], resources: [cronjobs], verbs: [get, patch]}
  {{- end }}
  {{- if .Values.events.enabled }}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
  {{- end }}
  {{- if .Values.reports.intervalSeconds }}
  - {apiGroups: [openreports.io], resources: [reports], verbs: [create]}
  - {apiGroups: [openreports.io], resources: [reports], resourceNames: [plimsoll], verbs: [list, patch, delete]}
  {{- end }}
  {{- if dig "kubesphere" "enabled" true .Values.policies }}
  # KubeSphere's config and targets, by name. Their namespaces may not exist, so these cannot be Roles.
  - {apiGroups: [installer.kubesphere.io], resources: [clusterconfigurations], resourceNames: [ks-installer], verbs: [list, watch]}
  - {apiGroups: [monitoring.coreos.com], resources: [prometheuses], resourceNames: [k8s], verbs: [list, watch]}
  - {apiGroups: [monitoring.coreos.com], resources: [alertmanagers], resourceNames: [main], verbs: [list, watch]}
  - {apiGroups: [monitoring.coreos.com], resources: [thanosrulers], resourceNames: [kubesphere], verbs: [list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [kubesphere-config], verbs: [list, watch]}
  {{- end }}
  {{- with .Values.rbac.extraRules }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "plimsoll.namespacedMetadata" . | nindent 2 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ $name }}], verbs: [get, patch]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [plimsoll-hand-edits], verbs: [list, watch, patch]}
  {{- if eq .Values.certificates.source "selfManaged" }}
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ include "plimsoll.secret" . }}], verbs: [get, patch]}
  {{- end }}
{{- range list (list "ClusterRole" $name "") (list "Role" $name .Release.Namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ first . }}Binding
metadata:
  {{- with last . }}
  namespace: {{ . | quote }}
  {{- end }}
  name: {{ index . 1 }}
  labels:
    {{- include "plimsoll.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ first . }}, name: {{ index . 1 }}}
subjects:
  - {kind: ServiceAccount, namespace: {{ $.Release.Namespace | quote }}, name: {{ include "plimsoll.serviceAccount" $ }}}
{{- end }}
{{- end }}
