---
# Source: plimsoll/templates/deployment.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  namespace: "plimsoll-system"
  name: plimsoll
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: plimsoll-0.2.0
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: plimsoll
      app.kubernetes.io/instance: "plimsoll"

---
# Source: plimsoll/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: "plimsoll-system"
  name: plimsoll
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: plimsoll-0.2.0
---
# Source: plimsoll/templates/certificates.yaml
apiVersion: v1
kind: Secret
metadata:
  namespace: "plimsoll-system"
  name: plimsoll-tls
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: plimsoll-0.2.0
type: Opaque

---
# Source: plimsoll/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: plimsoll-0.2.0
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
  # The config files of Prometheus and vmagent. Only a ConfigMap that one of them mounts is ever read.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  # Whose pods a scraper may list, and whether something beside an autoscaler's status may update nodes.
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  # What the OperatorPolicies read.
  - {apiGroups: ["apps.kruise.io"], resources: ["clonesets","statefulsets"], verbs: [list, watch]}
  - {apiGroups: ["argoproj.io"], resources: ["rollouts"], verbs: [list, watch]}
  - {apiGroups: ["elasticsearch.k8s.elastic.co"], resources: ["elasticsearches"], verbs: [list, watch]}
  - {apiGroups: ["kafka.strimzi.io"], resources: ["kafkanodepools","kafkas"], verbs: [list, watch]}
  - {apiGroups: ["monitoring.coreos.com"], resources: ["prometheuses","alertmanagers","thanosrulers"], verbs: [list, watch]}
  - {apiGroups: ["postgresql.cnpg.io"], resources: ["clusters"], verbs: [list, watch]}
  - {apiGroups: ["rabbitmq.com"], resources: ["rabbitmqclusters"], verbs: [list, watch]}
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
    resourceNames: [plimsoll]
    verbs: [get, patch]
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
  - {apiGroups: [openreports.io], resources: [reports], verbs: [create]}
  - {apiGroups: [openreports.io], resources: [reports], resourceNames: [plimsoll], verbs: [list, patch, delete]}
  # KubeSphere's config and targets, by name. Their namespaces may not exist, so these cannot be Roles.
  - {apiGroups: [installer.kubesphere.io], resources: [clusterconfigurations], resourceNames: [ks-installer], verbs: [list, watch]}
  - {apiGroups: [monitoring.coreos.com], resources: [prometheuses], resourceNames: [k8s], verbs: [list, watch]}
  - {apiGroups: [monitoring.coreos.com], resources: [alertmanagers], resourceNames: [main], verbs: [list, watch]}
  - {apiGroups: [monitoring.coreos.com], resources: [thanosrulers], resourceNames: [kubesphere], verbs: [list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [kubesphere-config], verbs: [list, watch]}
---
# Source: plimsoll/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: plimsoll
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: plimsoll-0.2.0
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: plimsoll}
subjects:
  - {kind: ServiceAccount, namespace: "plimsoll-system", name: plimsoll}
---
# Source: plimsoll/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: "plimsoll-system"
  name: plimsoll
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: plimsoll-0.2.0
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [plimsoll], verbs: [get, patch]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [plimsoll-hand-edits], verbs: [list, watch, patch]}
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [plimsoll-tls], verbs: [get, patch]}
---
# Source: plimsoll/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: "plimsoll-system"
  name: plimsoll
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: plimsoll-0.2.0
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: plimsoll}
subjects:
  - {kind: ServiceAccount, namespace: "plimsoll-system", name: plimsoll}

---
# Source: plimsoll/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  namespace: "plimsoll-system"
  name: plimsoll
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: plimsoll-0.2.0
spec:
  selector:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
    - {name: ops, port: 8080, targetPort: ops}

---
# Source: plimsoll/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: "plimsoll-system"
  name: plimsoll
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: plimsoll-0.2.0
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: plimsoll
      app.kubernetes.io/instance: "plimsoll"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: plimsoll
        app.kubernetes.io/managed-by: Helm
        app.kubernetes.io/name: plimsoll
        app.kubernetes.io/version: 0.2.0
        helm.sh/chart: plimsoll-0.2.0
    spec:
      serviceAccountName: plimsoll
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: plimsoll
              app.kubernetes.io/instance: "plimsoll"
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: plimsoll
              app.kubernetes.io/instance: "plimsoll"
      containers:
        - name: plimsoll
          image: "plimsoll:0.2.0"
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --listen=:10250
            - --ops-listen=:8080
            - --mode=audit
            - --own-namespace=plimsoll-system
            - --own-user=system:serviceaccount:plimsoll-system:plimsoll
            - --exempt-namespaces=kube-system
            - --lease=plimsoll
            - --webhook-config=plimsoll
            - --cert-secret=plimsoll-tls
            - --service=plimsoll
            - --audit-interval=600
            - --shutdown-delay=5
            - --log-format=json
            - --log-level=info
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          ports:
            - {name: webhook, containerPort: 10250}
            - {name: ops, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: ops}
            periodSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: ops}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            limits:
              memory: 384Mi
            requests:
              cpu: 100m
              memory: 160Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
---
# Source: plimsoll/templates/webhooks.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: plimsoll
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: plimsoll-0.2.0
  annotations:
    admissions.enforcer/disabled: "true"
webhooks:
  - name: workloads.plimsoll.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    failurePolicy: Ignore
    reinvocationPolicy: IfNeeded
    clientConfig:
      service:
        namespace: "plimsoll-system"
        name: plimsoll
        path: /mutate
        port: 443
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","plimsoll-system"]
    matchConditions:
      - name: not-being-deleted
        expression: "!has(object.metadata.deletionTimestamp)"
      - name: not-made-by-a-controller
        expression: >-
          !has(object.metadata.ownerReferences) || !object.metadata.ownerReferences.exists(o,
          has(o.controller) && o.controller && (request.kind.kind in ['Pod', 'ReplicaSet'] || o.kind == 'CronJob'))
    rules:
      - operations: [CREATE, UPDATE]
        apiGroups: [apps]
        apiVersions: [v1]
        resources: [deployments, statefulsets, daemonsets]
      - operations: [CREATE, UPDATE]
        apiGroups: [""]
        apiVersions: [v1]
        resources: [replicationcontrollers]
      - operations: [CREATE, UPDATE]
        apiGroups: [batch]
        apiVersions: [v1, v1beta1]
        resources: [cronjobs]
  - name: standalone.plimsoll.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    failurePolicy: Ignore
    reinvocationPolicy: IfNeeded
    clientConfig:
      service:
        namespace: "plimsoll-system"
        name: plimsoll
        path: /mutate
        port: 443
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","plimsoll-system"]
    matchConditions:
      - name: not-being-deleted
        expression: "!has(object.metadata.deletionTimestamp)"
      - name: not-made-by-a-controller
        expression: >-
          !has(object.metadata.ownerReferences) || !object.metadata.ownerReferences.exists(o,
          has(o.controller) && o.controller && (request.kind.kind in ['Pod', 'ReplicaSet'] || o.kind == 'CronJob'))
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [replicasets]}
      - {operations: [CREATE, UPDATE], apiGroups: [batch], apiVersions: [v1], resources: [jobs]}
  - name: namespaced.installers.plimsoll.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    failurePolicy: Ignore
    reinvocationPolicy: IfNeeded
    clientConfig:
      service:
        namespace: "plimsoll-system"
        name: plimsoll
        path: /mutate
        port: 443
  - name: cluster.installers.plimsoll.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    failurePolicy: Ignore
    reinvocationPolicy: IfNeeded
    clientConfig:
      service:
        namespace: "plimsoll-system"
        name: plimsoll
        path: /mutate
        port: 443
  - name: restores.plimsoll.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    failurePolicy: Ignore
    reinvocationPolicy: IfNeeded
    clientConfig:
      service:
        namespace: "plimsoll-system"
        name: plimsoll
        path: /mutate
        port: 443
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","plimsoll-system"]
    matchConditions:
      - name: copy-of-an-injected-pod
        expression: >-
          has(object.metadata.annotations) && 'plimsoll.dev/spread-injected' in object.metadata.annotations
          && has(object.spec.topologySpreadConstraints) && object.spec.topologySpreadConstraints.exists(c,
          has(c.matchLabelKeys) && has(c.labelSelector) && has(c.labelSelector.matchExpressions)
          && c.labelSelector.matchExpressions.exists(e, e.key in c.matchLabelKeys))
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
  - name: scale.resets.plimsoll.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    timeoutSeconds: 2
    failurePolicy: Ignore
    reinvocationPolicy: IfNeeded
    clientConfig:
      service:
        namespace: "plimsoll-system"
        name: plimsoll
        path: /mutate
        port: 443
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["plimsoll-system"]
    matchConditions:
      - name: not-a-controllers-routine
        expression: >-
          !request.userInfo.username.matches('^system:(serviceaccount:|node:|kube-)')
          || (has(object.metadata.managedFields) && object.metadata.managedFields.exists(m, m.manager.startsWith('kubectl')))
    rules:
      - {operations: [UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments/scale, statefulsets/scale, replicasets/scale]}
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [replicationcontrollers/scale]}
  - name: custom.resets.plimsoll.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    timeoutSeconds: 2
    failurePolicy: Ignore
    reinvocationPolicy: IfNeeded
    clientConfig:
      service:
        namespace: "plimsoll-system"
        name: plimsoll
        path: /mutate
        port: 443
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["plimsoll-system"]
    matchConditions:
      - name: not-a-controllers-routine
        expression: >-
          !request.userInfo.username.matches('^system:(serviceaccount:|node:|kube-)')
          || (has(object.metadata.managedFields) && object.metadata.managedFields.exists(m, m.manager.startsWith('kubectl')))
