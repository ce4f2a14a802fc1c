# Values for the charts that k3s and RKE2 bundle. Checked against the source of k3s-io/helm-controller at commit
# 21a911f.
apiVersion: plimsoll.dev/v1alpha1
kind: InstallerPolicy
metadata:
  name: helmchartconfig
spec:
  mode: enforce
  # The bundled charts are configured in kube-system, which is exempt unless it is named.
  match:
    namespaces: [kube-system]
  config: {apiVersion: helm.cattle.io/v1, kind: HelmChartConfig}
  # The controller that applies the server's manifests folder.
  exempt:
    users: ["system:k3s-supervisor", "system:rke2-supervisor"]
    fieldManagers: [deploy, "deploy@*"]
  embeddedYaml: [spec.valuesContent]
  sections: [spec.valuesContent, spec.values]
  keyedLists:
    - {path: spec.valuesSecrets, key: name}
  # A chart's values can hold anything, so messages name them and never show them.
  sensitive: [spec.valuesContent, spec.values]
