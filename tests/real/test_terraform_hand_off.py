"""The hand-offs, applied by real Terraform as their comments say."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from aiohttp import web

from aks_cutover.listener import Listener
from aks_cutover.simulator.world import TENANT
from tests.support.networks import CALICO, kubenet, quick
from tests.support.pools import UPGRADE, Pooled
from tests.support.scenarios import ABORT, at
from tests.support.terraform import Terraform
from tests.support.upgrades import BLUE_GREEN
from tests.support.worlds import CLUSTER, OLD_PRINCIPAL, SUBSCRIPTION, VNET

REFERENCE = "azurerm_kubernetes_cluster.aks_shop_prod.identity[0].principal_id"
DISKS = f"{SUBSCRIPTION}/resourceGroups/shop-keys/providers/Microsoft.Compute/diskEncryptionSets/shop-disks"
SHOP = f"""
import {{
  to = azurerm_kubernetes_cluster.aks_shop_prod
  id = "{CLUSTER}"
}}
resource "azurerm_kubernetes_cluster" "aks_shop_prod" {{
  name                    = "shop-prod"
  resource_group_name     = "shop"
  location                = "westeurope"
  dns_prefix              = "shop-prod"
  sku_tier                = "Standard"
  kubernetes_version      = "1.34"
  local_account_disabled  = true
  disk_encryption_set_id  = "{DISKS}"
  tags                    = {{ cutover-managed-by = "terraform", team = "checkout" }}
  identity {{ type = "SystemAssigned" }}
  api_server_access_profile {{ authorized_ip_ranges = ["198.51.100.0/24"] }}
  azure_active_directory_role_based_access_control {{
    azure_rbac_enabled = true
    tenant_id          = "{TENANT}"
  }}
  default_node_pool {{
    name                         = "system"
    vm_size                      = "Standard_D4ds_v5"
    only_critical_addons_enabled = true
    vnet_subnet_id               = "{VNET}/subnets/nodes"
    upgrade_settings {{ max_surge = "33%" }}
  }}
}}
"""
GRANT = """
import {{
  to = azurerm_role_assignment.network
  id = "{id}"
}}
resource "azurerm_role_assignment" "network" {{
  scope              = "{properties[scope]}"
  role_definition_id = "{properties[roleDefinitionId]}"
  principal_id       = {principal}
}}
"""
INLINE_SUBNETS = """
import {{
  to = azurerm_virtual_network.shop
  id = "{id}"
}}
resource "azurerm_virtual_network" "shop" {{
  name                = "shop-vnet"
  resource_group_name = "shop-network"
  location            = "westeurope"
  address_space       = ["10.20.0.0/19"]
  subnet {{
    name             = "nodes"
    address_prefixes = ["10.20.0.0/22"]
  }}
  subnet {{
    name             = "databases"
    address_prefixes = ["10.20.4.0/26"]
  }}
  {more}
}}
"""
APPS = f"""
import {{
  to = azurerm_kubernetes_cluster_node_pool.apps
  id = "{CLUSTER}/agentPools/apps"
}}
resource "azurerm_kubernetes_cluster_node_pool" "apps" {{
  name                  = "apps"
  kubernetes_cluster_id = azurerm_kubernetes_cluster.aks_shop_prod.id
  vm_size               = "Standard_D8ds_v5"
  vnet_subnet_id        = "{VNET}/subnets/nodes"
  auto_scaling_enabled  = true
  min_count             = 1
  max_count             = 5
  zones                 = ["1", "2"]
  os_disk_type          = "Ephemeral"
  tags                  = {{ note = "$${{not}} evaluated" }}
  upgrade_settings {{ max_surge = "33%" }}
}}
"""


def under_terraform(shop):
    """With the defaults that Azure shows and the demo's world leaves out."""
    shop.cluster["tags"]["cutover-managed-by"] = "terraform"
    shop.properties |= {
        "supportPlan": "KubernetesOfficial",
        "autoUpgradeProfile": {"nodeOSUpgradeChannel": "NodeImage"},
    }
    shop.properties["aadProfile"]["tenantID"] = TENANT
    for pool in shop.pools:
        pool |= {"osType": "Linux", "osSKU": "Ubuntu", "osDiskType": "Managed", "scaleDownMode": "Delete"}
    return shop