---
# Source: plimsoll/templates/webhooks.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: plimsoll
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: plimsoll-0.2.0
  annotations:
    admissions.enforcer/disabled: "true"
webhooks:
  - name: workloads.plimsoll.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    failurePolicy: Ignore
    clientConfig:
      service:
        namespace: "plimsoll-system"
        name: plimsoll
        path: /validate
        port: 443
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","plimsoll-system"]
    matchConditions:
      - name: not-being-deleted
        expression: "!has(object.metadata.deletionTimestamp)"
      - name: not-made-by-a-controller
        expression: >-
          !has(object.metadata.ownerReferences) || !object.metadata.ownerReferences.exists(o,
          has(o.controller) && o.controller && (request.kind.kind in ['Pod', 'ReplicaSet'] || o.kind == 'CronJob'))
    rules:
      - operations: [CREATE, UPDATE]
        apiGroups: [apps]
        apiVersions: [v1]
        resources: [deployments, statefulsets, daemonsets, deployments/scale, statefulsets/scale, replicasets/scale]
      - operations: [CREATE, UPDATE]
        apiGroups: [""]
        apiVersions: [v1]
        resources: [replicationcontrollers, replicationcontrollers/scale]
      - operations: [CREATE, UPDATE]
        apiGroups: [batch]
        apiVersions: [v1, v1beta1]
        resources: [cronjobs]
  - name: standalone.plimsoll.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    failurePolicy: Ignore
    clientConfig:
      service:
        namespace: "plimsoll-system"
        name: plimsoll
        path: /validate
        port: 443
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","plimsoll-system"]
    matchConditions:
      - name: not-being-deleted
        expression: "!has(object.metadata.deletionTimestamp)"
      - name: not-made-by-a-controller
        expression: >-
          !has(object.metadata.ownerReferences) || !object.metadata.ownerReferences.exists(o,
          has(o.controller) && o.controller && (request.kind.kind in ['Pod', 'ReplicaSet'] || o.kind == 'CronJob'))
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [replicasets]}
      - {operations: [CREATE, UPDATE], apiGroups: [batch], apiVersions: [v1], resources: [jobs]}
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
  - name: namespaced.installers.plimsoll.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    failurePolicy: Ignore
    clientConfig:
      service:
        namespace: "plimsoll-system"
        name: plimsoll
        path: /validate
        port: 443
  - name: cluster.installers.plimsoll.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    failurePolicy: Ignore
    clientConfig:
      service:
        namespace: "plimsoll-system"
        name: plimsoll
        path: /validate
        port: 443
  - name: policies.plimsoll.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    failurePolicy: Ignore
    clientConfig:
      service:
        namespace: "plimsoll-system"
        name: plimsoll
        path: /validate
        port: 443
    rules:
      - operations: [CREATE, UPDATE]
        apiGroups: [plimsoll.dev]
        apiVersions: [v1alpha1]
        resources: [spreadpolicies, scrapepolicies, fitpolicies, installerpolicies, operatorpolicies, acceptpolicies]
  - name: operators.plimsoll.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    failurePolicy: Ignore
    clientConfig:
      service:
        namespace: "plimsoll-system"
        name: plimsoll
        path: /validate
        port: 443
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","plimsoll-system"]
    matchConditions:
      - name: not-being-deleted
        expression: "!has(object.metadata.deletionTimestamp)"
      - name: not-made-by-a-controller
        expression: >-
          !has(object.metadata.ownerReferences) || !object.metadata.ownerReferences.exists(o,
          has(o.controller) && o.controller && (request.kind.kind in ['Pod', 'ReplicaSet'] || o.kind == 'CronJob'))
  - name: targets.plimsoll.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    failurePolicy: Ignore
    clientConfig:
      service:
        namespace: "plimsoll-system"
        name: plimsoll
        path: /validate
        port: 443
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","plimsoll-system"]
    matchConditions:
      - name: not-being-deleted
        expression: "!has(object.metadata.deletionTimestamp)"
      - name: not-made-by-a-controller
        expression: >-
          !has(object.metadata.ownerReferences) || !object.metadata.ownerReferences.exists(o,
          has(o.controller) && o.controller && (request.kind.kind in ['Pod', 'ReplicaSet'] || o.kind == 'CronJob'))
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [services]}
      - {operations: [CREATE, UPDATE], apiGroups: [monitoring.coreos.com], apiVersions: [v1], resources: [servicemonitors, podmonitors]}
  - name: disruptions.plimsoll.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    failurePolicy: Ignore
    clientConfig:
      service:
        namespace: "plimsoll-system"
        name: plimsoll
        path: /validate
        port: 443
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","plimsoll-system"]
    matchConditions:
      - name: not-being-deleted
        expression: "!has(object.metadata.deletionTimestamp)"
      - name: not-made-by-a-controller
        expression: >-
          !has(object.metadata.ownerReferences) || !object.metadata.ownerReferences.exists(o,
          has(o.controller) && o.controller && (request.kind.kind in ['Pod', 'ReplicaSet'] || o.kind == 'CronJob'))
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [policy], apiVersions: [v1, v1beta1], resources: [poddisruptionbudgets]}
      - {operations: [CREATE, UPDATE], apiGroups: [autoscaling], apiVersions: [v1, v2], resources: [horizontalpodautoscalers]}
      - {operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [resourcequotas, limitranges]}
  - name: custom.resets.plimsoll.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    timeoutSeconds: 2
    failurePolicy: Ignore
    clientConfig:
      service:
        namespace: "plimsoll-system"
        name: plimsoll
        path: /resets
        port: 443
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["plimsoll-system"]
    matchConditions:
      - name: not-a-controllers-routine
        expression: >-
          !request.userInfo.username.matches('^system:(serviceaccount:|node:|kube-)')
          || (oldObject == null || [object, oldObject].exists(o, o.exists(k, !(k in ['metadata', 'status']) && (!(k in object) || !(k in oldObject) || object[k] != oldObject[k]))))
  - name: configmaps.resets.plimsoll.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    timeoutSeconds: 2
    failurePolicy: Ignore
    clientConfig:
      service:
        namespace: "plimsoll-system"
        name: plimsoll
        path: /resets
        port: 443
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["plimsoll-system"]
    matchConditions:
      - name: not-a-controllers-routine
        expression: >-
          !request.userInfo.username.matches('^system:(serviceaccount:|node:|kube-)')
          || (((has(request.options.fieldManager) && request.options.fieldManager.startsWith('kubectl')) || [object, oldObject].exists(o, has(o.metadata.managedFields) && o.metadata.managedFields.filter(m, !has(m.subresource) || m.subresource != 'status').size() > 1)) && (oldObject == null || [object, oldObject].exists(o, o.exists(k, !(k in ['metadata', 'status']) && (!(k in object) || !(k in oldObject) || object[k] != oldObject[k])))))
    rules:
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps]}
  - name: kube-system.resets.plimsoll.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    timeoutSeconds: 2
    failurePolicy: Ignore
    clientConfig:
      service:
        namespace: "plimsoll-system"
        name: plimsoll
        path: /resets
        port: 443
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values: ["kube-system"]
    matchConditions:
      - name: not-a-controllers-routine
        expression: >-
          !request.userInfo.username.matches('^system:(serviceaccount:|node:|kube-)')
          || (((has(request.options.fieldManager) && request.options.fieldManager.startsWith('kubectl')) || [object, oldObject].exists(o, has(o.metadata.managedFields) && o.metadata.managedFields.filter(m, !has(m.subresource) || m.subresource != 'status').size() > 1)) && (oldObject == null || [object, oldObject].exists(o, o.exists(k, !(k in ['metadata', 'status']) && (!(k in object) || !(k in oldObject) || object[k] != oldObject[k])))))
    rules:
      - {operations: [UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments, statefulsets, daemonsets]}
      - {operations: [UPDATE], apiGroups: [batch], apiVersions: [v1], resources: [cronjobs]}
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [services]}
  - name: cordons.plimsoll.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    failurePolicy: Ignore
    clientConfig:
      service:
        namespace: "plimsoll-system"
        name: plimsoll
        path: /validate
        port: 443
    matchConditions:
      - name: becomes-unschedulable
        expression: >-
          has(object.spec.unschedulable) && object.spec.unschedulable
          && !(has(oldObject.spec.unschedulable) && oldObject.spec.unschedulable)
    rules:
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [nodes]}

