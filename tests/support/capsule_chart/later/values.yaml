replicaCount: 1
manager:
  image: {registry: ghcr.io, repository: projectcapsule/capsule, tag: ""}
  options:
    forceTenantPrefix: false
    capsuleUserGroups: [capsule.clastix.io]
    protectedNamespaceRegex: ""
licence: ""
nameOverride: ""
fullnameOverride: capsule
podAnnotations: {}
hooks: false
tls: {enableController: true, create: true}
certManager: {generateCertificates: false}
webhooks:
  pods: {failurePolicy: Fail}
