apiVersion: v2
name: orkestra
description: Runs the Kubernetes operators of a Katalog.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
keywords: [operator, controller]
annotations:
  artifacthub.io/license: MIT OR Apache-2.0