---
# Source: plimsoll/templates/policies.yaml
apiVersion: plimsoll.dev/v1alpha1
kind: FitPolicy
metadata:
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: plimsoll-0.2.0
  name: fit
spec:
  growth: Auto
  mode: enforce
---
# Source: plimsoll/templates/policies.yaml
apiVersion: plimsoll.dev/v1alpha1
kind: InstallerPolicy
metadata:
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: plimsoll-0.2.0
  name: aws-auth
spec:
  config:
    apiVersion: v1
    kind: ConfigMap
    name: aws-auth
    namespace: kube-system
  embeddedYaml:
  - data.mapRoles
  - data.mapUsers
  exempt:
    fieldManagers:
    - eksctl
    users:
    - eks:*
  keyedLists:
  - key: rolearn
    path: data.mapRoles
  - key: userarn
    path: data.mapUsers
  mode: enforce
---
# Source: plimsoll/templates/policies.yaml
apiVersion: plimsoll.dev/v1alpha1
kind: InstallerPolicy
metadata:
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: plimsoll-0.2.0
  name: calico
spec:
  config:
    apiVersion: operator.tigera.io/v1
    kind: Installation
    name: default
  exempt:
    users:
    - system:serviceaccount:tigera-operator:tigera-operator
  keyedLists:
  - key: cidr
    path: spec.calicoNetwork.ipPools
  - key: name
    path: spec.imagePullSecrets
  mode: enforce
  protected:
  - spec.cni.type
  sections:
  - spec
---
# Source: plimsoll/templates/policies.yaml
apiVersion: plimsoll.dev/v1alpha1
kind: InstallerPolicy
metadata:
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: plimsoll-0.2.0
  name: helmchartconfig
spec:
  config:
    apiVersion: helm.cattle.io/v1
    kind: HelmChartConfig
  embeddedYaml:
  - spec.valuesContent
  exempt:
    fieldManagers:
    - deploy
    - deploy@*
    users:
    - system:k3s-supervisor
    - system:rke2-supervisor
  keyedLists:
  - key: name
    path: spec.valuesSecrets
  match:
    namespaces:
    - kube-system
  mode: enforce
  sections:
  - spec.valuesContent
  - spec.values
  sensitive:
  - spec.valuesContent
  - spec.values
---
# Source: plimsoll/templates/policies.yaml
apiVersion: plimsoll.dev/v1alpha1
kind: InstallerPolicy
metadata:
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: plimsoll-0.2.0
  name: istio
spec:
  config:
    apiVersion: install.istio.io/v1alpha1
    kind: IstioOperator
  exempt:
    fieldManagers:
    - istio-operator
    - istioctl
    users:
    - system:serviceaccount:*:istio-operator*
  keyedLists:
  - key: name
    path: spec.components.ingressGateways
  - key: name
    path: spec.components.egressGateways
  - key: name
    path: spec.meshConfig.extensionProviders
  - key: address
    path: spec.meshConfig.configSources
  - key: name
    path: spec.values.gateways.*.ports
  mode: enforce
  sections:
  - spec
---
# Source: plimsoll/templates/policies.yaml
apiVersion: plimsoll.dev/v1alpha1
kind: InstallerPolicy
metadata:
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: plimsoll-0.2.0
  name: kubeadm
spec:
  config:
    apiVersion: v1
    kind: ConfigMap
    name: kubeadm-config
    namespace: kube-system
  embeddedYaml:
  - data.ClusterConfiguration
  exempt:
    fieldManagers:
    - kubeadm
  keyedLists:
  - key: name
    path: data.ClusterConfiguration.*.extraArgs
  - key: name
    path: data.ClusterConfiguration.*.extraVolumes
  - path: data.ClusterConfiguration.apiServer.certSANs
  mode: enforce
  protected:
  - data.ClusterConfiguration.kubernetesVersion
  - data.ClusterConfiguration.controlPlaneEndpoint
  - data.ClusterConfiguration.networking.podSubnet
  - data.ClusterConfiguration.networking.serviceSubnet
  - data.ClusterConfiguration.etcd
  sections:
  - data.ClusterConfiguration
---
# Source: plimsoll/templates/policies.yaml
apiVersion: plimsoll.dev/v1alpha1
kind: InstallerPolicy
metadata:
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: plimsoll-0.2.0
  name: kubesphere
