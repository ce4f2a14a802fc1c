apiVersion: v2
name: plimsoll
description: An admission webhook that stops four quiet failures at apply time
type: application
version: 0.2.0
appVersion: "0.2.0"
kubeVersion: ">=1.20.0-0"
keywords: [admission, webhook, scheduling, prometheus]
