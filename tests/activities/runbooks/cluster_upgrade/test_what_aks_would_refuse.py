"""Plans that look fine hop by hop, or pool by pool, and that AKS would refuse or the workloads would not survive."""

from datetime import UTC, datetime

import pytest

from aks_cutover.simulator.world_file import parse_world
from tests.activities.runbooks.cluster_upgrade.test_course import course, small
from tests.activities.runbooks.cluster_upgrade.test_preflight import CNPG, database, kubelet
from tests.activities.runbooks.vnet_integration.test_recorded_clusters import on_a_current_image, stand_ins
from tests.support.edits import add, edited, pool, simulation
from tests.support.harness import found
from tests.support.pools import pools
from tests.support.upgrades import (
    BLUE_GREEN,
    ROLLING,
    FourPools,
    at_version,
    channel,
    long_term,
    requests_to,
    supported,
)
from tests.support.worlds import CLUSTER

LINUX_2 = pool(osSKU="AzureLinux", nodeImageVersion="AKSAzureLinux-V2gen2-202407.22.0")
JAMMY = {"osSKU": "Ubuntu", "nodeImageVersion": "AKSUbuntu-2204gen2containerd-202605.14.0"}


@pytest.fixture
def in_2026(built_in):
    return lambda world: built_in(world, start=datetime(2026, 9, 7, 12, tzinfo=UTC))


def to(version):
    return ROLLING | {"kubernetes_version": version}


@pytest.mark.parametrize(("oldest", "severity"), [("1.33", "blocker"), ("1.28", "warning")])
def test_a_removed_api_is_left_to_a_later_stage_only_if_one_comes_before_its_removal(in_2026, oldest, severity):
    shop = small(at_version("1.28.9"), supported(oldest), requests_to())

    assert found(in_2026(shop).plan(**to("1.33")))["removed-api-requested"] == severity


@pytest.mark.parametrize(("asked", "severity"), [(ROLLING, "blocker"), (BLUE_GREEN, "warning")])
def test_an_operator_can_make_way_only_where_the_run_drains(in_2026, asked, severity):
    def stuck(shop):
        database(1, **CNPG)(shop)
        shop.objects[-1]["status"] = {"expectedPods": 1, "currentHealthy": 1, "desiredHealthy": 1}

    assert found(in_2026(edited(stuck)).plan(**asked, waived_budgets="shop/db"))["pdb-blocks-drain"] == severity


@pytest.mark.parametrize(
    ("label", "value", "edit", "asked"),
    [
        ("os-sku-effective", "Ubuntu2204", channel("patch"), {}),
        ("os-sku", "Ubuntu", at_version("1.34.3", apps="1.32.1"), {"os_sku": "AzureLinux"}),
    ],
)
def test_a_selector_of_the_old_os_is_found_on_a_pool_that_moves_twice(in_2026, label, value, edit, asked):
    def selecting(shop):
        labels = {f"kubernetes.azure.com/{label}": value}
        shop.blue |= JAMMY | {"count": 1}
        shop.node("aks-apps-vmss000000", pool="apps")["metadata"]["labels"] |= labels
        shop.web["spec"]["template"]["spec"]["nodeSelector"] = labels

    assert found(in_2026(small(selecting, edit)).plan(**ROLLING, **asked))["pinned-to-node"] == "blocker"


def test_a_pool_that_opts_out_with_null_stays_out(in_2026):
    harness = in_2026(small())

    run = harness.migrate(**to("1.35"), os_sku="AzureLinux3", pools={"system": {"os_sku": None}})

    assert (run.state, [it.get("osSKU") for it in pools(harness).values()]) == ("succeeded", ["AzureLinux3", None])


@pytest.mark.parametrize(
    ("edit", "name", "own", "check"),
    [
        (pool(), "system", {"vm_size": "Standard_B4ms"}, "size-unavailable"),
        (pool(), "apps", {"vm_size": "Standard_B4ms"}, None),
        (pool(osType="Windows", osSKU="Windows2022"), "apps", {"vm_size": "Standard_D8pds_v6"}, "size-unavailable"),
        (pool(enableFIPS=True), "apps", {"vm_size": "Standard_D8pds_v6"}, "size-unavailable"),
        (pool(enableFIPS=True, osSKU="AzureLinux"), "apps", {"vm_size": "Standard_D8pds_v6"}, None),
        (pool(), "apps", {"os_sku": "AzureContainerLinux"}, "os-unusable"),
        (
            pool(securityProfile={"enableSecureBoot": True, "enableVTPM": True}),
            "apps",
            {"os_sku": "AzureContainerLinux"},
            None,
        ),
    ],
)
def test_a_green_pool_that_aks_has_no_nodes_for(in_2026, edit, name, own, check):
    sizes = simulation(sizes={"Standard_B4ms": {"family": "standardBSFamily", "vcpus": 4}})

    plan = in_2026(edited(edit, sizes)).plan(**BLUE_GREEN, pools={name: own}, waivers={"architecture-changes": "Both."})

    assert [finding.check for finding in plan.obstacles()] == [check] * bool(check)


