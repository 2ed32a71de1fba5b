"""Each of doctor's checks passes on a sound app, and fails with advice on one that is not."""

from datetime import timedelta

import pytest

from activities.doctor import engine
from activities.doctor.account import role_actions
from activities.doctor.check import Unwell
from activities.runbooks.catalog import RUNBOOKS
from aks_cutover.simulator import provider_operations
from aks_cutover.simulator.wire import arm_error
from shared.clock import WallClock
from shared.roles import RoleFile, role_files
from shared.store.heartbeats import HostHeartbeats
from tests.support.worlds import SUBSCRIPTION

OWN = SUBSCRIPTION.rpartition("/")[2]
OTHER = "22222222-0000-4000-8000-000000000000"
AKS = "Microsoft.ContainerService/managedClusters"


@pytest.fixture(autouse=True)
def lean(shop):
    shop.lean()


def checks(harness, path="doctor"):
    document = harness.call("GET", path).json()
    return {check["name"]: check for check in document.get("checks") or document["value"]}


def account(harness):
    return checks(harness, "doctor?of=account")


def clusters(harness):
    return checks(harness, "doctor/clusters")


def fails(check, says, fix):
    assert (check["ok"], says in check["message"], fix in (check["fix"] or "")) == (False, True, True), check


def passes(check):
    assert (check["ok"], check["fix"]) == (True, None), check


def refuse(harness, ending, status=403, code="AuthorizationFailed"):
    def refusing(request):
        if request.path.lower().endswith(ending.lower()):
            raise arm_error(status, code, "No.")

    harness.cloud.before = refusing


def role(name, **changes):
    return {"scope": SUBSCRIPTION, **role_files()[name].model_dump(by_alias=True, exclude={"unlisted"})} | changes


def test_a_sound_app_passes_every_check_and_nothing_is_changed(harness):
    harness = harness()
    harness.wait(minutes=1)
    stored = harness.services.run_store.store.scan("")

    found = account(harness) | checks(harness) | clusters(harness)

    assert [name for name, check in found.items() if check["ok"] and check["fix"] is None] == [
        *["sign-in", "subscriptions", "role-actions", "store", "watchdog"],
        *[f"rights:{name}" for name in RUNBOOKS],
        "api-server:shop/shop-prod",
    ]
    passes(probed(harness))
    assert (harness.writes, harness.world.document()) == ([], harness.before)
    assert harness.services.run_store.store.scan("") == stored


def test_without_a_token_nothing_that_needs_azure_passes(harness):
    harness = harness()
    harness.outages.begin("token", 60)

    for check in [*account(harness).values(), checks(harness)["rights:blue-green"]]:
        fails(check, "No token for Azure", "az login")
    fails(clusters(harness)["api-server:unlisted"], "No token for Azure", "role")


def test_a_token_that_azure_turns_away_is_no_sign_in(harness):
    harness = harness()
    refuse(harness, "/subscriptions", 401, "InvalidAuthenticationTokenTenant")

    fails(account(harness)["sign-in"], "InvalidAuthenticationTokenTenant", "tenant")


def test_every_subscription_that_is_named_has_to_be_visible(harness):
    passes(account(harness(subscriptions=[OWN]))["subscriptions"])

    harness = harness(subscriptions=[OWN, OTHER])

    fails(account(harness)["subscriptions"], f"{OTHER} is not visible", "SUBSCRIPTIONS")
    fails(checks(harness)["rights:blue-green"], f"{OTHER} is not visible", "SUBSCRIPTIONS")


@pytest.mark.parametrize(("named", "says"), [([], "No enabled subscription"), ([OWN], f"{OWN} is Warned")])
def test_a_subscription_that_is_not_enabled_is_of_no_use(harness, named, says):
    harness = harness(subscriptions=named)

    def unpaid(request, response):
        if request.path == "/subscriptions":
            response.body["value"][0]["state"] = "Warned"

    harness.cloud.after = unpaid

    fails(account(harness)["subscriptions"], says, "subscription")


def test_an_action_that_azure_has_withdrawn_is_named_with_its_role(harness, shop):
    listed = provider_operations.listed("Microsoft.ContainerService")
    for kind in listed["resourceTypes"]:
        kind["operations"] = [found for found in kind["operations"] if found["name"] != f"{AKS}/stop/action"]
    shop.document["arm"].append(listed)

    fails(account(harness())["role-actions"], f"lacks {AKS}/stop/action (in vnet-integration).", "infra/roles")


