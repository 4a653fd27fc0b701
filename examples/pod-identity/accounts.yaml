apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
# Pods that run as this account get the role.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: uploader
  namespace: shop
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/uploader
    eks.amazonaws.com/region: eu-west-1
---
# Pods that run as this one get nothing.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: storefront
  namespace: shop
---
# Pods that run as this one can use three clouds.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: mover
  namespace: shop
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/mover
    azure.workload.identity/client-id: 00000000-0000-0000-0000-000000000001
    cloud.google.com/workload-identity-provider: projects/1/locations/global/workloadIdentityPools/shop/providers/cluster
    cloud.google.com/service-account-email: mover@shop.iam.gserviceaccount.com
    cloud.google.com/injection-mode: direct
