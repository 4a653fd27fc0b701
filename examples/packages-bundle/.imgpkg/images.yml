apiVersion: imgpkg.carvel.dev/v1alpha1
kind: ImagesLock
images:
  - image: registry.example.com/catalog@sha256:1111111111111111111111111111111111111111111111111111111111111111
    annotations:
      kbld.carvel.dev/id: catalog:1.0.0