@pytest.mark.parametrize(
    ("field", "action", "is_known"),
    [
        ("actions", f"{AKS}/identityBindings/read", False),
        ("actions", f"{AKS}/*/read", True),
        ("actions", f"{AKS}/identityBindings/*", False),
        ("actions", f"{AKS}/READ".lower(), True),
        ("actions", "Microsoft.Network/natGateways/read", False),
        ("actions", "Microsoft.Nothing/things/read", False),
        ("actions", f"{AKS}/pods/read", False),
        ("dataActions", f"{AKS}/pods/read", True),
        ("dataActions", f"{AKS}/stop/action", False),
        ("notActions", f"{AKS}/accessProfile/read", False),
    ],
)
def test_an_action_has_to_match_an_operation_of_its_own_kind(harness, field, action, is_known):
    arm, roles = harness().services.arm, {"mine": RoleFile(**{"actions": [], "dataActions": [], field: [action]})}

    if is_known:
        assert role_actions(arm, roles) == "Azure lists 1 of the 1 actions in 1 role."
    else:
        with pytest.raises(Unwell, match=r"\(in mine\)"):
            role_actions(arm, roles)


def test_a_list_of_operations_that_cannot_be_read_is_no_pass(harness):
    harness = harness()
    refuse(harness, "providerOperations/Microsoft.Network")

    fails(account(harness)["role-actions"], "AuthorizationFailed", "providerOperations/read")


def test_a_store_that_is_down(harness):
    harness = harness()
    harness.wait(minutes=1)
    harness.outages.begin("store", 60)

    for name in ("store", "watchdog"):
        fails(checks(harness)[name], "the store does not answer", "Storage Table Data Contributor")


def test_a_watchdog_that_has_never_run_is_not_vouched_for_by_a_command(harness):
    harness = harness()
    harness.start({"runbook": "vnet-integration", "cluster": "shop-prod"})
    fails(checks(harness)["watchdog"], "never finished", "five minutes")

    harness.wait(minutes=1)

    passes(checks(harness)["watchdog"])


@pytest.mark.parametrize(("minutes", "is_ok"), [(14, True), (16, False)])
def test_a_watchdog_that_has_stopped(harness, minutes, is_ok):
    harness = harness()
    earlier = type(harness.clock)(WallClock().now() - timedelta(minutes=minutes))
    HostHeartbeats(harness.services.run_store.store, "", earlier).note_round([])

    check = checks(harness)["watchdog"]

    assert (check["ok"], f"{minutes} min" in check["message"], bool(check["fix"])) == (is_ok, True, not is_ok)


def test_a_watchdog_whose_last_round_failed(harness):
    harness = harness()
    harness.open()
    harness.outages.begin("engine", 12)
    harness.wait(minutes=6)
    fails(checks(harness)["watchdog"], harness.id, "log")

    harness.wait(minutes=10)

    passes(checks(harness)["watchdog"])


def rights(harness):
    return {name.partition(":")[2]: check for name, check in checks(harness).items() if name.startswith("rights:")}


def test_only_the_assigned_roles_are_expected(harness, shop):
    assigned = ["vnet-integration", "vnet-integration-cleanup"]
    shop.simulation["rights"] = list(map(role, assigned))

    assert {name: check["ok"] for name, check in rights(harness(assigned_roles=assigned)).items()} == dict.fromkeys(
        assigned, True
    )
    fails(rights(harness())["blue-green"], f"In {OWN} the app lacks {AKS}/agentPools/delete", "RUNBOOKS")
    fails(rights(harness(assigned_roles=["blue"]))["blue"], "no such role", "blue-green")


@pytest.mark.parametrize("name", RUNBOOKS)
def test_a_runbooks_role_passes_and_one_action_less_does_not(harness, shop, name):
    shop.simulation["rights"] = [role(name)]
    harness = harness(assigned_roles=[name])
    passes(rights(harness)[name])

    harness.world.simulation.rights[0].not_actions.append(f"{AKS}/listClusterUserCredential/action")

    fails(rights(harness)[name], "listClusterUserCredential", "azd up")


@pytest.mark.parametrize("azure_rbac", [True, False])
def test_data_actions_count_only_where_a_cluster_asks_for_them(harness, shop, azure_rbac):
    shop.properties["aadProfile"] = {"managed": True, "enableAzureRBAC": azure_rbac}
    shop.simulation["rights"] = [role("blue-green", notDataActions=[f"{AKS}/pods/write"])]

    check = rights(harness())["blue-green"]

    assert (check["ok"], "pods/write" in check["message"]) == (not azure_rbac, azure_rbac)


