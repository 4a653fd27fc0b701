# The kbld step replaces this tag by the digest in .imgpkg/images.yml.
apiVersion: v1
kind: ConfigMap
metadata:
  name: catalog
data:
  image: catalog:1.0.0
