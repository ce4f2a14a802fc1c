# The furthest that any policy goes.
#   audit:   deny and add nothing, and record what enforce would do
#   warn:    the same, and tell the client
#   enforce: deny and mutate
mode: audit

image:
  # No image is published. Build one from deploy/Dockerfile, and push or load it.
  repository: plimsoll
  # Defaults to the chart's appVersion.
  tag: ""
  # Takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

nameOverride: ""
fullnameOverride: ""
# Added to every object of the release, and to its pods. No selector has them, so they can change.
commonLabels: {}
replicaCount: 2

# Changes to the shipped policies, by name. `enabled: false` leaves one out, and `spec` is merged over its own:
#   fit: {spec: {growth: Fixed}}
#   scrape: {spec: {sync: AdmissionOnly}}
#   kubesphere: {spec: {state: {restore: true}}}
#   istio: {enabled: false}
policies: {}
# Whole policies of your own.
extraPolicies: []

operators:
  # The mode of the shipped OperatorPolicies, which judge resources such as a Prometheus. `mode` still caps it.
  mode: warn

# Never sent to the webhook, like the release's own namespace. An InstallerPolicy can still name an object in them,
# and webhook.resetsInKubeSystem makes one more exception.
excludeNamespaces: [kube-system]

webhook:
  # What the API server does when no replica answers. Fail applies in enforce mode only, and only where the server
  # is new enough to keep controllers and Plimsoll's own namespace out of the way (see docs/install.md).
  failurePolicy: Ignore
  timeoutSeconds: 5
  # Private GKE clusters let the control plane reach little else.
  port: 10250
  # More requirements on namespaces, as matchExpressions.
  namespaceExpressions: []
  # Whether a cordon is warned about if the drain would fail. Unset, it is everywhere but on GKE Autopilot.
  cordons: null
  # Whether the API server keeps an unchanged deploy from restarting pods while no replica answers. From Kubernetes 1.30.
  protectTemplates: true
  # Whether edits of the add-ons in kube-system are warned about, although it is excluded. From Kubernetes 1.28.
  resetsInKubeSystem: true
  annotations: {}

# For control planes that cannot reach pod addresses, such as EKS with another CNI. The kubelet has 10250 there.
hostNetwork:
  enabled: false
  port: 9443
  opsPort: 9480

# The address to listen on. Empty is every address; "$(POD_IP)" is the pod's alone.
listenAddress: ""
# Health and metrics.
opsPort: 8080

certificates:
  # selfManaged: Plimsoll issues and rotates its own.
  # certManager: cert-manager does.
  # existingSecret: you do, in a Secret with tls.crt, tls.key and ca.crt. It is never written.
  source: selfManaged
  existingSecret: ""
  certManager:
    # Defaults to a CA of the release's own. The issuer must fill in ca.crt.
    issuerRef: {}

events:
  enabled: true
reports:
  # Seconds between background audits. They set a gauge, and write reports where the openreports.io API exists.
  # 0 turns them off.
  intervalSeconds: 600

log:
  level: info
  format: json

rbac:
  create: true
  # For the targets of your own InstallerPolicies, which need get, list and watch by resourceNames, and for their kinds,
  # which need list.
  extraRules: []
  # The names of the ConfigMaps that hold your Prometheus's or vmagent's config. Empty lets Plimsoll read any ConfigMap,
  # of which it follows only those that a scraper mounts.
  scraperConfigMaps: []
serviceAccount:
  create: true
  name: ""
  annotations: {}

# Enough for a mixed cluster of 5,000 nodes and 150,000 pods (docs/performance.md). A CPU limit would slow every apply.
resources:
  requests: {cpu: 100m, memory: 160Mi}
  limits: {memory: 384Mi}

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
# Defaults to a preference for different nodes and zones.
topologySpreadConstraints: []
podAnnotations: {}
podLabels: {}
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
extraArgs: []
extraEnv: []

service:
  port: 443
  annotations: {}

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
grafanaDashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
