# kubeadm's record of the cluster, from which every upgrade and join renders the control plane. Checked against the
# kubeadm.k8s.io v1beta3 and v1beta4 types in kubernetes/kubernetes, and by running kubeadm 1.34.3.
apiVersion: plimsoll.dev/v1alpha1
kind: InstallerPolicy
metadata:
  name: kubeadm
spec:
  mode: enforce
  config: {apiVersion: v1, kind: ConfigMap, namespace: kube-system, name: kubeadm-config}
  # kubeadm signs in as kubernetes-admin, as people do, so only its field manager tells them apart.
  exempt:
    fieldManagers: [kubeadm]
  embeddedYaml: [data.ClusterConfiguration]
  sections: [data.ClusterConfiguration]
  keyedLists:
    - {path: data.ClusterConfiguration.*.extraArgs, key: name}
    - {path: data.ClusterConfiguration.*.extraVolumes, key: name}
    - {path: data.ClusterConfiguration.apiServer.certSANs}
  protected:
    - data.ClusterConfiguration.kubernetesVersion
    - data.ClusterConfiguration.controlPlaneEndpoint
    - data.ClusterConfiguration.networking.podSubnet
    - data.ClusterConfiguration.networking.serviceSubnet
    - data.ClusterConfiguration.etcd