@pytest.mark.parametrize(("present", "planned"), [(300, 150), (128, None)])
def test_an_ephemeral_os_disk_is_cut_to_what_the_new_size_holds(in_2026, present, planned):
    sizes = simulation(sizes={"Standard_D4ds_v6": {"family": "standardDDSv6Family", "vcpus": 4, "localDiskGB": 150}})
    shop = edited(pool(osDiskType="Ephemeral", osDiskSizeGB=present), sizes)

    plan = in_2026(shop).plan("blue-green", pool="apps", vm_size="Standard_D4ds_v6")

    assert plan.step("create-green").change.get("os_disk_gb") == planned
    assert (plan.verdict, "os-disk-shrinks" in found(plan)) == ("ready", bool(planned))


def test_a_confidential_size_has_another_ubuntu(in_2026):
    sizes = simulation(sizes={"Standard_DC8ads_v5": {"family": "standardDCADSv5Family", "vcpus": 8}})
    harness = in_2026(edited(pool(**JAMMY), at_version("1.33.3"), sizes))

    assert "os-changes" in found(harness.plan("blue-green", pool="apps", vm_size="Standard_DC8ads_v5"))


def test_no_rollback_is_promised_to_a_withdrawn_image(in_2026):
    plan = in_2026(edited(at_version("1.31.9"), long_term, supported("1.33", "1.29"), LINUX_2)).plan(**to("1.32"))

    assert [plan.step(f"upgrade-pool-{name}").effect for name in ("system", "apps")] == ["undoable", "permanent"]


def test_under_a_channel_a_pool_leaves_a_withdrawn_image_first(in_2026):
    shop = edited(at_version("1.30.9"), channel("patch"), supported("1.30"), LINUX_2)

    plan = in_2026(shop).plan(**to("1.32"), os_sku="AzureLinux3")

    assert (plan.verdict, course(plan)[0]) == ("ready", "apps")


def test_nodes_that_lag_count_for_the_skew(in_2026):
    steps = course(in_2026(edited(kubelet("v1.33.5"))).plan(**to("1.37")))

    assert steps.index("apps") < steps.index("1.37.29")


def test_a_cluster_on_availability_sets_is_upgraded_whole(in_2026, recorded):
    body = on_a_current_image(recorded / "mc_availability_set_basic_lb.json")
    harness = in_2026(parse_world({"version": 1, "arm": [body, *stand_ins(body)]}))

    assert course(harness.plan(**to("1.33"), cluster=body["id"], managed_by="none")) == ["all 1.33.29"]


def test_a_survey_does_not_call_a_cluster_done_that_has_no_supported_version_on_offer(in_2026):
    offers = {"upgrades": [{"kubernetesVersion": "1.29.15"}]}
    only = add("resource", f"{CLUSTER}/upgradeProfiles/default", controlPlaneProfile=offers)

    plan = in_2026(edited(at_version("1.28.9"), supported("1.33", "1.29"), only)).plan("cluster-upgrade", survey=True)

    assert found(plan)["version-not-offered"] == "blocker"


def test_a_survey_names_old_nodes_of_auto_provisioning(in_2026):
    def provisioned(shop):
        shop.properties["nodeProvisioningProfile"] = {"mode": "Auto"}
        node = shop.node("aks-default-abcde")
        node["metadata"]["labels"] = {"karpenter.sh/nodepool": "default"}
        node["status"]["nodeInfo"] = {"kubeletVersion": "v1.32.1"}

    plan = in_2026(edited(provisioned)).plan("cluster-upgrade", survey=True, kubernetes_version="1.34")

    assert found(plan) == {"nodes-behind": "warning"}


def test_a_pool_behind_a_control_plane_that_is_further_is_told_where_it_can_go(in_2026):
    plan = in_2026(edited(at_version("1.35.1", apps="1.32.1"), supported("1.34"))).plan(**to("1.33"))

    assert [it.fix for it in plan.obstacles()] == ["Choose the control plane's version, 1.35.1."]


def test_a_snapshot_has_the_sizes_that_no_pool_has_yet(in_2026):
    live = in_2026(edited(simulation(sizes={"Standard_F8s_v2": {"family": "standardFSv2Family", "vcpus": 8}})))

    plan = in_2026(parse_world(live.snapshot())).plan("blue-green", pool="apps", vm_size="Standard_F8s_v2")

    assert plan.verdict == "ready", found(plan)


def test_the_quota_counts_the_two_nodes_that_a_green_system_pool_gets(built_in):
    shop = at_version("1.35.1")(FourPools(["apps"]))
    shop.simulation["quota"] = [{"name": "cores", "limit": 44, "used": 24}]

    assert found(built_in(shop).plan(**BLUE_GREEN, side_by_side=True)).get("vcpu-quota") == "blocker"