spec:
  components:
  - gate:
      equals: enabled
      path: status.monitoring.status
    name: monitoring
    settings:
    - spec.monitoring
    - spec.common.monitoring
    skippedIf:
    - equals: external
      path: spec.common.monitoring.type
    targets:
    - fields:
      - default: 1
        fromNodes:
          count: 3
          default: 2
        path: spec.replicas
        pins:
        - spec.monitoring.prometheus.replicas
        - spec.monitoring.prometheusReplicas
      - default:
          limits:
            cpu: "4"
            memory: 16Gi
          requests:
            cpu: 200m
            memory: 400Mi
        path: spec.resources
        pins:
        - spec.monitoring.prometheus.resources
        - spec.monitoring.prometheus
      object:
        apiVersion: monitoring.coreos.com/v1
        kind: Prometheus
        name: k8s
        namespace: kubesphere-monitoring-system
    - fields:
      - default: 1
        fromNodes:
          count: 3
          default: 3
        path: spec.replicas
        pins:
        - spec.monitoring.alertmanager.replicas
        - spec.monitoring.alertmanagerReplicas
      object:
        apiVersion: monitoring.coreos.com/v1
        kind: Alertmanager
        name: main
        namespace: kubesphere-monitoring-system
    - fields:
      - default: 1
        path: spec.replicas
      object:
        apiVersion: apps/v1
        kind: Deployment
        name: kube-state-metrics
        namespace: kubesphere-monitoring-system
  - gate:
      equals: enabled
      path: status.alerting.status
    name: alerting
    runsIf:
    - equals: true
      path: spec.alerting.enabled
    settings:
    - spec.alerting
    targets:
    - fields:
      - default: 1
        fromNodes:
          count: 3
          default: 2
        path: spec.replicas
        pins:
        - spec.alerting.thanosruler.replicas
      object:
        apiVersion: monitoring.coreos.com/v1
        kind: ThanosRuler
        name: kubesphere
        namespace: kubesphere-monitoring-system
  - name: ks-core
    settings:
    - spec.common.core
    targets:
    - fields:
      - default:
          limits:
            cpu: "1"
            memory: 1024Mi
          requests:
            cpu: 20m
            memory: 100Mi
        path: spec.template.spec.containers[0].resources
        pins:
        - spec.common.core.apiserver.resources
      object:
        apiVersion: apps/v1
        kind: Deployment
        name: ks-apiserver
        namespace: kubesphere-system
    - fields:
      - path: data
      object:
        apiVersion: v1
        kind: ConfigMap
        name: kubesphere-config
        namespace: kubesphere-system
  - gate:
      equals: enabled
      path: status.core.status
    name: core
    settings:
    - spec.common.core
    - spec.authentication
  - gate:
      equals: enabled
      path: status.redis.status
    name: redis
    settings:
    - spec.common.redis
  - gate:
      equals: enabled
      path: status.openldap.status
    name: openldap
    settings:
    - spec.common.openldap
  - gate:
      equals: enabled
      path: status.minio.status
    name: minio
    settings:
    - spec.common.minio
    - spec.common.s3
  - gate:
      equals: enabled
      path: status.es.status
    name: es
    settings:
    - spec.common.es
  - gate:
      equals: enabled
      path: status.opensearch.status
    name: opensearch
    settings:
    - spec.common.opensearch
  - gate:
      equals: enabled
      path: status.fluentbit.status
    name: fluentbit
    settings:
    - spec.logging
    - spec.events
    - spec.auditing
  - gate:
      equals: enabled
      path: status.logging.status
    name: logging
    settings:
    - spec.logging
  - gate:
      equals: enabled
      path: status.events.status
    name: events
    settings:
    - spec.events
  - gate:
      equals: enabled
      path: status.auditing.status
    name: auditing
    settings:
    - spec.auditing
  - gate:
      equals: enabled
      path: status.servicemesh.status
    name: servicemesh
    settings:
    - spec.servicemesh
  - gate:
      equals: enabled
      path: status.devops.status
    name: devops
    settings:
    - spec.devops
  - gate:
      equals: enabled
      path: status.multicluster.status
    name: multicluster
    settings:
    - spec.multicluster
  - gate:
      equals: enabled
      path: status.kubeedge.status
    name: kubeedge
    settings:
    - spec.kubeedge
  - gate:
      equals: enabled
      path: status.edgeruntime.status
    name: edgeruntime
    settings:
    - spec.edgeruntime
  - gate:
      equals: enabled
      path: status.gatekeeper.status
    name: gatekeeper
    settings:
    - spec.gatekeeper
  - gate:
      equals: enabled
      path: status.metricsServer.status
    name: metrics-server
    settings:
    - spec.metrics_server
  - gate:
      equals: enabled
      path: status.network.topology.status
    name: network-topology
    settings:
    - spec.network.topology
  config:
    apiVersion: installer.kubesphere.io/v1alpha1
    kind: ClusterConfiguration
    name: ks-installer
    namespace: kubesphere-system
  exempt:
    users:
    - system:serviceaccount:kubesphere-system:ks-installer
  mode: enforce
  sections:
  - spec
  sensitive:
  - spec.adminPassword
  - spec.authentication.adminPassword
  - spec.authentication.jwtSecret
  - spec.authentication.oauthOptions
  - spec.common.es.basicAuth.password
  - spec.common.opensearch.basicAuth.password
  - spec.common.s3
  - spec.common.mysqlPassword
  - spec.common.redisPasswd
  - spec.devops.sonarqube.externalSonarToken
  - spec.sonarqube_user_passwd
  state:
    path: status
    restore: false
---
# Source: plimsoll/templates/policies.yaml
apiVersion: plimsoll.dev/v1alpha1
kind: InstallerPolicy
metadata:
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: plimsoll-0.2.0
  name: openshift-monitoring
spec:
  config:
    apiVersion: v1
    kind: ConfigMap
    name: cluster-monitoring-config
    namespace: openshift-monitoring
  embeddedYaml:
  - data["config.yaml"]
  keyedLists:
  - key: url
    path: data["config.yaml"].prometheusK8s.remoteWrite
  - key: staticConfigs
    path: data["config.yaml"].prometheusK8s.additionalAlertmanagerConfigs
  mode: enforce
  sections:
  - data["config.yaml"]
  sensitive:
  - data["config.yaml"].telemeterClient.token
  - data["config.yaml"].http
  - data["config.yaml"].prometheusK8s.remoteWrite
---
# Source: plimsoll/templates/policies.yaml
apiVersion: plimsoll.dev/v1alpha1
kind: InstallerPolicy
metadata:
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: plimsoll-0.2.0
  name: openshift-user-workload-monitoring
spec:
  config:
    apiVersion: v1
    kind: ConfigMap
    name: user-workload-monitoring-config
    namespace: openshift-user-workload-monitoring
  embeddedYaml:
  - data["config.yaml"]
  keyedLists:
  - key: url
    path: data["config.yaml"].prometheus.remoteWrite
  - key: staticConfigs
    path: data["config.yaml"].*.additionalAlertmanagerConfigs
  mode: enforce
  sections:
  - data["config.yaml"]
  sensitive:
  - data["config.yaml"].prometheus.remoteWrite
---
# Source: plimsoll/templates/policies.yaml
apiVersion: plimsoll.dev/v1alpha1
kind: OperatorPolicy
metadata:
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: plimsoll-0.2.0
  name: argo-rollouts
spec:
  exempt:
    users:
    - system:serviceaccount:*:*argo-rollouts
  mode: warn
  pausedIf:
  - spec.paused
  podSets:
  - latestRevision: $(status.currentPodHash)
    name: $(metadata.name)
    replicas: $(spec.replicas or 1)
    revisionLabel: rollouts-pod-template-hash
    rollout:
    - if:
      - spec.strategy.blueGreen
      type: BlueGreen
    - if:
      - spec.strategy.canary.trafficRouting
      - spec.strategy.canary.dynamicStableScale
      type: DeleteFirst
    - if:
      - spec.strategy.canary.trafficRouting
      type: BlueGreen
    - if:
      - spec.strategy.canary
      maxSurge: $(spec.strategy.canary.maxSurge)
      maxUnavailable: $(spec.strategy.canary.maxUnavailable)
      type: Surge
    selector: $(spec.selector)
    template:
    - merge: $(spec.template)
    unless:
    - spec.workloadRef
  resource:
    apiVersion: argoproj.io/v1alpha1
    kind: Rollout
    plural: rollouts
    shortNames:
    - ro
  scale: spec.replicas
  uncertain:
  - because: its rollout was aborted, so an earlier template runs
    if:
    - status.abort
---
# Source: plimsoll/templates/policies.yaml
apiVersion: plimsoll.dev/v1alpha1
kind: OperatorPolicy
metadata:
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: plimsoll-0.2.0
  name: cloudnative-pg
