"""managed_by=appbox, with the management cluster on a real kube-apiserver and a stand-in controller."""

import pytest

from aks_cutover.simulator.appbox_controller import (
    CROSSPLANE_GROUPS,
    GROUP,
    OPT_IN,
    REQUESTED,
    AppBoxController,
)
from aks_cutover.simulator.control_plane.admin import path_of
from aks_cutover.simulator.objects import plural_of
from tests.support.harness import found
from tests.support.programs import eventually
from tests.support.worlds import CLUSTER, MANAGEMENT, OLD_PRINCIPAL, crossplane, manifest

TRIGGER = f"{GROUP}/trigger-time"
KINDS = {"APPBox": (GROUP, "v1"), "VPC": (GROUP, "v1")} | {
    kind: (group, "v1beta1") for kind, group in CROSSPLANE_GROUPS.items()
}


class RealObjects:
    def __init__(self, admin):
        self.admin = admin

    def all(self, group, plural):
        return self.admin.items(f"/apis/{group}/{'v1' if group == GROUP else 'v1beta1'}/{plural}")

    def put(self, found):
        if found["metadata"].get("resourceVersion"):
            self.admin.request("PUT", path_of(found), found)
        else:
            self.admin.create(found)

    def one(self, kind):
        return self.all(KINDS[kind][0], plural_of(kind))[0]

    def names(self, kind):
        return {found["metadata"]["name"] for found in self.all(KINDS[kind][0], plural_of(kind))}

    def annotations(self, kind):
        return self.one(kind)["metadata"].get("annotations", {})


@pytest.fixture(scope="module")
def definitions(plane):
    for kind, (group, version) in KINDS.items():
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        spec = {
            "group": group,
            "scope": "Namespaced" if group == GROUP else "Cluster",
            "names": {"kind": kind, "plural": plural_of(kind)},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        }
        plane.admin.create(
            manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural_of(kind)}.{group}", spec=spec)
        )
    paths = [
        path
        for kind, (group, version) in KINDS.items()
        for path in (f"/apis/{group}", f"/apis/{group}/{version}/{plural_of(kind)}")
    ]
    eventually(lambda: all(plane.admin.request("GET", path, ignore=(404, 429)) for path in paths), "the CRDs")


@pytest.fixture
def managed(harness, shop, plane, definitions):
    """Starts the night. Its `objects` are the real management cluster's, and `controller` acts on them."""
    objects = RealObjects(plane.admin)
    seeds = shop.lean().under_appbox()

    def begin(**options):
        for kind, (group, _) in KINDS.items():
            for old in objects.all(group, plural_of(kind)):
                plane.admin.request("DELETE", path_of(old))
        for seed in shop.document["kubernetes"].pop(MANAGEMENT):
            objects.put(seed)
        started = harness(**options)
        started.objects = objects
        started.controller = AppBoxController(started.world, started.cloud.faults, objects)
        started.cloud.controllers = [started.controller]
        started.cloud.real_api_servers[MANAGEMENT.lower()] = plane.kubeconfig()
        return started

    begin.seeds = seeds
    return begin


def test_the_runbook_to_the_letter(managed):
    harness = managed()

    run = harness.migrate()

    assert (run.state, harness.count("conversion"), harness.count("stop")) == ("succeeded", 1, 1)
    assert [step.id for step in run.plan.steps] == [
        *["approval", "nudge-vpc", "window", "recheck", "baseline", "opt-in", "await-controller"],
        *["stop", "settle", "start", "verify", "verify-appbox"],
    ]
    assert [call.path.rsplit("/", 1)[1] for call in harness.writes] == ["stop", "start"], "the app never PUTs"
    assert list(harness.objects.annotations("VPC")) == [TRIGGER]
    assert harness.objects.annotations("APPBox") == {OPT_IN: "true"}
    assert harness.objects.one("APPBox")["status"]["phase"] == "Ready"


def test_a_vpc_that_lists_its_subnet_is_not_nudged(managed):
    harness = managed()
    vpc = harness.objects.one("VPC")
    vpc["metadata"]["labels"] = {"touched": "yesterday"}
    harness.objects.put(vpc)
    harness.controller.reconcile()

    assert harness.migrate().state == "succeeded"
    assert harness.objects.annotations("VPC") == {}


def test_abort_before_the_marker_takes_the_opt_in_back_and_watches(managed):
    harness = managed()
    harness.approved()
    harness.until_step("opt-in")
    assert harness.command("pause").status == 409

    harness.command("abort")

    assert harness.wait(minutes=9).state == "rolling_back"
    assert harness.objects.annotations("APPBox") == {}
    assert (harness.finish().state, harness.count("conversion")) == ("rolled_back", 0)
    assert harness.objects.annotations("VPC") == harness.objects.annotations("KubernetesCluster") == {}


@pytest.mark.parametrize("seconds_after_the_abort", [0, 300])
def test_when_the_controller_wins_the_race_the_run_goes_on_to_the_restart(managed, seconds_after_the_abort):
    harness = managed()
    harness.approved()
    harness.until_step("opt-in")
    assert harness.command("abort").status == 202
    if seconds_after_the_abort:
        harness.wait(seconds=seconds_after_the_abort)
    marked = harness.objects.one("KubernetesCluster")
    marked["metadata"]["annotations"] = {REQUESTED: "true"}
    harness.objects.put(marked)

    run = harness.finish()

    assert (run.state, harness.count("stop")) == ("succeeded", 1)
    assert "too late" in run.alerts[0].message
    assert harness.objects.annotations("APPBox") == {OPT_IN: "true"}


