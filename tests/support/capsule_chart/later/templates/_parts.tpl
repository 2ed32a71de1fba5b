{{- define "name" -}}
app.kubernetes.io/name: {{ .Values.nameOverride | default "capsule" }}
{{- end }}

{{- define "labels" -}}
{ {{ include "name" . }}, app.kubernetes.io/version: "{{ .Chart.AppVersion }}", helm.sh/chart: capsule-{{ .Chart.Version }}}
{{- end }}

{{- define "service" -}}
namespace: {{ .Release.Namespace }}, name: {{ .Values.fullnameOverride }}-webhook-service, port: {{ semverCompare ">=0.13.0" .Chart.AppVersion | ternary 9443 443 }}
{{- end }}

{{- define "injection" -}}
{ {{- if .Values.certManager.generateCertificates }}cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/webhook-cert{{ end -}} }
{{- end }}

{{- define "webhooks" -}}
{{- $hooks := .Values.webhooks.hooks | default .Values.webhooks }}
{{- range $resource := list "namespaces" "pods" }}
- name: {{ $resource }}.projectcapsule.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  {{- if semverCompare ">=0.13.0" $.Chart.AppVersion }}
  path: /{{ $resource }}
  {{- else if and (eq $resource "pods") (semverCompare "<0.7.0" $.Chart.AppVersion) }}
  clientConfig: {service: {namespace: {{ $.Release.Namespace }}, name: capsule-webhook-service, path: /pods}}
  {{- else }}
  clientConfig: {service: { {{ include "service" $ }}, path: /{{ $resource }}}}
  {{- end }}
  {{- if eq $resource "pods" }}
  failurePolicy: {{ $hooks.pods.failurePolicy }}
  namespaceSelector:
    matchExpressions: [{key: capsule.clastix.io/tenant, operator: Exists}]
  {{- end }}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [{{ $resource }}]}]
{{- end }}
{{- end }}
