"""The shapes of pool that the test with real Terraform does not have."""

import json

import pytest

SPOT = "kubernetes.azure.com/scalesetpriority"


@pytest.mark.parametrize(
    ("pool", "edit", "says", "lacks"),
    [
        (
            "system",
            {"mode": "System"},
            ["from = azurerm_kubernetes_cluster_node_pool.apps ", 'default_node_pool { name = "apps"', '/system2"'],
            "kubernetes_version",
        ),
        ("apps", {"mode": "System"}, ["from = azurerm_kubernetes_cluster_node_pool.apps "], "default_node_pool"),
        ("apps", {"scaleSetPriority": "Spot"}, [f'["{SPOT}=spot:NoSchedule"]', f'"{SPOT}" = "spot"'], "node_count"),
        ("apps", {"upgradeSettings": {"maxSurge": "0", "maxUnavailable": "2"}}, ['max_unavailable = "2"'], "max_surge"),
        ("apps", {"kubeletConfig": {"podMaxPids": 9}, "networkProfile": {}}, ["block kubelet_config"], "node_network"),
        ("apps", {"enableAutoScaling": False}, ["to = azurerm_kubernetes_cluster_node_pool.aks_shop_"], "node_count ="),
    ],
)
def test_the_hcl_follows_the_pool(planned, shop, pool, edit, says, lacks):
    shop.blue |= edit

    text = " ".join(planned(pool=pool, managed_by="terraform").attachments["blue-green.tf"].split())

    assert ([said for said in says if said not in text], lacks in text) == ([], False)


def test_another_owner_is_given_the_new_pool_and_has_to_be_suspended(planned, shop):
    shop.cluster["tags"]["cutover-managed-by"] = "external"

    plan = planned(kubernetes_version="1.35.2")

    pool, cluster = json.loads(plan.attachments["blue-green.json"])["resources"]
    assert (pool["name"], pool["properties"]["maxCount"]) == ("apps2", 5)
    assert pool["properties"]["orchestratorVersion"] == cluster["properties"]["kubernetesVersion"] == "1.35.2"
    assert [(found.check, "blue-green.json" in found.fix) for found in plan.obstacles()] == [
        ("owner-would-revert", True)
    ]