def test_abort_is_refused_once_the_marker_has_been_seen(managed):
    harness = managed()
    harness.approved()
    harness.until(lambda run: run.debt())

    assert harness.objects.annotations("KubernetesCluster") == {REQUESTED: "true"}
    assert harness.command("abort").status == 409


def no_rbac(harness):
    harness.controller.denied.add("UserAssignedIdentity")


def no_vnet_name(harness):
    vpc = harness.objects.one("VPC")
    del vpc["status"]["vpc"]
    harness.objects.put(vpc)


def not_ready(kind, name, said):
    def stall(harness):
        stuck = crossplane(CROSSPLANE_GROUPS[kind].split(".")[0], kind, name, "/none")
        stuck["status"]["conditions"] = [{"type": "Ready", "status": "False", "message": said}]
        harness.objects.put(stuck)
        if not name.endswith("-des-ra"):
            harness.cloud.controllers = []

    return stall


def undelegated(harness):
    harness.world.subnets(harness.before["arm"][1]["id"])[-1]["properties"]["delegations"] = []


@pytest.mark.parametrize(
    ("stall", "cause"),
    [
        (no_rbac, "RBAC include managedidentity.azure.upbound.io"),
        (no_vnet_name, "status.vpc.name is empty"),
        (not_ready("UserAssignedIdentity", "shop-prod-cp-mi", "quota"), "shop-prod-cp-mi is not Ready (quota)"),
        pytest.param(
            not_ready("RoleAssignment", "shop-prod-cp-mi-des-ra", "403"),
            "shop-prod-cp-mi-des-ra is not Ready (403)",
            marks=pytest.mark.thorough,
        ),
        (undelegated, "The subnet is not delegated to AKS"),
    ],
)
def test_a_stall_names_its_cause_and_nothing_is_stopped(managed, stall, cause):
    harness = managed()
    harness.world.simulation.seconds.reconcile = 300
    harness.approved()
    harness.until_step("opt-in")
    stall(harness)

    assert cause in harness.finish().attention.message
    assert harness.count("stop") == 0


def test_a_subnet_that_the_controller_cannot_make_stops_the_run_before_the_opt_in(managed):
    harness = managed()
    harness.cloud.controllers = []

    assert "the /28 cannot be created" in harness.migrate().attention.message
    assert harness.objects.annotations("APPBox") == {}


@pytest.mark.parametrize(
    ("kind", "status", "said"),
    [
        ("APPBox", {"phase": "Failed", "kubernetesClusterName": "kc"}, "not Ready"),
        ("APPBox", {"phase": "Ready", "kubernetesClusterName": "other"}, "No APPBox names kc"),
        ("VPC", {}, "No VPC beside APPBox shop/box"),
        ("KubernetesCluster", {"atProvider": {"id": f"{CLUSTER}-2"}}, "No Crossplane KubernetesCluster"),
    ],
)
def test_the_appbox_and_its_vpc_are_confirmed_first(managed, kind, status, said):
    managed.seeds[kind]["status"] = status

    plan = managed().plan()

    assert found(plan) == {"appbox-not-ready": "blocker"}
    assert said in plan.findings[0].message


def test_groups_and_keys_are_settings(managed):
    harness = managed(appbox_opt_in_annotation="example.com/go")
    harness.approved()
    harness.until_step("await-controller")
    assert harness.objects.annotations("APPBox") == {"example.com/go": "true"}

    harness.services.settings = harness.services.settings.model_copy(update={"appbox_group": "boxes.example.com"})
    assert "boxes.example.com" in harness.plan().findings[0].message


def test_the_clean_up_deletes_the_two_legacy_objects_and_not_the_azure_assignments(managed):
    harness = managed()
    harness.migrate()
    harness.wait(hours=25)
    writes = len(harness.writes)

    assert harness.migrate("vnet-integration-cleanup").state == "succeeded"

    assert harness.objects.names("RoleAssignment") == {"shop-prod-cp-mi-vnet-ra", "shop-prod-cp-mi-des-ra"}
    assert len(harness.writes) == writes
    harness.controller.reconcile()
    assert harness.grants(OLD_PRINCIPAL) == set(), "Crossplane removes them"


@pytest.mark.parametrize(
    ("exists", "opted_in", "marked", "requested", "converted"),
    [
        (False, False, False, True, False),
        (True, False, False, False, False),
        (True, True, False, True, True),
        (True, False, True, True, True),
    ],
    ids=["new cluster", "existing", "existing and opted in", "marker without opt-in"],
)
def test_the_stand_in_follows_the_table_for_new_and_existing_clusters(
    managed, exists, opted_in, marked, requested, converted
):
    seeds = managed.seeds
    seeds["KubernetesCluster"]["status"]["atProvider"] = {"id": CLUSTER} if exists else {}
    seeds["KubernetesCluster"]["metadata"]["annotations"] = {REQUESTED: "true"} if marked else {}
    seeds["APPBox"]["metadata"]["annotations"] = {OPT_IN: "true"} if opted_in else {}
    harness = managed()
    harness.objects.put(harness.objects.one("VPC") | {"spec": {"changed": True}})

    for _ in range(6):
        harness.controller.reconcile()

    assert (REQUESTED in harness.objects.annotations("KubernetesCluster")) == requested
    assert (harness.count("conversion"), harness.count("stop")) == (converted, 0)
    assert harness.cluster["identity"]["type"] == ("UserAssigned" if converted else "SystemAssigned")