spec:
  exempt:
    users:
    - system:serviceaccount:*:cnpg-manager
    - system:serviceaccount:*:*cloudnative-pg
  mode: warn
  pausedIf:
  - metadata.annotations["cnpg.io/hibernation"]=on
  - metadata.annotations["cnpg.io/reconciliationLoop"]=disabled
  podSets:
  - claims:
    - claim:
        metadata:
          name: pgdata
        spec:
          resources:
            requests:
              storage: $(spec.storage.size or spec.storage.pvcTemplate.resources.requests.storage)
          storageClassName: $(spec.storage.storageClass or spec.storage.pvcTemplate.storageClassName)
    - claim:
        metadata:
          name: pg-wal
        spec:
          resources:
            requests:
              storage: $(spec.walStorage.size or spec.walStorage.pvcTemplate.resources.requests.storage)
          storageClassName: $(spec.walStorage.storageClass or spec.walStorage.pvcTemplate.storageClassName)
    - claim:
        metadata:
          name: tbs-$(item.name)
        spec:
          resources:
            requests:
              storage: $(item.storage.size or item.storage.pvcTemplate.resources.requests.storage)
          storageClassName: $(item.storage.storageClass or item.storage.pvcTemplate.storageClassName)
      forEach: spec.tablespaces
    name: $(metadata.name)
    replicas: $(spec.instances or 1)
    selector:
      matchExpressions:
      - key: cnpg.io/poolerName
        operator: DoesNotExist
      matchLabels:
        cnpg.io/cluster: $(metadata.name)
    template:
    - merge:
        metadata:
          annotations: $(spec.inheritedMetadata.annotations)
          labels: $(spec.inheritedMetadata.labels)
        spec:
          affinity:
            nodeAffinity: $(spec.affinity.nodeAffinity)
            podAffinity: $(spec.affinity.additionalPodAffinity)
            podAntiAffinity: $(spec.affinity.additionalPodAntiAffinity)
          containers:
          - name: postgres
            resources: $(spec.resources)
          nodeSelector: $(spec.affinity.nodeSelector)
          priorityClassName: $(spec.priorityClassName)
          schedulerName: $(spec.schedulerName)
          tolerations: $(spec.affinity.tolerations)
          topologySpreadConstraints: $(spec.topologySpreadConstraints)
    - merge:
        metadata:
          labels:
            cnpg.io/podRole: instance
    - append:
        spec:
          affinity:
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
              - labelSelector:
                  matchLabels:
                    cnpg.io/cluster: $(metadata.name)
                    cnpg.io/podRole: instance
                topologyKey: $(spec.affinity.topologyKey or "kubernetes.io/hostname")
      if:
      - spec.affinity.podAntiAffinityType=required
      unless:
      - spec.affinity.enablePodAntiAffinity=false
  resource:
    apiVersion: postgresql.cnpg.io/v1
    kind: Cluster
    plural: clusters
  scale: spec.instances
  uncertain:
  - because: the annotation cnpg.io/podPatch can rewrite its pods
    if:
    - metadata.annotations["cnpg.io/podPatch"]
  - because: a plugin can rewrite its pods
    if:
    - spec.plugins
---
# Source: plimsoll/templates/policies.yaml
apiVersion: plimsoll.dev/v1alpha1
kind: OperatorPolicy
metadata:
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: plimsoll-0.2.0
  name: eck-elasticsearch
spec:
  exempt:
    users:
    - system:serviceaccount:*:elastic-operator
  mode: warn
  pausedIf:
  - metadata.annotations["eck.k8s.elastic.co/managed"]=false
  - metadata.annotations["eck.k8s.elastic.co/pause-orchestration"]=true
  podSets:
  - claims:
    - claim: $(item)
      forEach: item.volumeClaimTemplates
    - claim:
        metadata:
          name: elasticsearch-data
        spec:
          accessModes:
          - ReadWriteOnce
          resources:
            requests:
              storage: 1Gi
      unless:
      - item.volumeClaimTemplates
      - pod.spec.volumes.*.name=elasticsearch-data
    firstOrdinal: 0
    forEach: spec.nodeSets
    name: $(metadata.name)-es-$(item.name)
    replicas: $(item.count or 0)
    revisionLabel: controller-revision-hash
    selector:
      matchLabels:
        common.k8s.elastic.co/type: elasticsearch
        elasticsearch.k8s.elastic.co/cluster-name: $(metadata.name)
        elasticsearch.k8s.elastic.co/statefulset-name: $(metadata.name)-es-$(item.name)
    template:
    - merge:
        spec:
          containers:
          - name: elasticsearch
    - merge: $(item.podTemplate)
    - merge:
        spec:
          containers:
          - name: elasticsearch
            resources: $(item.resources)
    - merge:
        spec:
          containers:
          - name: elasticsearch
            resources:
              limits:
                memory: 2Gi
              requests:
                memory: 2Gi
      unless:
      - pod.spec.containers[0].resources.requests
      - pod.spec.containers[0].resources.limits
    - append:
        spec:
          topologySpreadConstraints:
          - labelSelector:
              matchLabels:
                elasticsearch.k8s.elastic.co/cluster-name: $(metadata.name)
                elasticsearch.k8s.elastic.co/statefulset-name: $(metadata.name)-es-$(item.name)
            maxSkew: 1
            topologyKey: $(item.zoneAwareness.topologyKey or "topology.kubernetes.io/zone")
            whenUnsatisfiable: DoNotSchedule
      if:
      - item.zoneAwareness
      unless:
      - pod.spec.topologySpreadConstraints
    - append:
        spec:
          affinity:
            nodeAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                nodeSelectorTerms:
                - matchExpressions:
                  - key: $(item.zoneAwareness.topologyKey or "topology.kubernetes.io/zone")
                    operator: In
                    values: $(item.zoneAwareness.zones)
      if:
      - item.zoneAwareness.zones
    - append:
        spec:
          affinity:
            nodeAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                nodeSelectorTerms:
                - matchExpressions:
                  - key: $(spec.nodeSets.*.zoneAwareness.topologyKey or "topology.kubernetes.io/zone")
                    operator: Exists
      if:
      - spec.nodeSets.*.zoneAwareness
  resource:
    apiVersion: elasticsearch.k8s.elastic.co/v1
    kind: Elasticsearch
    plural: elasticsearches
    shortNames:
    - es
---
# Source: plimsoll/templates/policies.yaml
apiVersion: plimsoll.dev/v1alpha1
kind: OperatorPolicy
metadata:
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: plimsoll-0.2.0
  name: kruise-cloneset
spec:
  exempt:
    users:
    - system:serviceaccount:*:kruise-manager
  mode: warn
  podSets:
  - claims:
    - claim: $(item)
      forEach: spec.volumeClaimTemplates
    latestRevision: $(status.updateRevision)
    name: $(metadata.name)
    replicas: $(spec.replicas or 1)
    revisionLabel: controller-revision-hash
    rollout:
    - if:
      - spec.updateStrategy.type=OnDelete
      type: OnDelete
    - maxSurge: $(spec.updateStrategy.maxSurge or spec.updateStrategy.rollingUpdate.maxSurge
        or 0)
      maxUnavailable: $(spec.updateStrategy.maxUnavailable or spec.updateStrategy.rollingUpdate.maxUnavailable
        or "20%")
      type: Surge
      unless:
      - spec.updateStrategy.type=InPlaceIfPossible
      - spec.updateStrategy.type=InPlaceOnly
      - spec.updateStrategy.rollingUpdate.podUpdatePolicy=InPlaceIfPossible
      - spec.updateStrategy.rollingUpdate.podUpdatePolicy=InPlaceOnly
    selector: $(spec.selector)
    template:
    - merge: $(spec.template)
  resource:
    apiVersion: apps.kruise.io/v1alpha1
    kind: CloneSet
    plural: clonesets
    shortNames:
    - clone
  scale: spec.replicas
  uncertain:
  - because: its partition keeps pods of an earlier template
    if:
    - spec.updateStrategy.partition
  - because: its partition keeps pods of an earlier template
    if:
    - spec.updateStrategy.rollingUpdate.partition
  - because: its update is paused
    if:
    - spec.updateStrategy.paused
  - because: its update is paused
    if:
    - spec.updateStrategy.rollingUpdate.paused
---
# Source: plimsoll/templates/policies.yaml
apiVersion: plimsoll.dev/v1alpha1
kind: OperatorPolicy
metadata:
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: plimsoll-0.2.0
  name: kruise-statefulset
