// Defines the roles that were asked for in one subscription, and assigns them.
targetScope = 'subscription'

import { grantCondition } from 'grant-conditions.bicep'

param suffix string
param appPrincipalId string
param runbooks string[]
param surveyors string[]
param grantableRoles string[]

var roles = {
  survey: loadJsonContent('../roles/survey.json')
  'vnet-integration': loadJsonContent('../roles/vnet-integration.json')
  'vnet-integration-cleanup': loadJsonContent('../roles/vnet-integration-cleanup.json')
  'cluster-upgrade': loadJsonContent('../roles/cluster-upgrade.json')
  'cni-overlay': loadJsonContent('../roles/cni-overlay.json')
  'blue-green': loadJsonContent('../roles/blue-green.json')
  'protect-public-ip': loadJsonContent('../roles/protect-public-ip.json')
  'enable-agic': loadJsonContent('../roles/enable-agic.json')
  'capsule-upgrade': loadJsonContent('../roles/capsule-upgrade.json')
}
// Azure refuses a whole role over one action that it does not know, so one that nobody needs is not risked.
var wanted = union(runbooks, empty(surveyors) ? [] : ['survey'])
var conditions = toObject(runbooks, name => name, name => grantCondition(roles[name], grantableRoles, appPrincipalId))

resource definitions 'Microsoft.Authorization/roleDefinitions@2022-04-01' = [
  for name in wanted: {
    name: guid(subscription().id, suffix, name)
    properties: {
      // A name has to be unique in the whole tenant.
      roleName: 'aks-cutover ${name} (${uniqueString(subscription().id, suffix)})'
      description: roles[name].description
      type: 'CustomRole'
      assignableScopes: [subscription().id]
      permissions: [
        {
          actions: roles[name].actions
          notActions: roles[name].?notActions ?? []
          dataActions: roles[name].dataActions
        }
      ]
    }
  }
]

resource appAssignments 'Microsoft.Authorization/roleAssignments@2022-04-01' = [
  for name in runbooks: {
    name: guid(subscription().id, suffix, name, appPrincipalId)
    properties: {
      roleDefinitionId: subscriptionResourceId(
        'Microsoft.Authorization/roleDefinitions',
        guid(subscription().id, suffix, name)
      )
      principalId: appPrincipalId
      principalType: 'ServicePrincipal'
      condition: empty(conditions[name]) ? null : conditions[name]
      conditionVersion: empty(conditions[name]) ? null : '2.0'
    }
    dependsOn: [definitions]
  }
]

resource surveyorAssignments 'Microsoft.Authorization/roleAssignments@2022-04-01' = [
  for principalId in surveyors: {
    name: guid(subscription().id, suffix, 'survey', principalId)
    properties: {
      roleDefinitionId: subscriptionResourceId(
        'Microsoft.Authorization/roleDefinitions',
        guid(subscription().id, suffix, 'survey')
      )
      principalId: principalId
    }
    dependsOn: [definitions]
  }
]
