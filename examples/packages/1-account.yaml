# The install deploys as this account, and can do nothing that the account cannot.
apiVersion: v1
kind: Namespace
metadata:
  name: retail
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: installer
  namespace: retail
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: installer
  namespace: retail
rules:
  - apiGroups: ['']
    resources: [configmaps]
    verbs: [get, list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: installer
  namespace: retail
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: installer
subjects:
  - kind: ServiceAccount
    name: installer
    namespace: retail
