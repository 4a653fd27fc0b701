apiVersion: secretgen.k14s.io/v1alpha1
kind: Password
metadata:
  name: database
  namespace: billing
---
apiVersion: secretgen.k14s.io/v1alpha1
kind: Certificate
metadata:
  name: authority
  namespace: billing
spec:
  isCA: true
  commonName: billing