@pytest.fixture
def pipeline():
    """Answers a call with 202, does its `job` meanwhile, and answers the Location with 202 until that has ended."""
    state = SimpleNamespace(job=None, running=None)
    with closing(Listener(0)) as listener, ThreadPoolExecutor(1) as worker:
        state.url = f"http://127.0.0.1:{listener.port}"

        async def answer(request):
            state.running = state.running or worker.submit(state.job)
            if request.method == "POST" or not state.running.done():
                return web.Response(status=202, headers={"Location": f"{state.url}/job"})
            return web.Response(status=500 if state.running.exception() else 200)

        listener.start(answer)
        yield state


def test_a_conversion_in_two_parts_leaves_nothing_to_plan(harness, shop, pipeline, tmp_path):
    [grant] = [body for body in under_terraform(shop).arm if "roleAssignments" in body["id"]]
    grant["properties"]["roleDefinitionId"] = SUBSCRIPTION + grant["properties"]["roleDefinitionId"]
    for pool in shop.pools:
        # By the tests' clock, Ubuntu 22.04 has been withdrawn.
        pool["osSKU"] = "AzureLinux"
    shop.vnet["properties"]["privateEndpointVNetPolicies"] = "Disabled"
    for subnet in shop.vnet["properties"]["subnets"]:
        subnet["properties"] |= {
            "defaultOutboundAccess": True,
            "privateEndpointNetworkPolicies": "Disabled",
            "privateLinkServiceNetworkPolicies": "Enabled",
        }
    site = tmp_path / "site.json"
    site.write_text(json.dumps({"hooks": [{"name": "pipeline", "when": "apply", "url": pipeline.url}]}))
    app = harness(site=site)
    terraform, early = Terraform(app, tmp_path), app.plan()
    files = early.attachments
    terraform.write("main.tf", SHOP)
    terraform.write("grant.tf", GRANT.format(**grant, principal=REFERENCE))
    terraform.write("prepare.tf", files["prepare.tf"])
    terraform.apply(imported=2, added=6)

    def second_part():
        terraform.write("convert_override.tf", files["convert.tf"])
        principal = re.search(r'Wherever you use it, write (".*") instead', files["convert.tf"])[1]
        terraform.write("grant.tf", GRANT.format(**grant, principal=principal))
        inline = re.search(r"^# subnet \{$.*?^# \}$", files["prepare.tf"], re.MULTILINE | re.DOTALL)[0]
        terraform.write("vnet.tf", INLINE_SUBNETS.format(id=VNET, more=inline.replace("#", "")))
        terraform.apply(imported=1, changed=1)

    pipeline.job, prepared_at = second_part, app.clock.now()
    plan = app.approved().plan
    assert (plan.hash, plan.attachments["prepare.tf"]) == (early.hash, files["prepare.tf"])
    app.until(lambda run: pipeline.running or run.attention)
    pipeline.running.result()

    run = app.play(app.id)

    assert (run.state, app.count("conversion"), app.count("stop")) == ("succeeded", 1, 1), run.reason
    assert (app.times("conversion")[0] - prepared_at).total_seconds() > 9 * 60
    assert app.plan("vnet-integration-cleanup").parameters["former_principal_id"] == OLD_PRINCIPAL
    terraform.assert_no_changes()


