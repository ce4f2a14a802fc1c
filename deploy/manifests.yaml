---
# Source: plimsoll/templates/deployment.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  namespace: "plimsoll-system"
  name: plimsoll
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
    helm.sh/chart: plimsoll-0.1.0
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
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
    helm.sh/chart: plimsoll-0.1.0
---
# Source: plimsoll/templates/certificates.yaml
apiVersion: v1
kind: Secret
metadata:
  namespace: "plimsoll-system"
  name: plimsoll-tls
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
    helm.sh/chart: plimsoll-0.1.0
type: Opaque

---
# Source: plimsoll/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
    helm.sh/chart: plimsoll-0.1.0
rules:
  # The index.
  - apiGroups: [""]
    resources: [nodes, pods, namespaces, services, persistentvolumeclaims, persistentvolumes, limitranges, resourcequotas, replicationcontrollers]
    verbs: [list, watch]
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets, replicasets, controllerrevisions], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list, watch]}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses], verbs: [list, watch]}
  - {apiGroups: [karpenter.sh], resources: [nodepools], verbs: [list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-autoscaler-status], verbs: [list, watch]}
  # Policies.
  - apiGroups: [plimsoll.dev]
    resources: [spreadpolicies, scrapepolicies, fitpolicies, installerpolicies]
    verbs: [list, watch]
  - apiGroups: [plimsoll.dev]
    resources: [spreadpolicies/status, scrapepolicies/status, fitpolicies/status, installerpolicies/status]
    verbs: [patch]
  # The CA bundle and the installer rules.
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
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
    helm.sh/chart: plimsoll-0.1.0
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
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
    helm.sh/chart: plimsoll-0.1.0
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [plimsoll], verbs: [get, patch]}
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
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
    helm.sh/chart: plimsoll-0.1.0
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
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
    helm.sh/chart: plimsoll-0.1.0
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
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
    helm.sh/chart: plimsoll-0.1.0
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
        app.kubernetes.io/version: 0.1.0
        helm.sh/chart: plimsoll-0.1.0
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
          image: "plimsoll:0.1.0"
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
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
    helm.sh/chart: plimsoll-0.1.0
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
---
# Source: plimsoll/templates/webhooks.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: plimsoll
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
    helm.sh/chart: plimsoll-0.1.0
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
        resources: [spreadpolicies, scrapepolicies, fitpolicies, installerpolicies]

---
# Source: plimsoll/templates/policies.yaml
apiVersion: plimsoll.dev/v1alpha1
kind: FitPolicy
metadata:
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.1.0
    helm.sh/chart: plimsoll-0.1.0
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
    app.kubernetes.io/version: 0.1.0
    helm.sh/chart: plimsoll-0.1.0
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
    app.kubernetes.io/version: 0.1.0
    helm.sh/chart: plimsoll-0.1.0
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
    app.kubernetes.io/version: 0.1.0
    helm.sh/chart: plimsoll-0.1.0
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
    app.kubernetes.io/version: 0.1.0
    helm.sh/chart: plimsoll-0.1.0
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
    app.kubernetes.io/version: 0.1.0
    helm.sh/chart: plimsoll-0.1.0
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
    app.kubernetes.io/version: 0.1.0
    helm.sh/chart: plimsoll-0.1.0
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
    app.kubernetes.io/version: 0.1.0
    helm.sh/chart: plimsoll-0.1.0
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
kind: ScrapePolicy
metadata:
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.1.0
    helm.sh/chart: plimsoll-0.1.0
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
    app.kubernetes.io/version: 0.1.0
    helm.sh/chart: plimsoll-0.1.0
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
    app.kubernetes.io/version: 0.1.0
    helm.sh/chart: plimsoll-0.1.0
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
    app.kubernetes.io/version: 0.1.0
    helm.sh/chart: plimsoll-0.1.0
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
    app.kubernetes.io/version: 0.1.0
    helm.sh/chart: plimsoll-0.1.0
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
    app.kubernetes.io/version: 0.1.0
    helm.sh/chart: plimsoll-0.1.0
  name: ha
spec:
  antiAffinity:
  - topologyKey: kubernetes.io/hostname
  mode: enforce
  topologySpread:
  - maxSkew: 1
    topologyKey: topology.kubernetes.io/zone
  value: ha
