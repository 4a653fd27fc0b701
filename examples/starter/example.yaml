apiVersion: v1
kind: ServiceAccount
metadata: { name: bundler }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: bundler }
rules:
  - apiGroups: ['']
    resources: [configmaps]
    verbs: [get, list, watch, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: bundler }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: bundler }
subjects: [{ kind: ServiceAccount, name: bundler }]
---
apiVersion: v1
kind: ConfigMap
metadata: { name: colours }
data: { sky: blue, grass: green }
---
apiVersion: example.com/v1
kind: Bundle
metadata: { name: settings }
spec:
  serviceAccountName: bundler
  sources: [{ namespace: default, name: colours }]