spec:
  exempt:
    users:
    - system:serviceaccount:*:kruise-manager
  mode: warn
  podSets:
  - claims:
    - claim: $(item)
      forEach: spec.volumeClaimTemplates
    firstOrdinal: $(spec.ordinals.start or 0)
    latestRevision: $(status.updateRevision)
    name: $(metadata.name)
    replicas: $(spec.replicas or 1)
    revisionLabel: controller-revision-hash
    rollout:
    - if:
      - spec.updateStrategy.type=OnDelete
      type: OnDelete
    selector: $(spec.selector)
    template:
    - merge: $(spec.template)
  resource:
    apiVersion: apps.kruise.io/v1beta1
    kind: StatefulSet
    plural: statefulsets
    shortNames:
    - asts
  scale: spec.replicas
  uncertain:
  - because: its partition keeps pods of an earlier template
    if:
    - spec.updateStrategy.rollingUpdate.partition
  - because: its update is paused
    if:
    - spec.updateStrategy.rollingUpdate.paused
  - because: reserveOrdinals changes which claims its pods get
    if:
    - spec.reserveOrdinals
    - spec.volumeClaimTemplates
---
# Source: plimsoll/templates/policies.yaml
apiVersion: plimsoll.dev/v1alpha1
kind: OperatorPolicy
metadata:
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: plimsoll-0.2.0
  name: prometheus
spec:
  exempt:
    users:
    - system:serviceaccount:*:*prometheus*operator
  mode: warn
  pausedIf:
  - spec.paused
  podSets:
  - claims:
    - claim: $(spec.storage.volumeClaimTemplate)
      if:
      - spec.storage.volumeClaimTemplate.metadata.name
      unless:
      - spec.storage.emptyDir
      - spec.storage.ephemeral
    - claim:
        metadata:
          annotations: $(spec.storage.volumeClaimTemplate.metadata.annotations)
          name: prometheus-$(metadata.name)-db
        spec: $(spec.storage.volumeClaimTemplate.spec)
      unless:
      - spec.storage.emptyDir
      - spec.storage.ephemeral
      - spec.storage.volumeClaimTemplate.metadata.name
    firstOrdinal: 0
    ignoredContainers:
    - config-reloader
    - init-config-reloader
    name: prometheus-$(metadata.name)
    replicas: $(spec.replicas or 1)
    revisionLabel: controller-revision-hash
    rollout:
    - if:
      - spec.updateStrategy.type=OnDelete
      type: OnDelete
    selector:
      matchLabels:
        app.kubernetes.io/name: prometheus
        prometheus: $(metadata.name)
    shards: $(spec.shards)
    template:
    - merge:
        metadata: $(spec.podMetadata)
        spec:
          affinity: $(spec.affinity)
          containers:
          - name: prometheus
            resources: $(spec.resources)
          hostNetwork: $(spec.hostNetwork)
          nodeSelector: $(spec.nodeSelector)
          priorityClassName: $(spec.priorityClassName)
          schedulerName: $(spec.schedulerName)
          tolerations: $(spec.tolerations)
          volumes: $(spec.volumes)
    - merge:
        metadata:
          labels:
            app.kubernetes.io/instance: $(metadata.name)
            app.kubernetes.io/managed-by: prometheus-operator
            operator.prometheus.io/name: $(metadata.name)
    - merge:
        spec:
          topologySpreadConstraints: $(spec.topologySpreadConstraints)
      unless:
      - spec.topologySpreadConstraints.*.additionalLabelSelectors
    - merge:
        spec:
          containers:
          - name: prometheus
            ports:
            - containerPort: 9090
      unless:
      - spec.listenLocal
    - if:
      - spec.thanos
      merge:
        spec:
          containers:
          - name: thanos-sidecar
            resources: $(spec.thanos.resources)
    - merge:
        spec:
          containers: $(spec.containers)
          initContainers: $(spec.initContainers)
  resource:
    apiVersion: monitoring.coreos.com/v1
    kind: Prometheus
    plural: prometheuses
    shortNames:
    - prom
  scale: spec.shards
  uncertain:
  - because: each shard gets a node selector of its own
    if:
    - spec.shardingStrategy.mode=Topology
---
# Source: plimsoll/templates/policies.yaml
apiVersion: plimsoll.dev/v1alpha1
kind: OperatorPolicy
metadata:
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: plimsoll-0.2.0
  name: alertmanager
spec:
  exempt:
    users:
    - system:serviceaccount:*:*prometheus*operator
  mode: warn
  pausedIf:
  - spec.paused
  podSets:
  - claims:
    - claim: $(spec.storage.volumeClaimTemplate)
      if:
      - spec.storage.volumeClaimTemplate.metadata.name
      unless:
      - spec.storage.emptyDir
      - spec.storage.ephemeral
    - claim:
        metadata:
          annotations: $(spec.storage.volumeClaimTemplate.metadata.annotations)
          name: alertmanager-$(metadata.name)-db
        spec: $(spec.storage.volumeClaimTemplate.spec)
      unless:
      - spec.storage.emptyDir
      - spec.storage.ephemeral
      - spec.storage.volumeClaimTemplate.metadata.name
    firstOrdinal: 0
    ignoredContainers:
    - config-reloader
    - init-config-reloader
    name: alertmanager-$(metadata.name)
    replicas: $(spec.replicas or 1)
    revisionLabel: controller-revision-hash
    rollout:
    - if:
      - spec.updateStrategy.type=OnDelete
      type: OnDelete
    selector:
      matchLabels:
        alertmanager: $(metadata.name)
        app.kubernetes.io/name: alertmanager
    template:
    - merge:
        metadata: $(spec.podMetadata)
        spec:
          affinity: $(spec.affinity)
          containers:
          - name: alertmanager
            resources: $(spec.resources)
          hostNetwork: $(spec.hostNetwork)
          nodeSelector: $(spec.nodeSelector)
          priorityClassName: $(spec.priorityClassName)
          schedulerName: $(spec.schedulerName)
          tolerations: $(spec.tolerations)
          topologySpreadConstraints: $(spec.topologySpreadConstraints)
          volumes: $(spec.volumes)
    - merge:
        metadata:
          labels:
            app.kubernetes.io/instance: $(metadata.name)
            app.kubernetes.io/managed-by: prometheus-operator
    - merge:
        spec:
          containers:
          - name: alertmanager
            ports:
            - containerPort: 9094
    - merge:
        spec:
          containers:
          - name: alertmanager
            resources:
              requests:
                memory: 200Mi
      unless:
      - spec.resources.requests.memory
    - merge:
        spec:
          containers: $(spec.containers)
          initContainers: $(spec.initContainers)
  resource:
    apiVersion: monitoring.coreos.com/v1
    kind: Alertmanager
    plural: alertmanagers
    shortNames:
    - am
  scale: spec.replicas
---
# Source: plimsoll/templates/policies.yaml
apiVersion: plimsoll.dev/v1alpha1
kind: OperatorPolicy
metadata:
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: plimsoll-0.2.0
  name: thanos-ruler
spec:
  exempt:
    users:
    - system:serviceaccount:*:*prometheus*operator
  mode: warn
  pausedIf:
  - spec.paused
  podSets:
  - claims:
    - claim: $(spec.storage.volumeClaimTemplate)
      if:
      - spec.storage.volumeClaimTemplate.metadata.name
      unless:
      - spec.storage.emptyDir
      - spec.storage.ephemeral
    - claim:
        metadata:
          annotations: $(spec.storage.volumeClaimTemplate.metadata.annotations)
          name: thanos-ruler-$(metadata.name)-data
        spec: $(spec.storage.volumeClaimTemplate.spec)
      unless:
      - spec.storage.emptyDir
      - spec.storage.ephemeral
      - spec.storage.volumeClaimTemplate.metadata.name
    firstOrdinal: 0
    ignoredContainers:
    - config-reloader
    - init-config-reloader
    name: thanos-ruler-$(metadata.name)
    replicas: $(spec.replicas or 1)
    revisionLabel: controller-revision-hash
    rollout:
    - if:
      - spec.updateStrategy.type=OnDelete
      type: OnDelete
    selector:
      matchLabels:
        app.kubernetes.io/name: thanos-ruler
        thanos-ruler: $(metadata.name)
    template:
    - merge:
        metadata: $(spec.podMetadata)
        spec:
          affinity: $(spec.affinity)
          containers:
          - name: thanos-ruler
            resources: $(spec.resources)
          nodeSelector: $(spec.nodeSelector)
          priorityClassName: $(spec.priorityClassName)
          schedulerName: $(spec.schedulerName)
          tolerations: $(spec.tolerations)
          topologySpreadConstraints: $(spec.topologySpreadConstraints)
          volumes: $(spec.volumes)
    - merge:
        metadata:
          labels:
            app.kubernetes.io/instance: $(metadata.name)
            app.kubernetes.io/managed-by: prometheus-operator
    - merge:
        spec:
          containers:
          - name: thanos-ruler
            resources:
              requests:
                memory: 200Mi
      unless:
      - spec.resources.requests.memory
    - merge:
        spec:
          containers: $(spec.containers)
          initContainers: $(spec.initContainers)
  resource:
    apiVersion: monitoring.coreos.com/v1
    kind: ThanosRuler
    plural: thanosrulers
    shortNames:
    - ruler
