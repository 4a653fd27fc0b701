# The private package of the demo is installed as this account.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: installer
  namespace: billing
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: installer
  namespace: billing
rules:
  - apiGroups: ['']
    resources: [configmaps]
    verbs: [get, list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: installer
  namespace: billing
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: installer
subjects:
  - kind: ServiceAccount
    name: installer
    namespace: billing
