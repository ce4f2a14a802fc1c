{{- range (include "plimsoll.policies" . | fromJson).items }}
{{- if or (ne .kind "OperatorPolicy") (include "plimsoll.hasOperatorPolicies" $) }}
{{- $_ := set . "apiVersion" (.apiVersion | default "plimsoll.dev/v1alpha1") }}
{{- $_ := set .metadata "labels" (merge (include "plimsoll.labels" $ | fromYaml) (.metadata.labels | default dict)) }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
