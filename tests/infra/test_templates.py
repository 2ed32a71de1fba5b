"""What the compiler makes of infra/, held against what the app and azd expect."""

import json
import re

import pytest
import yaml

from activities.runbooks.catalog import RUNBOOKS
from shared.settings import Settings, variable
from tests.infra.compiler import EVERY_OPTION, GIVEN, INFRA, bicep, evaluated, resources, template
from tests.support.programs import ROOT

HOST = json.loads((ROOT / "host.json").read_text())
PARAMETERS = json.loads((INFRA / "main.parameters.json").read_text())["parameters"]


def only(kind, name="main.bicep"):
    [resource] = resources(template(name), kind)
    return resource


@pytest.mark.parametrize("name", [path.name for path in INFRA.glob("*.bicep")])
def test_a_template_compiles_without_a_warning(name):
    assert list(resources(template(name)))


def test_a_misspelt_property_would_be_noticed(tmp_path):
    source = (INFRA / "modules/storage.bicep").read_text().replace("allowSharedKeyAccess", "allowSharedKeys")
    (tmp_path / "storage.bicep").write_text(source)

    with pytest.raises(AssertionError, match="Warning BCP0"):
        bicep("build", tmp_path / "storage.bicep")


def test_every_module_is_compiled_and_type_checks_are_off_only_for_the_scheduler():
    sources = {path.name: path.read_text() for path in INFRA.rglob("*.bicep")}
    used = set(re.findall(r"([\w-]+\.bicep)'", "".join(sources.values())))

    assert sources.keys() - used == {"main.bicep", "events.bicep"}
    assert [name for name, text in sources.items() if "BCP" in text] == ["scheduler.bicep"]


def test_the_app_is_python_313_on_flex_consumption():
    configuration = only("Microsoft.Web/sites")["properties"]["functionAppConfig"]

    assert only("Microsoft.Web/serverfarms")["sku"]["tier"] == "FlexConsumption"
    assert configuration["runtime"] == {"name": "python", "version": "3.13"}
    assert configuration["deployment"]["storage"]["authentication"]["type"] == "UserAssignedIdentity"


def test_requests_that_overlap_share_an_instance_that_has_a_thread_for_each():
    scaling = only("Microsoft.Web/sites")["properties"]["functionAppConfig"]["scaleAndConcurrency"]
    threads = int(evaluated()["plainSettings"]["PYTHON_THREADPOOL_THREAD_COUNT"])

    assert 1 < scaling["triggers"]["http"]["perInstanceConcurrency"] <= threads


def test_the_extensions_come_from_the_bundle_that_is_supported_in_production():
    assert HOST["extensionBundle"] == {"id": "Microsoft.Azure.Functions.ExtensionBundle", "version": "[4.38.1, 5.0.0)"}


def test_core_tools_gets_the_worker_settings_that_azure_does():
    sample = json.loads((ROOT / "local.settings.sample.json").read_text())["Values"]
    deployed = evaluated()["plainSettings"]
    workers = {name: value for name, value in deployed.items() if name.startswith(("PYTHON_", "AZURE_FUNCTIONS_"))}

    assert len(workers) > 1
    assert workers.items() <= sample.items()


def test_nothing_has_a_key_or_a_password():
    assert only("Microsoft.Storage/storageAccounts")["properties"]["allowSharedKeyAccess"] is False
    assert only("Microsoft.EventGrid/topics")["properties"]["disableLocalAuth"] is True
    assert only("Microsoft.Insights/components")["properties"]["DisableLocalAuth"] is True
    assert only("Microsoft.Web/sites/basicPublishingCredentialsPolicies")["properties"] == {"allow": False}
    assert (
        re.findall(r"(?i)list\w*(?:Keys|Sas|Secrets)\(", json.dumps([template("main.bicep"), template("events.bicep")]))
        == []
    )


def test_sign_in_is_required_everywhere_but_on_event_grids_path():
    authentication = only("Microsoft.Web/sites/config")["properties"]
    secret = authentication["identityProviders"]["azureActiveDirectory"]["registration"]["clientSecretSettingName"]

    assert authentication["platform"]["enabled"] is authentication["globalValidation"]["requireAuthentication"] is True
    assert authentication["globalValidation"]["excludedPaths"] == [
        "/runtime/webhooks/EventGrid",
        "/runtime/webhooks/eventgrid",
    ]
    assert evaluated()["plainSettings"][secret] == GIVEN["signInIdentityClientId"]


