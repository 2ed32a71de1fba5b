// Everything but the incoming Event Grid subscriptions, which events.bicep adds once the code is deployed.
targetScope = 'subscription'

import { commaSeparated } from 'modules/lists.bicep'
import { appSettings } from 'modules/settings.bicep'

@minLength(1)
@maxLength(40)
param environmentName string

@description('A region that has the Flex Consumption plan.')
@minLength(1)
param location string

@description('The client id of the app registration.')
@minLength(36)
@maxLength(36)
param clientId string

@description('Comma-separated client ids of the pipelines and other programs that may call the app.')
param allowedClients string = ''

@description('Comma-separated addresses that alerts go to.')
param alertEmails string = ''

@description('Comma-separated ids of action groups that alerts go to as well.')
param alertActionGroupIds string = ''

@description('Comma-separated ids of the subscriptions that the app works in. Default: this one.')
param subscriptions string = ''

@description('Comma-separated runbooks whose roles the app gets.')
param runbooks string = 'vnet-integration,vnet-integration-cleanup'

@description('Comma-separated object ids of the users and groups that get the survey role.')
param surveyors string = ''

@description('Comma-separated ids of further roles that a migration may copy to a new identity, and remove from the old.')
param grantableRoles string = ''

@description('A subnet, delegated to Microsoft.App/environments, that the app sends its traffic through.')
param subnetId string = ''

@description('Where Durable Functions keeps its history: the storage account, or a Durable Task Scheduler.')
@allowed(['storage', 'scheduler'])
param engine string = 'storage'

@allowed(['Standard_LRS', 'Standard_ZRS', 'Standard_GZRS'])
param storageSku string = 'Standard_ZRS'

@description('Keeps one instance of the engine running, so that no step of an outage waits for a cold start.')
param alwaysReady bool = true

param allowAppApproval bool = false
param chartSources string = ''
param retentionDays string = ''

@description('The site file that `make package` takes. Only whether there is one matters here.')
param site string = ''

@description('The name of the key vault that has the settings which the site file refers to.')
param siteVault string = ''

@description('Comma-separated names of those settings. The secret of TEAMS_URL is called TEAMS-URL.')
param siteSettings string = ''

@description('Further CUTOVER_ settings, by name.')
param settings object = {}

var suffix = uniqueString(subscription().id, environmentName, location)
var name = 'aks-cutover-${suffix}'
var tags = { 'azd-env-name': environmentName }
var subscriptionIds = commaSeparated(toLower(empty(subscriptions) ? subscription().subscriptionId : subscriptions))

resource group 'Microsoft.Resources/resourceGroups@2024-03-01' = {
  name: 'aks-cutover-${environmentName}'
  location: location
  tags: tags
}

module identities 'modules/identities.bicep' = {
  scope: group
  name: 'identities'
  params: { name: name, location: location, tags: tags }
}

module storage 'modules/storage.bicep' = {
  scope: group
  name: 'storage'
  params: {
    name: 'akscutover${suffix}'
    location: location
    tags: tags
    sku: storageSku
    appPrincipalId: identities.outputs.app.principalId
    eventsPrincipalId: identities.outputs.events.principalId
  }
}

module monitoring 'modules/monitoring.bicep' = {
  scope: group
  name: 'monitoring'
  params: {
    name: name
    location: location
    tags: tags
    appPrincipalId: identities.outputs.app.principalId
    emails: commaSeparated(alertEmails)
    actionGroupIds: commaSeparated(alertActionGroupIds)
  }
}

module topic 'modules/topic.bicep' = {
  scope: group
  name: 'topic'
  params: { name: name, location: location, tags: tags, appPrincipalId: identities.outputs.app.principalId }
}

module scheduler 'modules/scheduler.bicep' = if (engine == 'scheduler') {
  scope: group
  name: 'scheduler'
  params: { name: name, location: location, tags: tags, appPrincipalId: identities.outputs.app.principalId }
}

module app 'modules/app.bicep' = {
  scope: group
  name: 'app'
  params: {
    name: name
    location: location
    tags: tags
    clientId: clientId
    allowedClients: commaSeparated(toLower(allowedClients))
    appIdentityId: identities.outputs.app.id
    signInIdentityId: identities.outputs.signIn.id
    packagesUrl: storage.outputs.packagesUrl
    subnetId: subnetId
    alwaysReady: alwaysReady
    settings: appSettings({
      tenantId: tenant().tenantId
      clientId: clientId
      armEndpoint: environment().resourceManager
      subscriptionIds: subscriptionIds
      runbooks: commaSeparated(runbooks)
      appIdentityClientId: identities.outputs.app.clientId
      signInIdentityClientId: identities.outputs.signIn.clientId
      storageEndpoints: storage.outputs.endpoints
      insightsConnection: monitoring.outputs.connection
      topicEndpoint: topic.outputs.endpoint
      schedulerEndpoint: engine == 'scheduler' ? scheduler.outputs.endpoint : ''
      allowAppApproval: allowAppApproval
      chartSources: chartSources
      retentionDays: retentionDays
      site: site
      siteVault: siteVault
      siteSettings: commaSeparated(siteSettings)
      further: settings
    })
  }
}

module roles 'modules/roles.bicep' = [
  for id in subscriptionIds: {
    scope: subscription(id)
    name: 'roles-${suffix}-${id}'
    params: {
      suffix: suffix
      appPrincipalId: identities.outputs.app.principalId
      runbooks: commaSeparated(runbooks)
      surveyors: commaSeparated(surveyors)
      grantableRoles: commaSeparated(grantableRoles)
    }
  }
]

output AZURE_RESOURCE_GROUP string = group.name
output CUTOVER_URL string = app.outputs.url
output FUNCTION_APP_ID string = app.outputs.id
output APP_PRINCIPAL_ID string = identities.outputs.app.principalId
output SIGN_IN_PRINCIPAL_ID string = identities.outputs.signIn.principalId
output EVENTS_IDENTITY_ID string = identities.outputs.events.id
output EVENT_TOPIC_ID string = topic.outputs.id
output STORAGE_ACCOUNT_ID string = storage.outputs.id
output WATCHED_SUBSCRIPTIONS string = join(subscriptionIds, ',')
