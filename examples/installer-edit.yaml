# An edit that switches DevOps on, and by mistake clears the installer's record of what it has finished.
apiVersion: installer.kubesphere.io/v1alpha1
kind: ClusterConfiguration
metadata:
  name: ks-installer
  namespace: kubesphere-system
spec:
  authentication:
    jwtSecret: an-example-secret
  devops:
    enabled: true
  monitoring:
    storageClass: ""
status: null
