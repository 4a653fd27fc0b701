# The template reads as this account. With list and watch, a change to an input is followed at once.
apiVersion: v1
kind: Namespace
metadata:
  name: billing
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: reader
  namespace: billing
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: reader
  namespace: billing
rules:
  - apiGroups: ['']
    resources: [configmaps, secrets]
    resourceNames: [database]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: reader
  namespace: billing
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: reader
subjects:
  - kind: ServiceAccount
    name: reader
    namespace: billing
