import { audiences, clients } from 'settings.bicep'

param name string
param location string
param tags object
param clientId string
param allowedClients string[]
param appIdentityId string
param signInIdentityId string
param packagesUrl string
param subnetId string
param alwaysReady bool

@description('Secure only to keep the connection string of Application Insights out of the deployment history.')
@secure()
param settings object

resource plan 'Microsoft.Web/serverfarms@2023-12-01' = {
  name: name
  location: location
  tags: tags
  kind: 'functionapp'
  sku: { name: 'FC1', tier: 'FlexConsumption' }
  properties: { reserved: true }
}

resource site 'Microsoft.Web/sites@2023-12-01' = {
  name: name
  location: location
  tags: union(tags, { 'azd-service-name': 'app' })
  kind: 'functionapp,linux'
  identity: {
    type: 'UserAssigned'
    userAssignedIdentities: { '${appIdentityId}': {}, '${signInIdentityId}': {} }
  }
  properties: {
    serverFarmId: plan.id
    httpsOnly: true
    keyVaultReferenceIdentity: appIdentityId
    virtualNetworkSubnetId: empty(subnetId) ? null : subnetId
    functionAppConfig: {
      runtime: { name: 'python', version: '3.13' }
      deployment: {
        storage: {
          type: 'blobContainer'
          value: packagesUrl
          authentication: { type: 'UserAssignedIdentity', userAssignedIdentityResourceId: appIdentityId }
        }
      }
      scaleAndConcurrency: {
        instanceMemoryMB: 2048
        maximumInstanceCount: 40
        alwaysReady: alwaysReady ? [{ name: 'durable', instanceCount: 1 }] : []
        // The default for Python is 1, which gives each request that overlaps another a cold instance.
        triggers: { http: { perInstanceConcurrency: 16 } }
      }
    }
    siteConfig: {
      minTlsVersion: '1.2'
      appSettings: [for setting in items(settings): { name: setting.key, value: setting.value }]
    }
  }
}

resource passwordPublishing 'Microsoft.Web/sites/basicPublishingCredentialsPolicies@2023-12-01' = {
  parent: site
  name: 'scm'
  properties: { allow: false }
}

resource signIn 'Microsoft.Web/sites/config@2023-12-01' = {
  parent: site
  name: 'authsettingsV2'
  properties: {
    platform: { enabled: true, runtimeVersion: '~1' }
    httpSettings: { requireHttps: true }
    globalValidation: {
      requireAuthentication: true
      unauthenticatedClientAction: 'RedirectToLoginPage'
      redirectToProvider: 'azureactivedirectory'
      // Event Grid brings a key of its own. The rest of /runtime/webhooks is Durable's management API.
      // Both spellings are in use, and it is not documented whether this list ignores letter case.
      excludedPaths: ['/runtime/webhooks/EventGrid', '/runtime/webhooks/eventgrid']
    }
    identityProviders: {
      azureActiveDirectory: {
        enabled: true
        registration: {
          clientId: clientId
          openIdIssuer: '${environment().authentication.loginEndpoint}${tenant().tenantId}/v2.0'
          // This name makes the platform sign in with a managed identity, and not with a secret.
          clientSecretSettingName: 'OVERRIDE_USE_MI_FIC_ASSERTION_CLIENTID'
        }
        validation: {
          allowedAudiences: audiences(clientId)
          // Otherwise any program that got a token on a person's behalf could approve as that person.
          defaultAuthorizationPolicy: { allowedApplications: clients(clientId, allowedClients) }
        }
      }
    }
    login: {
      tokenStore: { enabled: false }
      // A session keeps the roles that it began with. This is how long a withdrawn one lingers.
      cookieExpiration: { convention: 'FixedTime', timeToExpiration: '01:00:00' }
    }
  }
}

output id string = site.id
output url string = 'https://${site.properties.defaultHostName}'
