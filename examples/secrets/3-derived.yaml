apiVersion: v1
kind: ConfigMap
metadata:
  name: database
  namespace: billing
data:
  host: db-1.billing
---
apiVersion: secretgen.carvel.dev/v1alpha1
kind: SecretTemplate
metadata:
  name: connection
  namespace: billing
spec:
  serviceAccountName: reader
  inputResources:
    - name: login
      ref: { apiVersion: v1, kind: Secret, name: database }
    - name: settings
      ref: { apiVersion: v1, kind: ConfigMap, name: database }
  template:
    data:
      password: $(.login.data.password)
    stringData:
      url: postgres://$(.settings.data.host):5432
---
apiVersion: secretgen.k14s.io/v1alpha1
kind: Certificate
metadata:
  name: server
  namespace: billing
spec:
  caRef: { name: authority }
  alternativeNames: [db-1.billing]
  duration: 90
