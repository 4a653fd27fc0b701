apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.example.com
spec:
  group: example.com
  scope: Namespaced
  names: { kind: Widget, plural: widgets }
  versions:
    - name: v1beta1
      served: true
      storage: false
      schema:
        openAPIV3Schema:
          type: object
          x-kubernetes-preserve-unknown-fields: true
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          description: A widget.
          required: [spec]
          properties:
            spec:
              type: object
              required: [size]
              properties:
                size:
                  type: integer
                  description: |
                    Ends a comment */ export const leak = 1 /*
                    and has a second line.
                modes: { type: array, items: { type: string, enum: ["it's", 'a\b', '"q"'] } }
                target-port: { x-kubernetes-int-or-string: true }
                note: { type: string, nullable: true }
                weights: { type: object, additionalProperties: { type: number } }
                values: { x-kubernetes-preserve-unknown-fields: true }
                template:
                  { type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true }
