# Calico's Installation. Checked against the source of tigera/operator at commit 40788b9b6.
apiVersion: plimsoll.dev/v1alpha1
kind: InstallerPolicy
metadata:
  name: calico
spec:
  mode: enforce
  config: {apiVersion: operator.tigera.io/v1, kind: Installation, name: default}
  exempt:
    users: ["system:serviceaccount:tigera-operator:tigera-operator"]
  sections: [spec]
  keyedLists:
    - {path: spec.calicoNetwork.ipPools, key: cidr}
    - {path: spec.imagePullSecrets, key: name}
  protected:
    - spec.cni.type
