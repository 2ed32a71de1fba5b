"""The updates, their order, and their proof."""

import json
from datetime import UTC, datetime

import pytest

from aks_cutover.simulator.world_file import parse_world
from tests.activities.runbooks.cni_overlay.test_checks import gateway
from tests.support.agic_world import ENABLE, GATEWAY_SUBNET, TABLE, AgicWorld, part
from tests.support.edits import add, network
from tests.support.harness import found
from tests.support.networks import CALICO, CILIUM, NPM, OVERLAY, kubenet, node_subnet, policy, profile, quick
from tests.support.scenarios import ABORT, PARKED, update
from tests.support.upgrades import ids
from tests.support.worlds import CLUSTER, NETWORK, differences

REMOVE, MOVE, ENABLE_CILIUM = "remove-engine", "move-to-overlay", "enable-cilium"
HAS_CILIUM = network(networkDataplane="cilium", networkPolicy="cilium")
READY = {"desiredNumberScheduled": 9, "numberReady": 9}
AGENTS = [
    add("manifest", "apps/v1", "DaemonSet", name, status=READY)
    for name in ("calico-system/calico-node", "kube-system/kube-proxy")
]


def addressed(shop):
    shop.pod("shop/web-1")["status"]["podIP"] = "10.20.0.77"
    shop.pod("kube-system/agent", owner="DaemonSet").update(
        spec={"hostNetwork": True}, status={"phase": "Running", "podIP": "10.20.0.4"}
    )


@pytest.mark.parametrize(
    ("edits", "asked", "updates", "said"),
    [
        ([kubenet], OVERLAY, [MOVE], "reimaged once"),
        ([kubenet], CILIUM, [MOVE, ENABLE_CILIUM], "reimaged twice"),
        ([kubenet, CALICO, *AGENTS], CILIUM, [REMOVE, MOVE, ENABLE_CILIUM], "not enforced for about 1 h 5 min"),
        ([node_subnet, NPM, addressed], CILIUM, [ENABLE_CILIUM, MOVE], "not enforced for about 22 min"),
        ([node_subnet, NPM], OVERLAY, [REMOVE, MOVE], "stay so after the run"),
        ([NPM], CILIUM, [ENABLE_CILIUM], "not enforced for about 22 min"),
    ],
)
def test_each_change_is_an_update_of_its_own_in_the_order_with_the_shortest_gap(harness, edits, asked, updates, said):
    app = harness(quick(*edits))

    run = app.migrate(**asked)

    assert (run.state, ids(run.plan), app.count("reimage")) == ("succeeded", updates, len(updates)), run.reason
    assert said in " ".join(run.plan.notes)
    assert (app.world.find(TABLE), app.plan(**asked).verdict) == (None, "done")


def test_the_recorded_kubenet_cluster_ends_as_its_recorded_successor(harness, recorded):
    before, after = (
        json.loads((recorded.parent / "arm-changes" / f"{name}.json").read_text())
        for name in ("mc_kubenet_before_overlay", "mc_overlay_after_kubenet")
    )
    kubelet = {"id": before["properties"]["identityProfile"]["kubeletidentity"]["resourceId"]}
    app = harness(parse_world({"version": 1, "arm": [before, kubelet]}), start=datetime(2023, 11, 6, tzinfo=UTC))

    run = app.migrate("cni-overlay", before["id"], managed_by="none")

    assert run.state == "succeeded", (run.reason, run.plan.findings)
    assert differences(after, app.world.get(before["id"])) == ["/eTag"]


def test_a_table_of_your_own_loses_only_the_pods_routes_and_the_range_can_grow(harness):
    shop = quick(kubenet, network(podCidrs=["10.244.0.0/16"]))
    shop.table["id"] = shop.node_subnet["routeTable"]["id"] = f"{NETWORK}/routeTables/own"
    shop.routes.append(out := part("out", addressPrefix="0.0.0.0/0", nextHopType="VirtualAppliance"))
    app = harness(shop)

    assert app.migrate(**OVERLAY, pod_cidr="100.64.0.0/12").state == "succeeded"
    assert (app.world.get(shop.table["id"])["properties"]["routes"], profile(app)["podCidrs"]) == (
        [out],
        ["100.64.0.0/12"],
    )


