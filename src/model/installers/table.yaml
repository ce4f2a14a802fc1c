# The tools that write objects again and again. An object belongs to the first that knows it.
# kubectl explain installerpolicy.spec.installers has the fields. docs/resets.md says which of these tools were run and which were only read.

# An operator copies its resource's labels and annotations to what it makes, so it comes first.
- name: The operator of
  marks: ["metadata.ownerReferences.*.controller"]
  isAddOn: true
  isUncertain: true
  when: at any time
  changeIn: that resource

- name: The add-on manager
  marks: ['metadata.labels["addonmanager.kubernetes.io/mode"]']
  unless: ['metadata.labels["addonmanager.kubernetes.io/mode"]=EnsureExists']
  sharedManagers: [kubectl-client-side-apply]
  users: ["system:addon-manager", aksService]
  isAddOn: true
  when: within a minute
  changeIn: your provider's settings for the add-on

- name: Argo CD Application
  marks: ['metadata.annotations["argocd.argoproj.io/tracking-id"]']
  stamps: [argocd.argoproj.io/tracking-id]
  managers: [argocd-controller, argocd-application-controller]
  users: ["system:serviceaccount:*:*argocd-*"]
  releaseName: ['metadata.annotations["argocd.argoproj.io/tracking-id"]', 'metadata.labels["app.kubernetes.io/instance"]']
  when: at its next sync
  changeIn: Git
  configs:
    - apiVersion: argoproj.io/v1alpha1
      kind: Application
      runsOn: [spec.source, spec.sources, spec.syncPolicy, spec.ignoreDifferences, operation]
      values: [spec.source, spec.sources]
      drift: {if: [spec.syncPolicy.automated.selfHeal], unless: [spec.syncPolicy.automated.enabled=false], when: within seconds}
      ignore: {path: spec.ignoreDifferences, onlyDriftUnless: ["spec.syncPolicy.syncOptions.*=RespectIgnoreDifferences=true"]}

- name: Flux HelmRelease
  marks: ['metadata.labels["helm.toolkit.fluxcd.io/name"]']
  unless: ['metadata.annotations["helm.sh/hook"]']
  stamps: [helm.toolkit.fluxcd.io/name*]
  managers: [helm-controller]
  sharedManagers: [helm]
  users: ["system:serviceaccount:*:helm-controller"]
  releaseName: ['metadata.labels["helm.toolkit.fluxcd.io/name"]']
  releaseNamespace: ['metadata.labels["helm.toolkit.fluxcd.io/namespace"]']
  isHelm: true
  noDriftIf:
    - metadata.labels["helm.toolkit.fluxcd.io/driftDetection"]=disabled
    - metadata.annotations["helm.toolkit.fluxcd.io/driftDetection"]=disabled
  when: at its next upgrade
  changeIn: its values
  configs:
    - apiVersion: helm.toolkit.fluxcd.io/v2
      kind: HelmRelease
      runsOn:
        - spec.chart
        - spec.chartRef
        - spec.values
        - spec.valuesFrom
        - spec.postRenderers
        - spec.commonMetadata
        - metadata.annotations["reconcile.fluxcd.io/forceAt"]
      values: [spec.values, spec.postRenderers]
      pausedIf: [spec.suspend]
      drift: {if: [spec.driftDetection.mode=enabled], interval: spec.interval, when: at its next reconciliation}
      ignore: {path: spec.driftDetection.ignore, onlyDrift: true}

- name: Flux Kustomization
  marks: ['metadata.labels["kustomize.toolkit.fluxcd.io/name"]']
  unless:
    - metadata.annotations["kustomize.toolkit.fluxcd.io/reconcile"]=disabled
    - metadata.labels["kustomize.toolkit.fluxcd.io/reconcile"]=disabled
    - metadata.annotations["kustomize.toolkit.fluxcd.io/ssa"]=Ignore
    - metadata.labels["kustomize.toolkit.fluxcd.io/ssa"]=Ignore
    - metadata.annotations["kustomize.toolkit.fluxcd.io/ssa"]=IfNotPresent
    - metadata.labels["kustomize.toolkit.fluxcd.io/ssa"]=IfNotPresent
  stamps: [kustomize.toolkit.fluxcd.io/name*]
  managers: [kustomize-controller]
  users: ["system:serviceaccount:*:kustomize-controller"]
  releaseName: ['metadata.labels["kustomize.toolkit.fluxcd.io/name"]']
  releaseNamespace: ['metadata.labels["kustomize.toolkit.fluxcd.io/namespace"]']
  removesAdditionsOf: [kubectl*]
  keepsAdditionsIf:
    - metadata.annotations["kustomize.toolkit.fluxcd.io/ssa"]=Merge
    - metadata.labels["kustomize.toolkit.fluxcd.io/ssa"]=Merge
  when: at its next reconciliation
  changeIn: Git
  configs:
    - apiVersion: kustomize.toolkit.fluxcd.io/v1
      kind: Kustomization
      runsOn: [spec]
      values: [spec.patches, spec.images, spec.postBuild.substitute]
      pausedIf: [spec.suspend]
      drift: {interval: spec.interval, when: at its next reconciliation}
      ignore: {path: spec.ignore}

- name: Fleet's release
  managers: [fleetagent]
  releaseName: ['metadata.annotations["meta.helm.sh/release-name"]']
  releaseNamespace: ['metadata.annotations["meta.helm.sh/release-namespace"]']
  isHelm: true
  failsOnConflicts: true
  when: at its next upgrade
  changeIn: Git

- name: Helm release
  marks: ['metadata.annotations["meta.helm.sh/release-name"]']
  stamps: [meta.helm.sh/*, app.kubernetes.io/managed-by]
  sharedManagers: [helm*]
  releaseName: ['metadata.annotations["meta.helm.sh/release-name"]']
  releaseNamespace: ['metadata.annotations["meta.helm.sh/release-namespace"]']
  isHelm: true
  failsOnConflicts: true
  when: at its next upgrade
  changeIn: its values
  configs:
    - apiVersion: helm.cattle.io/v1
      kind: HelmChartConfig
      releaseNamespace: []
      runsOn: [spec]
      values: [spec.valuesContent, spec.values]
      changeIn: its HelmChartConfig
    - apiVersion: helm.cattle.io/v1
      kind: HelmChart
      releaseNamespace: [spec.targetNamespace, metadata.namespace]
      runsOn: [spec]
      values: [spec.valuesContent, spec.values, spec.set]
      changeIn: its HelmChart, or a HelmChartConfig

# Their managers stay on an object that one of the tools above has adopted.
- name: The EKS add-on manager
  managers: [eks]
  isAddOn: true
  isUncertain: true
  when: at the add-on's next update, unless that is told to PRESERVE
  changeIn: the add-on's configurationValues

- name: The k3s or RKE2 server
  managers: ["deploy@*"]
  isAddOn: true
  when: at its next start
  changeIn: the server's manifests folder, or with a .skip file there

# What these are told to ignore is in files that the cluster does not have.
- name: Terraform
  managers: [HashiCorp]
  appliers: [Terraform]
  failsOnConflicts: true
  isUncertain: true
  when: at its next apply
  changeIn: its configuration

- name: Pulumi
  appliers: [pulumi-*]
  failsOnConflicts: true
  isUncertain: true
  when: at its next update
  changeIn: its program

- name: kubectl apply
  marks: ['metadata.annotations["kubectl.kubernetes.io/last-applied-configuration"]']
  managers: [kubectl-client-side-apply]
  appliers: [kubectl]
  failsOnConflicts: true
  when: at its next run
  changeIn: the manifest
