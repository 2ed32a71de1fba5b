// The app's settings, as a function that the tests can have the compiler evaluate.
type Given = {
  tenantId: string
  clientId: string
  armEndpoint: string
  subscriptionIds: string[]
  runbooks: string[]
  appIdentityClientId: string
  signInIdentityClientId: string
  storageEndpoints: object
  insightsConnection: string
  topicEndpoint: string
  schedulerEndpoint: string
  allowAppApproval: bool
  chartSources: string
  retentionDays: string
  site: string
  siteVault: string
  siteSettings: string[]
  further: object
}

@export()
func audiences(clientId string) string[] => [clientId, 'api://${clientId}']

@description('The programs whose tokens are taken: the app itself, Azure CLI, and any further ones.')
@export()
func clients(clientId string, further string[]) string[] =>
  union([clientId, '04b07795-8ddb-461a-bbee-02f9e1bf7b46'], further)

// Only the app's own. A WEBSITE_AUTH_ENABLED from here would make it trust a header that anyone can send.
func own(further object) object =>
  toObject(
    filter(items(further), item => startsWith(item.key, 'CUTOVER_')),
    item => toUpper(item.key),
    item => string(item.value)
  )

// For the same reason, none that the platform or the app would act on.
func isReserved(name string) bool =>
  !empty(filter(
    ['WEBSITE', 'FUNCTIONS_', 'AZUREWEBJOBS', 'AZUREFUNCTIONS', 'IDENTITY_', 'MSI_', 'CUTOVER_'],
    start => startsWith(toUpper(name), start)
  ))

func fromVault(vault string, names string[]) object =>
  toObject(
    filter(names, name => !empty(vault) && !isReserved(name)),
    name => name,
    name => '@Microsoft.KeyVault(VaultName=${vault};SecretName=${replace(name, '_', '-')})'
  )

func withoutBlanks(settings object) object =>
  toObject(filter(items(settings), item => !empty(item.value)), item => item.key, item => item.value)

func origin(url string) string => 'https://${split(url, '/')[2]}'

// tools/package.py writes the same provider into host.json, which is all that Azure's scale controller reads.
func scheduler(endpoint string, identityClientId string) object =>
  empty(endpoint)
    ? {}
    : {
        AzureFunctionsJobHost__extensions__durableTask__storageProvider__type: 'azureManaged'
        AzureFunctionsJobHost__extensions__durableTask__storageProvider__connectionStringName: 'SCHEDULER_CONNECTION'
        SCHEDULER_CONNECTION: 'Endpoint=${endpoint};Authentication=ManagedIdentity;ClientId=${identityClientId}'
      }

@export()
func appSettings(given Given) object =>
  union(
    fromVault(given.siteVault, given.siteSettings),
    own(given.further),
    scheduler(given.schedulerEndpoint, given.appIdentityClientId),
    withoutBlanks({
      AZURE_CLIENT_ID: given.appIdentityClientId
      AzureWebJobsStorage__credential: 'managedidentity'
      AzureWebJobsStorage__clientId: given.appIdentityClientId
      AzureWebJobsStorage__blobServiceUri: origin(given.storageEndpoints.blob)
      AzureWebJobsStorage__queueServiceUri: origin(given.storageEndpoints.queue)
      AzureWebJobsStorage__tableServiceUri: origin(given.storageEndpoints.table)
      APPLICATIONINSIGHTS_CONNECTION_STRING: given.insightsConnection
      APPLICATIONINSIGHTS_AUTHENTICATION_STRING: 'Authorization=AAD;ClientId=${given.appIdentityClientId}'
      OVERRIDE_USE_MI_FIC_ASSERTION_CLIENTID: given.signInIdentityClientId
      AZURE_FUNCTIONS_DURABLE_STRICT_TYPING: '1'
      // More than host.json lets activities and orchestrators take together, so that none queues behind a slow one.
      PYTHON_THREADPOOL_THREAD_COUNT: '32'
      CUTOVER_AUTH: 'entra'
      CUTOVER_TENANT_ID: given.tenantId
      CUTOVER_AUDIENCES: join(audiences(given.clientId), ',')
      CUTOVER_SUBSCRIPTIONS: join(given.subscriptionIds, ',')
      CUTOVER_ASSIGNED_ROLES: join(given.runbooks, ',')
      CUTOVER_ARM_ENDPOINT: origin(given.armEndpoint)
      CUTOVER_EVENT_TOPIC: given.topicEndpoint
      CUTOVER_ALLOW_APP_APPROVAL: given.allowAppApproval ? 'true' : ''
      CUTOVER_CHART_SOURCES: given.chartSources
      CUTOVER_RETENTION_DAYS: given.retentionDays
      // Where tools/package.py puts it.
      CUTOVER_SITE: empty(trim(given.site)) ? '' : 'site.yaml'
    })
  )
