apiVersion: data.packaging.carvel.dev/v1alpha1
kind: Package
metadata:
  name: shop.example.com.1.0.0
  namespace: retail
spec:
  refName: shop.example.com
  version: 1.0.0
  template:
    spec:
      fetch:
        - inline:
            paths:
              shop.yaml: |
                apiVersion: v1
                kind: ConfigMap
                metadata:
                  name: shop
                data:
                  release: 1.0.0
                ---
                apiVersion: v1
                kind: ConfigMap
                metadata:
                  name: shop-banner
                data:
                  text: Opening sale
      template:
        - ytt: {}
      deploy:
        - kapp: {}
---
# This version no longer has the banner, so an upgrade prunes it.
apiVersion: data.packaging.carvel.dev/v1alpha1
kind: Package
metadata:
  name: shop.example.com.1.1.0
  namespace: retail
spec:
  refName: shop.example.com
  version: 1.1.0
  template:
    spec:
      fetch:
        - inline:
            paths:
              shop.yaml: |
                apiVersion: v1
                kind: ConfigMap
                metadata:
                  name: shop
                data:
                  release: 1.1.0
      template:
        - ytt: {}
      deploy:
        - kapp: {}
