apiVersion: v2
name: app
description: One service of the well-run cluster
version: 1.0.0
