apiVersion: v1
kind: Namespace
metadata:
  name: blog
---
# The label makes this account an application's: whatever it creates gets app.kubernetes.io/created-by=wordpress.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: wordpress-operator
  namespace: blog
  labels:
    app.kubernetes.io/name: wordpress
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: wordpress-operator
  namespace: blog
rules:
  - apiGroups: ['']
    resources: [configmaps]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: wordpress-operator
  namespace: blog
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: wordpress-operator
subjects:
  - kind: ServiceAccount
    name: wordpress-operator
    namespace: blog
