{{- define "plimsoll.name" -}}
{{ default .Chart.Name .Values.nameOverride | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* Short enough to take a suffix. */}}
{{- define "plimsoll.fullname" -}}
{{- $name := include "plimsoll.name" . }}
{{- $joined := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) }}
{{- default $joined .Values.fullnameOverride | trunc 52 | trimSuffix "-" }}
{{- end }}

{{- define "plimsoll.selectorLabels" -}}
app.kubernetes.io/name: {{ include "plimsoll.name" . }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "plimsoll.ownLabels" -}}
{{ include "plimsoll.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* The chart's own labels win, since its selectors need them. */}}
{{- define "plimsoll.labels" -}}
{{ merge (include "plimsoll.ownLabels" . | fromYaml) (.Values.commonLabels | default dict) | toYaml }}
{{- end }}

{{/* The metadata of a cluster-scoped object. */}}
{{- define "plimsoll.metadata" -}}
name: {{ include "plimsoll.fullname" . }}
labels:
  {{- include "plimsoll.labels" . | nindent 2 }}
{{- end }}

{{- define "plimsoll.namespacedMetadata" -}}
namespace: {{ .Release.Namespace | quote }}
{{ include "plimsoll.metadata" . }}
{{- end }}

{{- define "plimsoll.serviceAccount" -}}
{{ default (.Values.serviceAccount.create | ternary (include "plimsoll.fullname" .) "default") .Values.serviceAccount.name }}
{{- end }}

{{- define "plimsoll.secret" -}}
{{- if eq .Values.certificates.source "existingSecret" }}
{{- required "certificates.existingSecret must name your Secret" .Values.certificates.existingSecret }}
{{- else }}
{{- include "plimsoll.fullname" . }}-{{ eq .Values.certificates.source "certManager" | ternary "issued" "tls" }}
{{- end }}
{{- end }}

{{- define "plimsoll.operatorsMode" -}}
{{ dig "mode" "warn" (.Values.operators | default dict) }}
{{- end }}

{{/* Not empty if OperatorPolicies can be applied. Helm installs CRDs, and never upgrades them. */}}
{{- define "plimsoll.hasOperatorPolicies" -}}
{{- if or .Release.IsInstall (.Capabilities.APIVersions.Has "plimsoll.dev/v1alpha1/OperatorPolicy") }}true{{ end }}
{{- end }}

{{/* Every policy of the release, as JSON under "items". */}}
{{- define "plimsoll.policies" -}}
{{- $items := list }}
{{- $unknown := deepCopy .Values.policies }}
{{- range $path, $_ := .Files.Glob "policies/*.yaml" }}
  {{- range regexSplit "(?m)^---\\s*$" ($.Files.Get $path) -1 }}
    {{- $policy := fromYaml . }}
    {{- /* An older CRD refuses these fields, and the binary has the same lists. */}}
    {{- $_ := unset $policy.spec "retired" }}
    {{- $_ := unset $policy.spec "guardedItems" }}
    {{- if eq $policy.kind "OperatorPolicy" }}
      {{- $_ := set $policy.spec "mode" (include "plimsoll.operatorsMode" $) }}
    {{- end }}
    {{- $change := get $.Values.policies $policy.metadata.name | default dict }}
    {{- $_ := unset $unknown $policy.metadata.name }}
    {{- if dig "enabled" true $change }}
      {{- $items = append $items (mergeOverwrite $policy (dict "spec" (deepCopy ($change.spec | default dict)))) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- with keys $unknown }}{{ fail (printf "policies.%s is not a shipped policy" (sortAlpha . | first)) }}{{ end }}
{{- toJson (dict "items" (concat $items (deepCopy .Values.extraPolicies))) }}
{{- end }}

{{/* The custom kinds that the OperatorPolicies read, as JSON: the plurals of each API group. */}}
{{- define "plimsoll.operatorResources" -}}
{{- $groups := dict }}
{{- range (include "plimsoll.policies" . | fromJson).items }}
  {{- if eq .kind "OperatorPolicy" }}
    {{- range list .spec.resource .spec.related | compact }}
      {{- $group := .apiVersion | splitList "/" | first }}
      {{- $_ := set $groups $group (append (get $groups $group | default list) .plural | uniq) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- toJson $groups }}
{{- end }}

{{/* Empty unless the release has a ScrapePolicy. */}}
{{- define "plimsoll.scrapes" -}}
{{- range (include "plimsoll.policies" . | fromJson).items }}
  {{- if eq .kind "ScrapePolicy" }}yes{{ end }}
{{- end }}
{{- end }}

{{/* How far the enforcing ScrapePolicies sync: "", "Pods" or "Templates". */}}
{{- define "plimsoll.scrapeSync" -}}
{{- $syncs := list }}
{{- range (include "plimsoll.policies" . | fromJson).items }}
  {{- if and (eq .kind "ScrapePolicy") (eq (dig "spec" "mode" "enforce" .) "enforce") (eq $.Values.mode "enforce") }}
    {{- $syncs = append $syncs (dig "spec" "sync" "Pods" .) }}
  {{- end }}
{{- end }}
{{- if has "Templates" $syncs }}Templates{{ else if has "Pods" $syncs }}Pods{{ end }}
{{- end }}
