apiVersion: capsule.clastix.io/v1beta2
kind: CapsuleConfiguration
metadata:
  name: default
spec:
  forceTenantPrefix: {{ .Values.manager.options.forceTenantPrefix }}
  userGroups: {{ toJson .Values.manager.options.capsuleUserGroups }}
  {{- with .Values.manager.options.users }}
  users: {{ toJson . }}
  {{- end }}
  enableTLSReconciler: {{ .Values.tls.enableController }}
  overrides: {TLSSecretName: "{{ .Release.Name }}-tls"}
{{- if semverCompare ">=0.13.0" .Chart.AppVersion }}
  admission:
    serviceName: {{ .Values.fullnameOverride }}-webhook-service
    validating:
      name: capsule-dynamic-webhook
      labels: {version: "{{ .Chart.AppVersion }}"}
      annotations: {{ include "injection" . }}
      client: {service: { {{ include "service" . }} }}
      webhooks: {{ include "webhooks" . | nindent 8 }}
{{- else }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: capsule-validating-webhook-configuration
  annotations: {{ include "injection" . }}
webhooks: {{ include "webhooks" . | nindent 2 }}
{{- end }}
