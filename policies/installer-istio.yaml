# IstioOperator. Checked against the source of istio/istio 1.23.0, the last release with the in-cluster operator.
apiVersion: plimsoll.dev/v1alpha1
kind: InstallerPolicy
metadata:
  name: istio
spec:
  mode: enforce
  config: {apiVersion: install.istio.io/v1alpha1, kind: IstioOperator}
  exempt:
    users: ["system:serviceaccount:*:istio-operator*"]
    fieldManagers: [istio-operator, istioctl]
  sections: [spec]
  keyedLists:
    - {path: spec.components.ingressGateways, key: name}
    - {path: spec.components.egressGateways, key: name}
    - {path: spec.meshConfig.extensionProviders, key: name}
    - {path: spec.meshConfig.configSources, key: address}
    - {path: spec.values.gateways.*.ports, key: name}