def test_the_default_settings():
    settings = evaluated()["plainSettings"]

    assert {name: value for name, value in settings.items() if name.startswith("CUTOVER_")} == {
        "CUTOVER_AUTH": "entra",
        "CUTOVER_TENANT_ID": GIVEN["tenantId"],
        "CUTOVER_AUDIENCES": f"{GIVEN['clientId']},api://{GIVEN['clientId']}",
        "CUTOVER_SUBSCRIPTIONS": ",".join(GIVEN["subscriptionIds"]),
        "CUTOVER_ASSIGNED_ROLES": ",".join(GIVEN["runbooks"]),
        "CUTOVER_ARM_ENDPOINT": "https://management.example",
        "CUTOVER_EVENT_TOPIC": GIVEN["topicEndpoint"],
    }
    assert settings["AzureWebJobsStorage__tableServiceUri"] == "https://store.table.example"
    # Flex Consumption refuses the first two, and the third would be taken for a connection string.
    assert not {"FUNCTIONS_WORKER_RUNTIME", "FUNCTIONS_EXTENSION_VERSION", "AzureWebJobsStorage"} & settings.keys()
    assert not [name for name in settings if "durableTask" in name]


def test_further_settings_can_neither_weaken_sign_in_nor_claim_that_it_is_on():
    settings = evaluated()["fullSettings"]

    assert (settings["CUTOVER_START_RETRY_HOURS"], settings["CUTOVER_AUTH"]) == ("2", "entra")
    assert not [name for name in settings if name.upper().startswith("WEBSITE_AUTH")]


def test_the_app_understands_every_setting_that_it_is_given():
    given = evaluated()["fullSettings"]

    settings = Settings.from_environment(given)

    assert {name for name in given if name.startswith("CUTOVER_")} <= set(map(variable, Settings.model_fields))
    assert (settings.auth, settings.allow_app_approval, settings.retention_days) == ("entra", True, 400)
    assert settings.chart_sources == EVERY_OPTION["chartSources"]


def test_the_scheduler_replaces_the_storage_provider_of_host_json():
    settings, prefix = evaluated()["fullSettings"], "AzureFunctionsJobHost__extensions__durableTask__storageProvider__"
    [module] = [found for name, found in template("main.bicep")["resources"].items() if name == "scheduler"]

    assert module["condition"] == "[equals(parameters('engine'), 'scheduler')]"
    assert HOST["extensions"]["durableTask"]["hubName"] in module["properties"]["template"]["variables"].values()
    assert settings[f"{prefix}type"] == "azureManaged"
    assert settings[settings[f"{prefix}connectionStringName"]] == (
        "Endpoint=https://scheduler.example;Authentication=ManagedIdentity;ClientId=app-identity"
    )


def test_the_app_joins_a_subnet_only_if_it_is_given_one():
    assert only("Microsoft.Web/sites")["properties"]["virtualNetworkSubnetId"] == (
        "[if(empty(parameters('subnetId')), null(), parameters('subnetId'))]"
    )


def test_the_worker_has_a_thread_for_all_that_the_host_hands_it():
    limits = [value for name, value in HOST["extensions"]["durableTask"].items() if name.startswith("maxConcurrent")]

    assert 0 < sum(limits) < int(evaluated()["plainSettings"]["PYTHON_THREADPOOL_THREAD_COUNT"])


def test_lists_may_be_untidy():
    assert evaluated()["lists"] == {"empty": [], "untidy": ["a", "b"]}


def test_the_runbooks_roles_are_assigned_with_their_conditions():
    roles = template("main.bicep")["resources"]["roles"]["properties"]["template"]
    [assignment] = [found for found in resources(roles) if found["copy"]["name"] == "appAssignments"]

    assert "variables('conditions')" in assignment["properties"]["condition"]
    assert "grantCondition(variables('roles')" in roles["variables"]["conditions"]


def test_azd_passes_every_parameter_with_the_templates_default_and_the_docs_list_it():
    declared, page = template("main.bicep")["parameters"], (ROOT / "docs/deploying.md").read_text()

    assert PARAMETERS.keys() == declared.keys()
    for name, given in PARAMETERS.items():
        if name != "settings":
            source, _, default = given["value"].strip("${}").partition("=")
            assert default.lower() == str(declared[name].get("defaultValue", "")).lower(), name
            assert source.startswith("AZURE_") or f"| `{source}` |" in page
    assert set(declared["runbooks"]["defaultValue"].split(",")) <= RUNBOOKS.keys()


