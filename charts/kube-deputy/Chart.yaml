apiVersion: v2
name: kube-deputy
description: Pod identity, application labels, policy propagation and package installs, each as the right service account
type: application
version: 0.2.0
appVersion: 0.2.0
# The oldest version that the tests run on. The admission policies of policies and packages need 1.30.
kubeVersion: '>=1.29.0-0'
keywords: [service-account, admission-webhook, irsa, open-cluster-management, carvel]