def test_a_replaced_pool_and_a_replaced_default_pool_leave_nothing_to_plan(real, tmp_path):
    shop = under_terraform(Pooled(replicas=2))
    shop.blue |= {"availabilityZones": ["1", "2"], "osDiskType": "Ephemeral", "tags": {"note": "${not} evaluated"}}
    shop.blue["upgradeSettings"] = {"maxSurge": "33%", "maxUnavailable": "0"}
    app = real(shop)
    terraform = Terraform(app, tmp_path)
    terraform.write("main.tf", SHOP)
    terraform.write("apps.tf", APPS)
    terraform.apply(imported=2)

    for pool in ("apps", "system"):
        request = UPGRADE | {"pool": pool, "kubernetes_version": "1.35.2", "batch_size": 2}
        run = app.migrate(**request, waivers={"owner-would-revert": "no apply until it has ended"})
        assert run.state == "succeeded", (run.reason, run.plan.findings)
        own, _, merged = run.plan.attachments["blue-green.tf"].partition("# Merge this")
        terraform.write(f"{pool}.tf", own)
        terraform.write(f"{pool}_override.tf", f"#{merged}")

    terraform.apply(imported=1)
    terraform.assert_no_changes()


@pytest.mark.parametrize("strategy", ["rolling", pytest.param("blue-green", marks=pytest.mark.thorough)])
def test_a_whole_upgrade_leaves_nothing_to_plan(real, tmp_path, strategy):
    shop = under_terraform(Pooled(replicas=2))
    shop.blue |= {"availabilityZones": ["1", "2"], "osDiskType": "Ephemeral", "tags": {"note": "${not} evaluated"}}
    app = real(shop)
    terraform = Terraform(app, tmp_path)
    terraform.write("main.tf", SHOP)
    terraform.write("apps.tf", APPS)
    terraform.apply(imported=2)

    request = BLUE_GREEN | {"strategy": strategy, "pools": {"apps": {"os_sku": "AzureLinux"}}}
    run = app.migrate(**request, waivers={"owner-would-revert": "no apply until it has ended"})

    assert run.state == "succeeded", (run.reason, run.plan.findings)
    own, _, merged = run.plan.attachments["cluster-upgrade.tf"].partition("# Merge this")
    terraform.write("apps.tf", APPS if strategy == "rolling" else own)
    terraform.write("upgrade_override.tf", f"#{merged}")
    if strategy == "blue-green":
        terraform.apply(imported=1)
    terraform.assert_no_changes()


@pytest.mark.parametrize(
    ("cilium", "in_two_runs"),
    [(True, True), *(pytest.param(cilium, False, marks=pytest.mark.thorough) for cilium in (True, False))],
)
def test_a_move_to_overlay_leaves_nothing_to_plan_where_the_old_hcl_would_replace_the_cluster(
    harness, tmp_path, cilium, in_two_runs
):
    shop = under_terraform(quick(kubenet, CALICO, lambda shop: shop.pools.pop()))
    # While AKS still has the images of the provider's default osSKU.
    app = harness(shop, start=datetime(2027, 1, 4, tzinfo=UTC))
    terraform, identity = Terraform(app, tmp_path), next(iter(app.cluster["identity"]["userAssignedIdentities"]))
    main = SHOP.replace(
        'identity { type = "SystemAssigned" }', f'identity {{\ntype = "UserAssigned"\nidentity_ids = ["{identity}"]\n}}'
    )
    old = 'network_profile {\nnetwork_plugin = "kubenet"\nnetwork_policy = "calico"\n}\n'
    terraform.write("main.tf", main.replace("  default_node_pool {", f"{old}  default_node_pool {{"))
    terraform.apply(imported=1)

    waivers = dict.fromkeys(["owner-would-revert", "policies-unenforced"], "no apply until it has ended")
    if in_two_runs:
        app.through(at("move-to-overlay", "done") | ABORT, runbook="cni-overlay", cilium=True, waivers=waivers)
    run = app.migrate("cni-overlay", cilium=cilium, waivers=waivers)

    assert run.state == "succeeded", (run.reason, run.plan.findings)
    with pytest.raises(AssertionError, match="must be replaced"):
        terraform.assert_no_changes()
    terraform.write(
        "main.tf",
        main.replace("  default_node_pool {", f"{run.plan.attachments['cni-overlay.tf']}  default_node_pool {{"),
    )
    terraform.assert_no_changes()
