# OpenShift's two monitoring ConfigMaps. Checked against the source of openshift/cluster-monitoring-operator at
# commit f581865b4.
apiVersion: plimsoll.dev/v1alpha1
kind: InstallerPolicy
metadata:
  name: openshift-monitoring
spec:
  mode: enforce
  config: {apiVersion: v1, kind: ConfigMap, namespace: openshift-monitoring, name: cluster-monitoring-config}
  embeddedYaml: ['data["config.yaml"]']
  sections: ['data["config.yaml"]']
  retired:
    - data["config.yaml"].techPreviewUserWorkload
    - data["config.yaml"].prometheusUserWorkload
    - data["config.yaml"].prometheusOperatorUserWorkload
    - data["config.yaml"].grafana
    - data["config.yaml"].k8sPrometheusAdapter
    - data["config.yaml"].etcd
  keyedLists:
    - {path: 'data["config.yaml"].prometheusK8s.remoteWrite', key: url}
    - {path: 'data["config.yaml"].prometheusK8s.additionalAlertmanagerConfigs', key: staticConfigs}
  sensitive:
    - data["config.yaml"].telemeterClient.token
    - data["config.yaml"].http
    - data["config.yaml"].prometheusK8s.remoteWrite
---
apiVersion: plimsoll.dev/v1alpha1
kind: InstallerPolicy
metadata:
  name: openshift-user-workload-monitoring
spec:
  mode: enforce
  config: {apiVersion: v1, kind: ConfigMap, namespace: openshift-user-workload-monitoring, name: user-workload-monitoring-config}
  embeddedYaml: ['data["config.yaml"]']
  sections: ['data["config.yaml"]']
  keyedLists:
    - {path: 'data["config.yaml"].prometheus.remoteWrite', key: url}
    - {path: 'data["config.yaml"].*.additionalAlertmanagerConfigs', key: staticConfigs}
  sensitive:
    - data["config.yaml"].prometheus.remoteWrite
