apiVersion: packaging.carvel.dev/v1alpha1
kind: PackageInstall
metadata:
  name: shop
  namespace: retail
  annotations:
    # Lets you move the constraints back down.
    packaging.carvel.dev/downgradable: ''
spec:
  serviceAccountName: installer
  packageRef:
    refName: shop.example.com
    versionSelection:
      constraints: 1.0.x # 1.x upgrades it
