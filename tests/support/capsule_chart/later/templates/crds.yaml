{{- if (.Values.crds).install }}
{{- $files := .Files.Glob "crds/*.yaml" }}
{{- range $path, $text := $files }}
{{- $crd := fromYaml (toString $text) }}
{{- if gt (len $crd.spec.versions) 1 }}
{{- $service := printf "{%s, path: /convert}" (include "service" $) | printf "service: %s" | fromYaml }}
{{- $webhook := dict "clientConfig" $service "conversionReviewVersions" (list "v1") }}
{{- $_ := set $crd.spec "conversion" (dict "strategy" "Webhook" "webhook" $webhook) }}
{{- $_ := set $crd.metadata "annotations" (include "injection" $ | fromYaml) }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: crd-{{ base $path }}
  annotations: {helm.sh/hook: "pre-install,pre-upgrade", helm.sh/hook-weight: "-5"}
data:
  content: {{ toJson $crd | quote }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: crds
  annotations: {helm.sh/hook: "pre-install,pre-upgrade"}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers: [{name: crds, image: "docker.io/clastix/kubectl:v1", command: [sh, -c, kubectl apply --server-side -f /data]}]
      volumes:
      {{- range $path, $_ := $files }}
        - {name: {{ base $path | trimSuffix ".yaml" }}, configMap: {name: crd-{{ base $path }}}}
      {{- end }}
{{- end }}