---
# Source: plimsoll/templates/policies.yaml
apiVersion: plimsoll.dev/v1alpha1
kind: OperatorPolicy
metadata:
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: plimsoll-0.2.0
  name: rabbitmq
spec:
  exempt:
    users:
    - system:serviceaccount:*:*rabbitmq-cluster-operator
  mode: warn
  pausedIf:
  - metadata.labels["rabbitmq.com/pauseReconciliation"]=true
  podSets:
  - canShrink: false
    claims:
    - claim: $(item)
      forEach: spec.override.statefulSet.spec.volumeClaimTemplates
      unless:
      - spec.persistence.storage=0
      - spec.persistence.storage=0Gi
    - claim:
        metadata:
          name: persistence
        spec:
          accessModes:
          - ReadWriteOnce
          resources:
            requests:
              storage: $(spec.persistence.storage or "10Gi")
          storageClassName: $(spec.persistence.storageClassName)
      unless:
      - spec.override.statefulSet.spec.volumeClaimTemplates
    firstOrdinal: 0
    ignoredContainers:
    - setup-container
    - default-user-credential-updater
    name: $(metadata.name)-server
    replicas: $(spec.override.statefulSet.spec.replicas or spec.replicas or 1)
    revisionLabel: controller-revision-hash
    rollout:
    - if:
      - spec.override.statefulSet.spec.updateStrategy.type=OnDelete
      type: OnDelete
    selector:
      matchLabels:
        app.kubernetes.io/component: rabbitmq
        app.kubernetes.io/name: $(metadata.name)
        app.kubernetes.io/part-of: rabbitmq
    template:
    - merge:
        spec:
          affinity: $(spec.affinity)
          containers:
          - name: rabbitmq
            resources: $(spec.resources)
          tolerations: $(spec.tolerations)
    - merge:
        spec:
          containers:
          - name: rabbitmq
            resources:
              limits:
                cpu: "2"
                memory: 2Gi
              requests:
                cpu: "1"
                memory: 2Gi
      unless:
      - spec.resources
    - merge: $(spec.override.statefulSet.spec.template)
    - merge:
        spec:
          hostNetwork: false
  resource:
    apiVersion: rabbitmq.com/v1beta1
    kind: RabbitmqCluster
    plural: rabbitmqclusters
    shortNames:
    - rmq
  uncertain:
  - because: its partition keeps pods of an earlier template
    if:
    - spec.override.statefulSet.spec.updateStrategy.rollingUpdate.partition
---
# Source: plimsoll/templates/policies.yaml
apiVersion: plimsoll.dev/v1alpha1
kind: OperatorPolicy
metadata:
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: plimsoll-0.2.0
  name: strimzi-node-pool
spec:
  exempt:
    users:
    - system:serviceaccount:*:strimzi-cluster-operator
  mode: warn
  pausedIf:
  - related.metadata.annotations["strimzi.io/pause-reconciliation"]=true
  podSets:
  - claims:
    - claim:
        metadata:
          name: data
        spec:
          resources:
            requests:
              storage: $(spec.storage.size)
          storageClassName: $(spec.storage.class)
      if:
      - spec.storage.type=persistent-claim
    - claim:
        metadata:
          name: data-$(item.id)
        spec:
          resources:
            requests:
              storage: $(item.size)
          storageClassName: $(item.class)
      forEach: spec.storage.volumes
      if:
      - item.type=persistent-claim
    if:
    - metadata.labels["strimzi.io/cluster"]
    name: $(metadata.labels["strimzi.io/cluster"])-$(metadata.name)
    replicas: $(spec.replicas or 0)
    selector:
      matchLabels:
        strimzi.io/cluster: $(metadata.labels["strimzi.io/cluster"])
        strimzi.io/pool-name: $(metadata.name)
    template:
    - merge:
        spec:
          containers:
          - name: kafka
            resources: $(spec.resources or related.spec.kafka.resources)
    - if:
      - spec.template.pod
      merge:
        metadata: $(spec.template.pod.metadata)
        spec:
          affinity: $(spec.template.pod.affinity)
          priorityClassName: $(spec.template.pod.priorityClassName)
          schedulerName: $(spec.template.pod.schedulerName)
          tolerations: $(spec.template.pod.tolerations)
          topologySpreadConstraints: $(spec.template.pod.topologySpreadConstraints)
    - merge:
        metadata: $(related.spec.kafka.template.pod.metadata)
        spec:
          affinity: $(related.spec.kafka.template.pod.affinity)
          priorityClassName: $(related.spec.kafka.template.pod.priorityClassName)
          schedulerName: $(related.spec.kafka.template.pod.schedulerName)
          tolerations: $(related.spec.kafka.template.pod.tolerations)
          topologySpreadConstraints: $(related.spec.kafka.template.pod.topologySpreadConstraints)
      unless:
      - spec.template.pod
    - merge:
        metadata:
          labels:
            strimzi.io/broker-role: "false"
            strimzi.io/component-type: kafka
            strimzi.io/controller: strimzipodset
            strimzi.io/controller-name: $(metadata.labels["strimzi.io/cluster"])-$(metadata.name)
            strimzi.io/controller-role: "false"
            strimzi.io/kind: Kafka
            strimzi.io/name: $(metadata.labels["strimzi.io/cluster"])-kafka
    - if:
      - spec.roles.*=broker
      merge:
        metadata:
          labels:
            strimzi.io/broker-role: "true"
    - if:
      - spec.roles.*=controller
      merge:
        metadata:
          labels:
            strimzi.io/controller-role: "true"
    - append:
        spec:
          affinity:
            nodeAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                nodeSelectorTerms:
                - matchExpressions:
                  - key: $(related.spec.kafka.rack.topologyKey)
                    operator: Exists
      if:
      - spec.roles.*=broker
      - related.spec.kafka.rack.topologyKey
  related:
    apiVersion: kafka.strimzi.io/v1
    kind: Kafka
    name: $(metadata.labels["strimzi.io/cluster"])
    plural: kafkas
  resource:
    apiVersion: kafka.strimzi.io/v1
    kind: KafkaNodePool
    plural: kafkanodepools
    shortNames:
    - knp
  scale: spec.replicas
  uncertain:
  - because: its Kafka does not exist yet, and may bring a pod template
    unless:
    - related.metadata.name
    - spec.template.pod
  - because: whether its Kafka's pod template applies depends on the version of Strimzi
    if:
    - apiVersion=kafka.strimzi.io/v1beta2
    - spec.template
    - related.spec.kafka.template.pod
    unless:
    - spec.template.pod
---
# Source: plimsoll/templates/policies.yaml
apiVersion: plimsoll.dev/v1alpha1
kind: ScrapePolicy
metadata:
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: plimsoll-0.2.0
  name: scrape
spec:
  mode: enforce
  prefix: prometheus.io/
  sync: Pods
---
# Source: plimsoll/templates/policies.yaml
apiVersion: plimsoll.dev/v1alpha1
kind: SpreadPolicy
metadata:
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: plimsoll-0.2.0
  name: one-per-node
