{{- /* RBAC cannot say "patch annotations only". Where the server can, this does. */}}
{{- if and (include "plimsoll.scrapeSync" .) (semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "plimsoll.metadata" . | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
  matchConditions:
    - name: by-plimsoll
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ include "plimsoll.serviceAccount" . }}'
  validations:
    - message: Plimsoll may change only a pod's annotations
      expression: >-
        object.spec == oldObject.spec
        && object.metadata.?labels == oldObject.metadata.?labels
        && object.metadata.?finalizers == oldObject.metadata.?finalizers
        && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "plimsoll.metadata" . | nindent 2 }}
spec:
  policyName: {{ include "plimsoll.fullname" . }}
  validationActions: [Deny]
{{- end }}