def test_rights_that_cannot_be_read_are_no_pass(harness):
    harness = harness()
    refuse(harness, "/permissions")

    fails(rights(harness)["blue-green"], "AuthorizationFailed", "azd up")


@pytest.mark.parametrize(
    ("access", "fix"),
    [({"enablePrivateCluster": True}, "DNS"), ({"authorizedIPRanges": ["203.0.113.0/24"]}, "NAT"), ({}, "443")],
)
def test_an_api_server_that_does_not_answer_gets_the_advice_that_fits_it(harness, shop, access, fix):
    shop.properties["apiServerAccessProfile"] = access

    fails(clusters(harness(faults="kubernetes-unreachable"))["api-server:shop/shop-prod"], "did not answer", fix)


def test_a_stopped_cluster_is_not_passed_and_does_not_hide_the_next_page(harness, shop):
    shop.sibling("shop-test")
    shop.properties["powerState"] = {"code": "Stopped"}
    harness = harness()

    first = harness.call("GET", "doctor/clusters?limit=1").json()
    last = harness.call("GET", first["next"].removeprefix("/api/")).json()

    [stopped], [running] = first["value"], last["value"]
    fails(stopped, "shop-prod is Succeeded/Stopped", "running")
    passes(running)
    assert last["next"] is None


@pytest.mark.parametrize(
    ("ending", "name"), [("/managedClusters", "unlisted"), ("/listClusterUserCredential", "shop/shop-prod")]
)
def test_clusters_or_credentials_that_cannot_be_read_are_no_pass(harness, ending, name):
    harness = harness()
    refuse(harness, ending)

    fails(clusters(harness)[f"api-server:{name}"], "AuthorizationFailed", "role")


def started(harness):
    return harness.call("POST", "doctor/probes").json()["id"]


def probed(harness, probe=None, minutes=2):
    probe = probe or started(harness)
    harness.wait(minutes=minutes)
    return harness.call("GET", f"doctor/probes/{probe}").json()["check"]


def test_the_probe_passes_only_once_its_timer_has_fired(harness):
    harness = harness()
    probe = started(harness)
    fails(harness.call("GET", f"doctor/probes/{probe}").json()["check"], "waiting for a worker", "ENGINE")
    fails(probed(harness, probe, minutes=0), "waiting for its timer", "ENGINE")

    passes(probed(harness, probe))


def test_a_probe_whose_event_is_lost(harness):
    harness = harness()
    harness.host.deliver = lambda activity: "true"

    fails(probed(harness), "event never arrived", "log")


def test_a_probe_whose_activity_fails(harness):
    harness = harness()
    del harness.host.functions["signal_probe"]

    fails(probed(harness), "signal_probe", "log")


def test_a_probe_whose_history_is_lost(harness):
    harness = harness()
    probe = started(harness)
    harness.host.backend.reset()

    fails(probed(harness, probe), "no record", "log")


def test_a_backend_that_is_down(harness):
    harness = harness()
    probe = started(harness)
    harness.outages.begin("engine", 60)

    for answer in (harness.call("POST", "doctor/probes"), harness.call("GET", f"doctor/probes/{probe}")):
        assert answer.json()["finished"]
        fails(answer.json()["check"], "backend is down", "Queue")


def test_a_probe_purges_old_ones_and_shows_no_other_orchestration(harness, monkeypatch):
    harness = harness()
    harness.open()
    first = started(harness)
    passes(probed(harness))
    passes(probed(harness, first))

    monkeypatch.setattr(engine, "KEPT_FOR", timedelta(0))
    passes(probed(harness))

    fails(probed(harness, first), "no record", "log")
    assert harness.engine.get_orchestration_state(harness.run.instance_id)
    assert harness.call("GET", f"doctor/probes/{harness.run.instance_id}").status == 400


def test_the_time_that_it_takes_to_list_the_clusters_is_not_taken_from_trying_them(harness, monkeypatch):
    app = harness()

    def lists():
        return sum(call.path.endswith("/managedClusters") for call in app.cloud.calls)

    monkeypatch.setattr("activities.doctor.api_servers.monotonic", lambda: 1000 * lists())

    assert [check["ok"] for check in app.call("GET", "doctor/clusters").json()["value"]] == [True]


def test_every_role_may_ask_for_its_own_rights():
    assert all("Microsoft.Authorization/permissions/read" in role.actions for role in role_files().values())
