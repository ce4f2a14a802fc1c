# One policy for each value of the label plimsoll.dev/spread.
apiVersion: plimsoll.dev/v1alpha1
kind: SpreadPolicy
metadata:
  name: one-per-node
spec:
  mode: enforce
  value: one-per-node
  antiAffinity:
    - topologyKey: kubernetes.io/hostname
---
apiVersion: plimsoll.dev/v1alpha1
kind: SpreadPolicy
metadata:
  name: one-per-zone
spec:
  mode: enforce
  value: one-per-zone
  antiAffinity:
    - topologyKey: topology.kubernetes.io/zone
---
apiVersion: plimsoll.dev/v1alpha1
kind: SpreadPolicy
metadata:
  name: even-nodes
spec:
  mode: enforce
  value: even-nodes
  topologySpread:
    - topologyKey: kubernetes.io/hostname
      maxSkew: 1
---
apiVersion: plimsoll.dev/v1alpha1
kind: SpreadPolicy
metadata:
  name: even-zones
spec:
  mode: enforce
  value: even-zones
  topologySpread:
    - topologyKey: topology.kubernetes.io/zone
      maxSkew: 1
---
apiVersion: plimsoll.dev/v1alpha1
kind: SpreadPolicy
metadata:
  name: ha
spec:
  mode: enforce
  value: ha
  antiAffinity:
    - topologyKey: kubernetes.io/hostname
  topologySpread:
    - topologyKey: topology.kubernetes.io/zone
      maxSkew: 1
