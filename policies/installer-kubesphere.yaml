# KubeSphere 3. Checked against the source of kubesphere/ks-installer v3.1.1 and v3.4.1.
#
# Any change to spec starts a run, which skips each component whose status is "enabled". The CRD has no status
# subresource, so a save without status runs every component again.
#
# 3.1 reads only the second pin of each pair, and ks-apiserver's pin does not exist there.
apiVersion: plimsoll.dev/v1alpha1
kind: InstallerPolicy
metadata:
  name: kubesphere
spec:
  mode: enforce
  config:
    apiVersion: installer.kubesphere.io/v1alpha1
    kind: ClusterConfiguration
    namespace: kubesphere-system
    name: ks-installer
  exempt:
    users: ["system:serviceaccount:kubesphere-system:ks-installer"]
  state:
    path: status
    restore: false
  sections: [spec]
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
  components:
    - name: monitoring
      gate: {path: status.monitoring.status, equals: enabled}
      settings: [spec.monitoring, spec.common.monitoring]
      skippedIf:
        - {path: spec.common.monitoring.type, equals: external}
      targets:
        - object: {apiVersion: monitoring.coreos.com/v1, kind: Prometheus, namespace: kubesphere-monitoring-system, name: k8s}
          fields:
            - path: spec.replicas
              pins: [spec.monitoring.prometheus.replicas, spec.monitoring.prometheusReplicas]
              default: 1
              fromNodes: {count: 3, default: 2}
            - path: spec.resources
              pins: [spec.monitoring.prometheus.resources, spec.monitoring.prometheus]
              default:
                requests: {cpu: 200m, memory: 400Mi}
                limits: {cpu: "4", memory: 16Gi}
        - object: {apiVersion: monitoring.coreos.com/v1, kind: Alertmanager, namespace: kubesphere-monitoring-system, name: main}
          fields:
            - path: spec.replicas
              pins: [spec.monitoring.alertmanager.replicas, spec.monitoring.alertmanagerReplicas]
              default: 1
              fromNodes: {count: 3, default: 3}
        - object: {apiVersion: apps/v1, kind: Deployment, namespace: kubesphere-monitoring-system, name: kube-state-metrics}
          fields:
            - path: spec.replicas
              default: 1
    - name: alerting
      gate: {path: status.alerting.status, equals: enabled}
      settings: [spec.alerting]
      runsIf:
        - {path: spec.alerting.enabled, equals: true}
      targets:
        - object: {apiVersion: monitoring.coreos.com/v1, kind: ThanosRuler, namespace: kubesphere-monitoring-system, name: kubesphere}
          fields:
            - path: spec.replicas
              pins: [spec.alerting.thanosruler.replicas]
              default: 1
              fromNodes: {count: 3, default: 2}
    # This part has no gate: every run renders it again.
    - name: ks-core
      settings: [spec.common.core]
      targets:
        - object: {apiVersion: apps/v1, kind: Deployment, namespace: kubesphere-system, name: ks-apiserver}
          fields:
            - path: spec.template.spec.containers[0].resources
              pins: [spec.common.core.apiserver.resources]
              default:
                requests: {cpu: 20m, memory: 100Mi}
                limits: {cpu: "1", memory: 1024Mi}
        - object: {apiVersion: v1, kind: ConfigMap, namespace: kubesphere-system, name: kubesphere-config}
          fields:
            - path: data
    - name: core
      gate: {path: status.core.status, equals: enabled}
      settings: [spec.common.core, spec.authentication]
    - name: redis
      gate: {path: status.redis.status, equals: enabled}
      settings: [spec.common.redis]
    - name: openldap
      gate: {path: status.openldap.status, equals: enabled}
      settings: [spec.common.openldap]
    - name: minio
      gate: {path: status.minio.status, equals: enabled}
      settings: [spec.common.minio, spec.common.s3]
    - name: es
      gate: {path: status.es.status, equals: enabled}
      settings: [spec.common.es]
    - name: opensearch
      gate: {path: status.opensearch.status, equals: enabled}
      settings: [spec.common.opensearch]
    - name: fluentbit
      gate: {path: status.fluentbit.status, equals: enabled}
      settings: [spec.logging, spec.events, spec.auditing]
    - name: logging
      gate: {path: status.logging.status, equals: enabled}
      settings: [spec.logging]
    - name: events
      gate: {path: status.events.status, equals: enabled}
      settings: [spec.events]
    - name: auditing
      gate: {path: status.auditing.status, equals: enabled}
      settings: [spec.auditing]
    - name: servicemesh
      gate: {path: status.servicemesh.status, equals: enabled}
      settings: [spec.servicemesh]
    - name: devops
      gate: {path: status.devops.status, equals: enabled}
      settings: [spec.devops]
    - name: multicluster
      gate: {path: status.multicluster.status, equals: enabled}
      settings: [spec.multicluster]
    - name: kubeedge
      gate: {path: status.kubeedge.status, equals: enabled}
      settings: [spec.kubeedge]
    - name: edgeruntime
      gate: {path: status.edgeruntime.status, equals: enabled}
      settings: [spec.edgeruntime]
    - name: gatekeeper
      gate: {path: status.gatekeeper.status, equals: enabled}
      settings: [spec.gatekeeper]
    - name: metrics-server
      gate: {path: status.metricsServer.status, equals: enabled}
      settings: [spec.metrics_server]
    - name: network-topology
      gate: {path: status.network.topology.status, equals: enabled}
      settings: [spec.network.topology]
