apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "plimsoll.webhookMetadata" . | nindent 2 }}
webhooks:
  {{- include "plimsoll.webhooks" (dict "root" . "path" "/mutate") | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "plimsoll.webhookMetadata" . | nindent 2 }}
webhooks:
  {{- include "plimsoll.webhooks" (dict "root" . "path" "/validate") | nindent 2 }}
  {{- /* Never fails closed: the release holds policies, and must be installable and repairable with no replica up. */}}
  - {{ include "plimsoll.webhook" (dict "root" . "path" "/validate" "name" "policies") | indent 4 | trim }}
    rules:
      - operations: [CREATE, UPDATE]
        apiGroups: [plimsoll.dev]
        apiVersions: [v1alpha1]
        resources: [spreadpolicies, scrapepolicies, fitpolicies, installerpolicies, operatorpolicies]
  {{- /* Plimsoll writes its rules from its OperatorPolicies. It never fails closed: operators write these objects too. */}}
  - {{ include "plimsoll.webhook" (dict "root" . "path" "/validate" "name" "operators") | indent 4 | trim }}
    {{- include "plimsoll.workloadFilters" . | nindent 4 }}
