apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "plimsoll.webhookMetadata" . | nindent 2 }}
webhooks:
  {{- include "plimsoll.webhooks" (dict "root" . "path" "/mutate") | nindent 2 }}
  {{- /* Only copies of injected pods, which the API server would refuse. Older servers make none, and cannot pick them out. */}}
  {{- if semverCompare ">=1.28-0" .Capabilities.KubeVersion.Version }}
  - {{ include "plimsoll.webhook" (dict "root" . "path" "/mutate" "name" "restores") | indent 4 | trim }}
    {{- include "plimsoll.namespaceSelector" . | nindent 4 }}
    matchConditions:
      - name: copy-of-an-injected-pod
        expression: >-
          has(object.metadata.annotations) && 'plimsoll.dev/spread-injected' in object.metadata.annotations
          && has(object.spec.topologySpreadConstraints) && object.spec.topologySpreadConstraints.exists(c,
          has(c.matchLabelKeys) && has(c.labelSelector) && has(c.labelSelector.matchExpressions)
          && c.labelSelector.matchExpressions.exists(e, e.key in c.matchLabelKeys))
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
  {{- end }}
  {{- /* Only a mutating webhook is told who owns a Scale's replicas. These two patch nothing. */}}
  {{- $scales := dict "root" . "path" "/mutate" "ofControllers" (include "plimsoll.scalesWithKubectl" .) }}
  - {{ include "plimsoll.resetsWebhook" (merge (dict "name" "scale.resets") $scales) | indent 4 | trim }}
    rules:
      - {operations: [UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments/scale, statefulsets/scale, replicasets/scale]}
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [replicationcontrollers/scale]}
  - {{ include "plimsoll.resetsWebhook" (merge (dict "name" "custom.resets") $scales) | indent 4 | trim }}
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
        resources: [spreadpolicies, scrapepolicies, fitpolicies, installerpolicies, operatorpolicies, acceptpolicies]
  {{- /* Plimsoll writes its rules from its OperatorPolicies. It never fails closed: operators write these objects too. */}}
  - {{ include "plimsoll.webhook" (dict "root" . "path" "/validate" "name" "operators") | indent 4 | trim }}
    {{- include "plimsoll.workloadFilters" . | nindent 4 }}
  {{- /* These three only ever warn, so they never fail closed. */}}
  - {{ include "plimsoll.webhook" (dict "root" . "path" "/validate" "name" "targets") | indent 4 | trim }}
    {{- include "plimsoll.workloadFilters" . | nindent 4 }}
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [services]}
      - {operations: [CREATE, UPDATE], apiGroups: [monitoring.coreos.com], apiVersions: [v1], resources: [servicemonitors, podmonitors]}
  - {{ include "plimsoll.webhook" (dict "root" . "path" "/validate" "name" "disruptions") | indent 4 | trim }}
    {{- include "plimsoll.workloadFilters" . | nindent 4 }}
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [policy], apiVersions: [v1, v1beta1], resources: [poddisruptionbudgets]}
      - {operations: [CREATE, UPDATE], apiGroups: [autoscaling], apiVersions: [v1, v2], resources: [horizontalpodautoscalers]}
      - {operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [resourcequotas, limitranges]}
  {{- /* Resets are told of whatever the webhooks above get. These add the rest, and Plimsoll writes the rules of the first. */}}
  - {{ include "plimsoll.resetsWebhook" (dict "root" . "path" "/resets" "name" "custom.resets" "ofControllers" (include "plimsoll.changesContent" .)) | indent 4 | trim }}
  {{- $shared := include "plimsoll.changesSharedContent" . }}
  - {{ include "plimsoll.resetsWebhook" (dict "root" . "path" "/resets" "name" "configmaps.resets" "ofControllers" $shared) | indent 4 | trim }}
    rules:
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps]}
  {{- if include "plimsoll.resetsInKubeSystem" . }}
  - {{ include "plimsoll.resetsWebhook" (dict "root" . "path" "/resets" "name" "kube-system.resets" "ofControllers" $shared "only" (list "kube-system")) | indent 4 | trim }}
    rules:
      - {operations: [UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments, statefulsets, daemonsets]}
      - {operations: [UPDATE], apiGroups: [batch], apiVersions: [v1], resources: [cronjobs]}
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [services]}
  {{- end }}
  {{- /* GKE Autopilot, which serves auto.gke.io, does not allow webhooks on nodes. */}}
  {{- $cordons := .Values.webhook.cordons }}
  {{- if kindIs "bool" $cordons | ternary $cordons (not (.Capabilities.APIVersions.Has "auto.gke.io/v1")) }}
  - {{ include "plimsoll.webhook" (dict "root" . "path" "/validate" "name" "cordons") | indent 4 | trim }}
    {{- if semverCompare ">=1.28-0" .Capabilities.KubeVersion.Version }}
    matchConditions:
      - name: becomes-unschedulable
        expression: >-
          has(object.spec.unschedulable) && object.spec.unschedulable
          && !(has(oldObject.spec.unschedulable) && oldObject.spec.unschedulable)
    {{- end }}
    rules:
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [nodes]}
  {{- end }}
