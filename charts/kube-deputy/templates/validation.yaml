{{- /* Helm's --reuse-values also reuses the installed chart's defaults, and so would drop this chart's safer ones. */}}
{{- if not (hasKey .Values.rbac "confineSecrets") }}
{{- fail "these values hold an earlier chart's defaults: upgrade with --reset-then-reuse-values in place of --reuse-values" }}
{{- end }}
