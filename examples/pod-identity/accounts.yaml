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
