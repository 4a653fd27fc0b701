# The account that the policy's templates read as. Lookups need list and watch.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: site-reader
  namespace: platform
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: read-sites
  namespace: inventory
rules:
  - apiGroups: ['']
    resources: [configmaps]
    resourceNames: [sites]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: read-sites
  namespace: inventory
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: read-sites
subjects:
  - kind: ServiceAccount
    name: site-reader
    namespace: platform