def test_azd_finds_the_app_and_builds_it_first():
    [(name, service)] = yaml.safe_load((ROOT / "azure.yaml").read_text())["services"].items()

    assert f"'azd-service-name', '{name}'" in only("Microsoft.Web/sites")["tags"]
    assert (service["dist"], service["hooks"]["prepackage"]["run"]) == ("dist/app", "make package")
    assert (ROOT / service["hooks"]["postdeploy"]["run"].split()[1]).is_file()


def test_incoming_events_wait_for_the_code_and_are_dead_lettered():
    kind = "Microsoft.EventGrid/systemTopics/eventSubscriptions"
    delivery, text = only(kind, "events.bicep")["properties"], json.dumps(template("events.bicep"))
    [container] = re.findall(r"'blobContainerName', '([\w-]+)'", delivery["deadLetterWithResourceIdentity"])
    containers = resources(template("main.bicep"), "Microsoft.Storage/storageAccounts/blobServices/containers")

    assert list(resources(template("main.bicep"), kind)) == []
    assert "cluster_events" in delivery["destination"]["properties"]["resourceId"]
    assert any(f"'{container}'" in found["name"] for found in containers)
    assert set(re.findall(r'"Microsoft\.\w+\.(\w+)"', text)) == {
        "ResourceWriteSuccess",
        "NewKubernetesVersionAvailable",
        "NodePoolRollingFailed",
    }
    assert only("Microsoft.EventGrid/topics")["properties"]["inputSchema"] == "CloudEventSchemaV1_0"


def test_the_app_registration_has_the_three_roles_and_admits_the_azure_cli():
    registration = json.loads((INFRA / "app-registration.json").read_text())
    [scope], [client] = (registration["api"][name] for name in ("oauth2PermissionScopes", "preAuthorizedApplications"))

    assert [role["value"] for role in registration["appRoles"]] == ["Reader", "Operator", "Approver"]
    assert client == {"appId": "04b07795-8ddb-461a-bbee-02f9e1bf7b46", "delegatedPermissionIds": [scope["id"]]}


def test_an_administrator_has_something_to_consent_to_and_nobody_else_can_consent():
    registration = json.loads((INFRA / "app-registration.json").read_text())
    [graph] = registration["requiredResourceAccess"]
    openid, profile, email = "37f7f235", "14dad69e", "64a6cdd6"

    assert graph["resourceAppId"] == "00000003-0000-0000-c000-000000000000"
    assert [(scope["id"][:8], scope["type"]) for scope in graph["resourceAccess"]] == [
        (scope, "Scope") for scope in (openid, profile, email)
    ]
    assert [scope["type"] for scope in registration["api"]["oauth2PermissionScopes"]] == ["Admin"]


def test_tokens_are_taken_only_from_the_app_itself_the_azure_cli_and_named_clients():
    entra = only("Microsoft.Web/sites/config")["properties"]["identityProviders"]["azureActiveDirectory"]
    [cli] = json.loads((INFRA / "app-registration.json").read_text())["api"]["preAuthorizedApplications"]

    assert entra["validation"]["defaultAuthorizationPolicy"]["allowedApplications"] == (
        "[__bicep.clients(parameters('clientId'), parameters('allowedClients'))]"
    )
    assert evaluated()["callers"] == {"plain": ["own", cli["appId"]], "more": ["own", cli["appId"], "pipeline"]}


def test_only_the_roles_that_are_assigned_are_defined():
    roles = template("main.bicep")["resources"]["roles"]["properties"]["template"]

    assert only("Microsoft.Authorization/roleDefinitions")["copy"]["count"] == "[length(variables('wanted'))]"
    assert roles["variables"]["wanted"] == (
        "[union(parameters('runbooks'), if(empty(parameters('surveyors')), createArray(), createArray('survey')))]"
    )


def test_a_role_is_defined_with_what_it_leaves_out():
    [permissions] = only("Microsoft.Authorization/roleDefinitions")["properties"]["permissions"]

    assert [name for name, value in permissions.items() if name in value] == ["actions", "notActions", "dataActions"]
