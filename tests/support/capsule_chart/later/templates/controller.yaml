apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-controller
  labels: {{ include "labels" . }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels: { {{ include "name" . }} }
  template:
    metadata:
      labels: {{ include "labels" . }}
    spec:
      volumes: [{name: cert, secret: {secretName: {{ .Release.Name }}-tls}}]
      containers:
        - name: manager
          image: "{{ .Values.manager.image.registry }}/{{ .Values.manager.image.repository }}:v{{ .Chart.AppVersion }}"
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Values.fullnameOverride }}-webhook-service
spec:
  selector: { {{ include "name" . }} }
  ports: [{ {{ semverCompare ">=0.13.0" .Chart.AppVersion | ternary "name: admission, port: 9443" "name: https, port: 443" }} }]
{{- if .Values.tls.create }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-tls
stringData:
  licence: {{ toJson .Values.licence }}
{{- end }}
{{- if .Values.certManager.generateCertificates }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: webhook-cert
spec:
  secretName: {{ .Release.Name }}-tls
  dnsNames: [{{ .Values.fullnameOverride }}-webhook-service.{{ .Release.Namespace }}.svc]
{{- end }}
