"""The real Bicep compiler. A parameters file makes it evaluate the templates' own functions."""

import json
import os
import subprocess
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from aks_cutover.simulator.tokens import APP_OBJECT_ID
from tests.support.programs import ROOT

INFRA = ROOT / "infra"
ROLES = {path.stem: json.loads(path.read_text()) for path in sorted((INFRA / "roles").glob("*.json"))}
FURTHER_ROLE = "0c5700f0-0000-4000-8000-000000000001"
GIVEN = {
    "tenantId": "5a1e0000-0000-4000-8000-000000000000",
    "clientId": "c11e0000-0000-4000-8000-000000000000",
    "armEndpoint": "https://management.example/",
    "subscriptionIds": ["11111111-0000-4000-8000-000000000000", "22222222-0000-4000-8000-000000000000"],
    "runbooks": ["vnet-integration", "blue-green"],
    "appIdentityClientId": "app-identity",
    "signInIdentityClientId": "sign-in-identity",
    "storageEndpoints": {kind: f"https://store.{kind}.example/" for kind in ("blob", "queue", "table")},
    "insightsConnection": "InstrumentationKey=0",
    "topicEndpoint": "https://topic.example/api/events",
    "schedulerEndpoint": "",
    "allowAppApproval": False,
    "chartSources": "",
    "retentionDays": "",
    "site": "",
    "siteVault": "",
    "siteSettings": [],
    "further": {},
}
EVERY_OPTION = GIVEN | {
    "schedulerEndpoint": "https://scheduler.example",
    "allowAppApproval": True,
    "chartSources": "oci://charts.example/,https://charts.example/",
    "retentionDays": "400",
    "site": "../ops/cutover.json",
    "siteVault": "ops",
    "siteSettings": ["TEAMS_URL", "website_auth_enabled", "CUTOVER_ALLOW_SELF_APPROVAL"],
    "further": {"CUTOVER_START_RETRY_HOURS": 2, "CUTOVER_AUTH": "local", "WEBSITE_AUTH_ENABLED": "True"},
}


def bicep(*arguments):
    """Fails on a warning too, for which the compiler exits with 0."""
    command = [ROOT / "tools/bicep", *arguments, "--no-restore", "--stdout"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert (result.returncode, result.stderr) == (0, ""), result.stderr
    return json.loads(result.stdout)


@cache
def template(name):
    return bicep("build", INFRA / name)


def resources(document, kind=None):
    """Those of nested deployments too."""
    listed = document["resources"]
    for resource in listed.values() if isinstance(listed, dict) else listed:
        if resource["type"] == "Microsoft.Resources/deployments":
            yield from resources(resource["properties"]["template"], kind)
        elif kind in {None, resource["type"]} and not resource.get("existing"):
            yield resource


@cache
def evaluated():
    expressions = {
        "conditions": _conditions([]),
        "widerConditions": _conditions([FURTHER_ROLE]),
        "plainSettings": f"appSettings(json('{json.dumps(GIVEN)}'))",
        "fullSettings": f"appSettings(json('{json.dumps(EVERY_OPTION)}'))",
        "callers": "{ plain: clients('own', []), more: clients('own', ['pipeline', 'own']) }",
        "lists": "{ empty: commaSeparated(''), untidy: commaSeparated(' a, b,,a ,') }",
    }
    with TemporaryDirectory() as name:
        folder = Path(name)
        modules = os.path.relpath(INFRA / "modules", folder)
        (folder / "values.bicep").write_text(
            "".join(f"param {name} object\noutput {name} object = {name}\n" for name in expressions)
        )
        (folder / "values.bicepparam").write_text(
            "using 'values.bicep'\n"
            f"import {{ grantCondition }} from '{modules}/grant-conditions.bicep'\n"
            f"import {{ appSettings, clients }} from '{modules}/settings.bicep'\n"
            f"import {{ commaSeparated }} from '{modules}/lists.bicep'\n"
            + "".join(f"param {name} = {expression}\n" for name, expression in expressions.items())
        )
        parameters = json.loads(bicep("build-params", folder / "values.bicepparam")["parametersJson"])["parameters"]
    return {name: parameter["value"] for name, parameter in parameters.items()}


def _conditions(further):
    def call(role):
        used = {name: role[name] for name in ("actions", "grants", "copiesGrants")}
        return f"grantCondition(json('{json.dumps(used)}'), {further}, '{APP_OBJECT_ID}')"

    pairs = ", ".join(f"['{name}', {call(role)}]" for name, role in ROLES.items())
    return f"toObject([{pairs}], pair => pair[0], pair => pair[1])"


def right(role, scope, conditions="conditions"):
    """What roles.bicep assigns, as a world file says it."""
    granted = {name: ROLES[role].get(name, []) for name in ("actions", "notActions", "dataActions")}
    return {"scope": scope, **granted, "condition": evaluated()[conditions][role] or None}
