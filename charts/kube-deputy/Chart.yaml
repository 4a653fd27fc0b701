apiVersion: v2
name: kube-deputy
description: Pod identity, application labels, policy propagation and package installs, each as the right service account
type: application
version: 0.1.0
appVersion: 0.1.0
# For match conditions on webhooks, and the sleep action of lifecycle hooks.
kubeVersion: '>=1.30.0-0'
keywords: [service-account, admission-webhook, irsa, open-cluster-management, carvel]
