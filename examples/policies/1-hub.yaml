# A hub with two managed clusters, each with a namespace of its name, and a team that writes policies.
apiVersion: v1
kind: List
items:
  - { apiVersion: v1, kind: Namespace, metadata: { name: chicago } }
  - { apiVersion: v1, kind: Namespace, metadata: { name: lisbon } }
  - { apiVersion: v1, kind: Namespace, metadata: { name: platform } }
  - { apiVersion: v1, kind: Namespace, metadata: { name: inventory } }
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: chicago
  labels:
    region: us
spec:
  hubAcceptsClient: true
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: lisbon
  labels:
    region: eu
spec:
  hubAcceptsClient: true
---
# Another team's data, which a policy in "platform" can read only through an account.
apiVersion: v1
kind: ConfigMap
metadata:
  name: sites
  namespace: inventory
data:
  chicago: "O'Hare: gate #1"
  chicago-vlan: '120'
  lisbon: 'Portela: gate #7'
  lisbon-vlan: '310'
