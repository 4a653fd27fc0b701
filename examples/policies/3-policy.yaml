# Try: deputy render examples/policies --offline --cluster chicago
apiVersion: policy.open-cluster-management.io/v1
kind: Policy
metadata:
  name: site-settings
  namespace: platform
spec:
  disabled: false
  remediationAction: inform
  hubTemplateOptions:
    serviceAccountName: site-reader
  policy-templates:
    - objectDefinition:
        apiVersion: policy.open-cluster-management.io/v1
        kind: ConfigurationPolicy
        metadata:
          name: site-settings
        spec:
          severity: low
          object-templates:
            - complianceType: musthave
              objectDefinition:
                apiVersion: example.com/v1
                kind: Site
                metadata:
                  name: '{{hub .ManagedClusterName hub}}'
                spec:
                  location: '{{hub fromConfigMap "inventory" "sites" .ManagedClusterName hub}}'
                  vlan: '{{hub printf "%s-vlan" .ManagedClusterName | fromConfigMap "inventory" "sites" | toInt hub}}'
---
apiVersion: policy.open-cluster-management.io/v1
kind: PlacementBinding
metadata:
  name: site-settings
  namespace: platform
placementRef:
  apiGroup: cluster.open-cluster-management.io
  kind: Placement
  name: all-sites
subjects:
  - apiGroup: policy.open-cluster-management.io
    kind: Policy
    name: site-settings
---
# On a real hub, the placement controller turns this into PlacementDecisions. `deputy dev` writes one itself.
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata:
  name: all-sites
  namespace: platform
spec: {}
