{{- $prefix := include "deputy.prefix" . }}
{{- $needsAuthority := false }}
{{- range include "deputy.services" . | fromJsonArray }}
{{- if and .registration (eq $.Values.certificates.mode "self") }}
---
# The service fills it. Making it here spares the service the right to create Secrets, and so tokens of any account.
apiVersion: v1
kind: Secret
metadata: {{- include "deputy.metadata" (list $ (printf "%s-cert" .name) .) | nindent 2 }}
type: Opaque
{{- else if .registration }}
{{- $needsAuthority = empty $.Values.certificates.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "deputy.metadata" (list $ .name .) | nindent 2 }}
spec:
  secretName: {{ .name }}-tls
  dnsNames:
    - {{ .name }}.{{ $.Release.Namespace }}.svc
  privateKey: { algorithm: ECDSA, size: 256, rotationPolicy: Always }
  issuerRef: {{- $.Values.certificates.issuerRef | default (dict "kind" "Issuer" "name" (printf "%s-ca" $prefix)) | toYaml | nindent 4 }}
{{- end }}
{{- end }}
{{- if $needsAuthority }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "deputy.metadata" (list $ (printf "%s-self-signed" $prefix) nil) | nindent 2 }}
spec:
  selfSigned: {}
---
# With a lasting CA, a renewed certificate is trusted before the pods have loaded it, and the old one after.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "deputy.metadata" (list $ (printf "%s-ca" $prefix) nil) | nindent 2 }}
spec:
  isCA: true
  commonName: {{ $prefix }}-ca
  secretName: {{ $prefix }}-ca
  duration: 87600h
  privateKey: { algorithm: ECDSA, size: 256, rotationPolicy: Never }
  issuerRef: { kind: Issuer, name: {{ $prefix }}-self-signed }
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "deputy.metadata" (list $ (printf "%s-ca" $prefix) nil) | nindent 2 }}
spec:
  ca: { secretName: {{ $prefix }}-ca }
{{- end }}