spec:
  antiAffinity:
  - topologyKey: kubernetes.io/hostname
  mode: enforce
  value: one-per-node
---
# Source: plimsoll/templates/policies.yaml
apiVersion: plimsoll.dev/v1alpha1
kind: SpreadPolicy
metadata:
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: plimsoll-0.2.0
  name: one-per-zone
spec:
  antiAffinity:
  - topologyKey: topology.kubernetes.io/zone
  mode: enforce
  value: one-per-zone
---
# Source: plimsoll/templates/policies.yaml
apiVersion: plimsoll.dev/v1alpha1
kind: SpreadPolicy
metadata:
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: plimsoll-0.2.0
  name: even-nodes
spec:
  mode: enforce
  topologySpread:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
  value: even-nodes
---
# Source: plimsoll/templates/policies.yaml
apiVersion: plimsoll.dev/v1alpha1
kind: SpreadPolicy
metadata:
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: plimsoll-0.2.0
  name: even-zones
spec:
  mode: enforce
  topologySpread:
  - maxSkew: 1
    topologyKey: topology.kubernetes.io/zone
  value: even-zones
---
# Source: plimsoll/templates/policies.yaml
apiVersion: plimsoll.dev/v1alpha1
kind: SpreadPolicy
metadata:
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: plimsoll-0.2.0
  name: ha
spec:
  antiAffinity:
  - topologyKey: kubernetes.io/hostname
  mode: enforce
  topologySpread:
  - maxSkew: 1
    topologyKey: topology.kubernetes.io/zone
  value: ha

---
# Source: plimsoll/templates/outage.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: plimsoll-outage
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: plimsoll-0.2.0
spec:
  failurePolicy: Ignore
  paramKind: {apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration}
  matchConstraints:
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","plimsoll-system"]
    resourceRules:
      - {operations: [UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments, statefulsets, daemonsets, replicasets]}
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [replicationcontrollers]}
      - {operations: [UPDATE], apiGroups: [batch], apiVersions: [v1], resources: [cronjobs]}
  matchConditions:
    - name: has-additions
      expression: >-
        (has(oldObject.spec.jobTemplate) ? oldObject.spec.jobTemplate : oldObject).spec.template.?metadata.?annotations
        .orValue({}).exists(key, key in ['plimsoll.dev/spread-injected', 'plimsoll.dev/scrape-copied'])
    - name: not-being-deleted
      expression: "!has(object.metadata.deletionTimestamp)"
    - name: not-asked-for
      expression: >-
        object.metadata.?labels[?'plimsoll.dev/spread'] == oldObject.metadata.?labels[?'plimsoll.dev/spread']
        && object.metadata.?annotations[?'plimsoll.dev/allow-restart'].orValue('')
        in ['', oldObject.metadata.?annotations[?'plimsoll.dev/allow-restart'].orValue('')]
    - name: not-by-scrape-sync
      expression: request.userInfo.username != 'system:serviceaccount:plimsoll-system:plimsoll'
    - name: not-by-a-looping-operator
      expression: >-
        object.metadata.?labels[?'application'].orValue('') != 'spilo'
        && !request.userInfo.username.endsWith('postgres-operator')
  variables:
    - name: stored
      expression: "(has(oldObject.spec.jobTemplate) ? oldObject.spec.jobTemplate : oldObject).spec.template"
    - name: storedAnnotations
      expression: variables.stored.?metadata.?annotations.orValue({})
    - name: storedTerms
      expression: variables.stored.spec.?affinity.?podAntiAffinity.?requiredDuringSchedulingIgnoredDuringExecution.orValue([])
    - name: storedConstraints
      expression: variables.stored.spec.?topologySpreadConstraints.orValue([])
    - name: storedOtherAffinity
      expression: >-
        [variables.stored.spec.?affinity.?nodeAffinity.orValue({}),
        variables.stored.spec.?affinity.?podAffinity.orValue({}),
        dyn(variables.stored.spec.?affinity.?podAntiAffinity.?preferredDuringSchedulingIgnoredDuringExecution.orValue([]))]
    - name: sent
      expression: "(has(object.spec.jobTemplate) ? object.spec.jobTemplate : object).spec.template"
    - name: sentAnnotations
      expression: variables.sent.?metadata.?annotations.orValue({})
    - name: sentTerms
      expression: variables.sent.spec.?affinity.?podAntiAffinity.?requiredDuringSchedulingIgnoredDuringExecution.orValue([])
    - name: sentConstraints
      expression: variables.sent.spec.?topologySpreadConstraints.orValue([])
    - name: sentOtherAffinity
      expression: >-
        [variables.sent.spec.?affinity.?nodeAffinity.orValue({}),
        variables.sent.spec.?affinity.?podAffinity.orValue({}),
        dyn(variables.sent.spec.?affinity.?podAntiAffinity.?preferredDuringSchedulingIgnoredDuringExecution.orValue([]))]
    - name: injected
      expression: variables.storedAnnotations[?'plimsoll.dev/spread-injected'].orValue('')
    - name: copied
      expression: variables.storedAnnotations[?'plimsoll.dev/scrape-copied'].orValue('')
    - name: restIsUnchanged
      expression: >-
        [variables.sent.spec, variables.stored.spec].all(spec, spec.all(key,
        key in ['affinity', 'topologySpreadConstraints'] || variables.sent.spec[?key] == variables.stored.spec[?key]))
        && [variables.sent.metadata, variables.stored.metadata].all(metadata, metadata.all(key,
        key in ['annotations', 'creationTimestamp'] || variables.sent.metadata[?key] == variables.stored.metadata[?key]))
        && variables.sentOtherAffinity == variables.storedOtherAffinity
    - name: annotationsLoseOnlyOurs
      expression: >-
        variables.sentAnnotations.all(key, variables.sentAnnotations[?key] == variables.storedAnnotations[?key])
        && variables.storedAnnotations.all(key, key in variables.sentAnnotations
        || key in ['plimsoll.dev/spread-injected', 'plimsoll.dev/scrape-copied', 'plimsoll.dev/scrape-source']
        || variables.copied.contains('"' + key + '":"' + variables.storedAnnotations[key] + '"'))
    - name: termsLoseOnlyOurs
      expression: >-
        variables.sentTerms == variables.storedTerms.filter(term, term in variables.sentTerms || !(
        variables.injected.find('"antiAffinity":[^\\]]*').contains('"' + term.topologyKey + '"')
        && size(term) == 2 && term.?labelSelector == oldObject.spec.?selector))
    - name: constraintsLoseOnlyOurs
      expression: >-
        variables.sentConstraints == variables.storedConstraints.filter(constraint, constraint in variables.sentConstraints || !(
        variables.injected.contains('"' + constraint.topologyKey + '":' + string(constraint.maxSkew))
        && constraint.whenUnsatisfiable == 'DoNotSchedule' && constraint.?labelSelector == oldObject.spec.?selector
        && !has(constraint.minDomains) && !has(constraint.nodeAffinityPolicy)
        && constraint.?nodeTaintsPolicy.orValue('Honor') == 'Honor'))
    - name: dropsAdditions
      expression: >-
        (variables.sentAnnotations != variables.storedAnnotations || variables.sentTerms != variables.storedTerms
        || variables.sentConstraints != variables.storedConstraints)
        && variables.restIsUnchanged && variables.annotationsLoseOnlyOurs
        && variables.termsLoseOnlyOurs && variables.constraintsLoseOnlyOurs
  validations:
    - expression: "!variables.dropsAdditions"
      reason: Forbidden
      message: >-
        Plimsoll is not answering, and this update would restart the pods only to drop what Plimsoll added to their
        template. Try again once a replica of Plimsoll in plimsoll-system is Ready. To restart them anyway, give
        this object's annotation plimsoll.dev/allow-restart a new value in the same update.
---
# Source: plimsoll/templates/outage.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: plimsoll-outage
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: plimsoll-0.2.0
spec:
  policyName: plimsoll-outage
  paramRef:
    name: plimsoll
    parameterNotFoundAction: Allow
  validationActions: [Deny]