@pytest.mark.parametrize(("asked", "said"), [(OVERLAY, "shop/web-1 (10.20.0.77)"), (CILIUM, "Cilium is not ready")])
def test_an_update_that_has_left_the_nodes_as_they_were_is_no_success(harness, asked, said):
    run = harness(quick(node_subnet, addressed), faults="upgrade-leaves-nodes").migrate(**asked)

    assert (run.next_step_id, run.state) == ("verify-network", "needs_attention")
    assert (said in run.reason, "these Nodes have the old network" in run.reason) == (True, True)


def test_a_workload_that_is_not_the_engines_is_missed(harness):
    app = harness(quick(kubenet, CALICO, *AGENTS, add("manifest", "apps/v1", "DaemonSet", "shop/agent", status=READY)))
    app.approved(**CILIUM)
    app.until_step(MOVE)
    objects = app.world.objects(CLUSTER)
    objects.delete(objects.find("apps", "daemonsets", "agent", "shop"))

    assert app.finish().reason.endswith("Short of the baseline: DaemonSet shop/agent is gone")


def test_otherwise_each_update_may_have_a_window_of_its_own(harness):
    shop = quick(node_subnet, NPM)
    shop.simulation["seconds"]["convert"] = 1200
    app = harness(shop)

    assert app.migrate(**CILIUM, window="Mon,Tue 12:00-12:35 UTC").state == "succeeded"
    assert [f"{moment:%a %H:%M}" for moment in app.times("reimage")] == ["Mon 12:00", "Tue 12:00"]


def test_if_overlay_refuses_cilium_the_run_parks_with_policies_enforced(harness):
    app = harness(quick(node_subnet, NPM, policy()), faults="overlay-refuses-cilium")

    run = app.through(PARKED | ABORT, **CILIUM)

    assert run.reason.endswith("on node subnet, and Cilium enforces network policies.")


def test_an_overlay_that_is_not_extended_to_agics_gateway_is_no_success(harness):
    app = harness(quick(node_subnet, gateway()))
    app.approved(**OVERLAY)
    app.until_step(MOVE)
    failed = {"apiVersion": "acn.azure.com/v1alpha1", "kind": "OverlayExtensionConfig", "status": {"state": "Failed"}}
    failed["metadata"] = {"namespace": "kube-system", "name": "agic-overlay-extension-config"}

    def has_ended(run):
        app.world.objects(CLUSTER).put(failed)
        return run.is_final or run.is_resting

    run = app.until(has_ended)

    assert "agic-overlay-extension-config has not succeeded" in run.reason


def test_agic_then_overlay_then_vnet_integration(harness):
    shop = AgicWorld().lean()
    shop.grant(shop.user_assigned()["properties"]["principalId"], shop.vnet["id"])
    app = harness(shop, grant_settle_minutes=1)
    agic = app.migrate(**ENABLE)
    assert (agic.state, "cni-overlay" in str(agic.plan.findings)) == ("succeeded", True)
    assert found(app.plan(**OVERLAY)) == dict.fromkeys(["route-table-shared", "gateway-unfit-for-overlay"], "blocker")

    delegations = [part("gateways", serviceName="Microsoft.Network/applicationGateways")]
    deferrals = dict.fromkeys(found(app.plan(**OVERLAY)), "As the window opens.")
    prepare = update(GATEWAY_SUBNET, properties={"routeTable": None, "delegations": delegations})
    overlay = app.through(
        {"when": {"state": "awaiting_window"}} | prepare, **OVERLAY, deferrals=deferrals, window="Mon 14:00-18:00 UTC"
    )
    assert overlay.state == "succeeded", overlay.reason

    assert app.plan(**ENABLE).verdict == "done"
    assert app.migrate(settle_minutes=1).state == "succeeded", app.run.reason
