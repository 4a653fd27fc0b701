apiVersion: v1
kind: Pod
metadata:
  name: uploader
  namespace: shop
  annotations:
    eks.amazonaws.com/skip-containers: proxy
spec:
  serviceAccountName: uploader
  containers:
    - name: app
      image: registry.example.com/uploader:1.0
    - name: proxy
      image: registry.example.com/proxy:1.0
---
apiVersion: v1
kind: Pod
metadata:
  name: storefront
  namespace: shop
spec:
  serviceAccountName: storefront
  containers:
    - name: app
      image: registry.example.com/storefront:1.0
---
apiVersion: v1
kind: Pod
metadata:
  name: mover
  namespace: shop
  labels:
    # Only Azure needs the pod to ask.
    azure.workload.identity/use: 'true'
spec:
  serviceAccountName: mover
  containers:
    - name: app
      image: registry.example.com/mover:1.0
