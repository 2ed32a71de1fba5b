"""The way to the version: hops, skew, support plans and channels. Each plan is also carried out."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shared.models.failure import BadInput
from tests.support.harness import Harness, found
from tests.support.upgrades import (
    BLUE_GREEN,
    ROLLING,
    FourPools,
    at_version,
    channel,
    ids,
    long_term,
    on_the_nodes,
    supported,
)
from tests.support.worlds import SUBSCRIPTION

AT_ONCE = ROLLING | {"batch_soak_minutes": 0, "pool_soak_minutes": 0}
BOTH = ["system", "apps"]


def small(*edits):
    shop = FourPools(["apps"])
    for edit in edits:
        edit(shop)
    return shop


def course(plan):
    """The control plane's versions, `all` where the pools go with it, and the pools' names."""
    words = {"upgrade_control_plane": "{version}", "upgrade_everything": "all {version}", "create_green": "{green}"}
    words |= dict.fromkeys(["upgrade_pool", "upgrade_pool_reversibly"], "{pool}")
    return [words[step.kind].format(**step.change) for step in plan.steps if step.kind in words]


COURSES = {
    "a patch": ([], "1.34.7", ["1.34.7", *BOTH]),
    "only a pool is behind": ([at_version("1.34.3", apps="1.33.1")], "1.34", ["apps"]),
    "the control plane is further": ([at_version("1.35.1", apps="1.32.1")], "1.34", ["apps"]),
    "three minors": ([at_version("1.33.1")], "1.36.2", ["1.34.29", "1.35.29", "1.36.2", *BOTH]),
    "four minors": ([at_version("1.32.1")], "1.36.2", ["1.33.29", "1.34.29", "1.35.29", *BOTH, "1.36.2", *BOTH]),
    "a pool at the limit": ([at_version("1.34.3", apps="1.31.2")], "1.35.0", ["apps", "1.35.0", *BOTH]),
    "two minors before 1.28": ([at_version("1.24.1")], "1.27.0", ["1.25.29", "1.26.29", *BOTH, "1.27.0", *BOTH]),
    "long-term support": (
        [at_version("1.29.1"), long_term, supported("1.32", "1.29")],
        "1.33.0",
        ["1.32.29", *BOTH, "1.33.0", *BOTH],
    ),
    "a pool without it": (
        [at_version("1.30.1", apps="1.28.1"), long_term, supported("1.32", "1.29")],
        "1.31.0",
        ["apps", "1.31.0", *BOTH],
    ),
    "out of support": ([at_version("1.29.1"), supported("1.33", "1.29")], "1.34.0", ["all 1.33.29", "1.34.0", *BOTH]),
    "just out of it": ([at_version("1.32.1"), supported("1.33")], "1.33.0", ["all 1.33.0"]),
    "a channel": ([channel("patch")], "1.36.0", ["all 1.35.29", "all 1.36.0"]),
    "a channel of images": ([channel("node-image")], "1.35.0", ["1.35.0", *BOTH]),
}


@pytest.mark.parametrize("name", COURSES)
def test_aks_takes_each_step_of_the_course(built_in, name):
    edits, version, expected = COURSES[name]
    harness = built_in(small(*edits))

    run = harness.migrate(**AT_ONCE | {"kubernetes_version": version})

    assert (course(run.plan), run.state) == (expected, "succeeded"), run.reason
    assert on_the_nodes(harness)["apps"].startswith(version)
    assert [call for call in harness.writes if call.status >= 300] == []
    assert harness.plan(**AT_ONCE | {"kubernetes_version": version}).verdict == "done"


@settings(max_examples=8)
@given(st.integers(26, 34), st.integers(0, 2), st.integers(0, 5), st.integers(-2, 4), st.booleans(), st.booleans())
def test_aks_refuses_no_step_of_a_plan_that_is_ready(present, behind, ahead, lapsed, is_long_term, has_channel):
    edits = [at_version(f"1.{present}.1", apps=f"1.{present - behind}.0"), supported(f"1.{present + lapsed}", "1.25")]
    edits += [long_term] * is_long_term + [channel("stable")] * has_channel
    with Harness(small(*edits)) as harness:
        run = harness.built_in().migrate(**AT_ONCE | {"kubernetes_version": f"1.{present + ahead}.2"})

        is_within_reach = is_long_term or ahead >= lapsed
        assert run.state == ("succeeded" if is_within_reach else "blocked"), run.reason


@pytest.mark.parametrize(
    ("present", "plan", "target", "expected"),
    [
        ("1.31.2", "KubernetesOfficial", "1.33", ["1.32.7", "1.33.3", *BOTH]),
        ("1.29.15", "AKSLongTermSupport", "1.32", ["1.32.7", *BOTH]),
        ("1.29.15", "AKSLongTermSupport", "1.30", ["1.30.100", *BOTH]),
        ("1.28.9", "KubernetesOfficial", "1.32", ["all 1.31.11", "1.32.7", *BOTH]),
        ("1.28.9", "KubernetesOfficial", "1.30", []),
    ],
)
def test_the_recorded_list_of_versions(built_in, recorded, present, plan, target, expected):
    shop = small(at_version(present))
    shop.properties["supportPlan"] = plan
    listed = json.loads((recorded.parent / "arm-changes/kubernetes_versions.json").read_text())
    shop.arm.append(
        listed | {"id": f"{SUBSCRIPTION}/providers/Microsoft.ContainerService/locations/westeurope/kubernetesVersions"}
    )

    assert course(built_in(shop).plan(**ROLLING | {"kubernetes_version": target})) == expected


def test_a_pool_that_moves_twice_gets_its_name_and_its_os_when_it_can(built_in):
    shop = small(at_version("1.31.3", apps="1.28.2"))
    pools = {"apps": {"green_name": "final", "os_sku": "Ubuntu2404", "vm_size": "Standard_D8ds_v6"}}

    plan = built_in(shop).plan(**BLUE_GREEN | {"kubernetes_version": "1.32.1"}, pools=json.dumps(pools))

    assert (plan.verdict, course(plan)) == ("ready", ["apps2", "1.32.1", "system2", "final"])
    first, last = plan.step("create-green-apps").change, plan.step("create-green-apps2").change
    assert [(it.get("vm_size"), it.get("os_sku")) for it in (first, last)] == [
        ("Standard_D8ds_v6", None),
        (None, "Ubuntu2404"),
    ]


def test_a_pool_leaves_an_os_before_the_version_that_refuses_it(built_in):
    shop = small(at_version("1.36.1"))
    shop.blue["osSKU"] = "AzureLinux3"
    harness = built_in(shop)
    request = AT_ONCE | {"kubernetes_version": "1.37.0"}
    assert found(harness.plan(**request))["node-image-unavailable"] == "blocker"

    run = harness.migrate(**request, pools={"apps": {"os_sku": "AzureLinux"}})

    assert (run.state, course(run.plan)) == ("succeeded", ["apps", "1.37.0", *BOTH]), run.reason
    assert ids(run.plan, "permanent")[0] == "upgrade-pool-apps-1.36"


def test_what_is_set_for_all_pools_holds_for_one_that_does_not_set_it(built_in):
    harness = built_in()
    request = BLUE_GREEN | {
        "batch_soak_minutes": 7,
        "pools": {"jobs": {"max_restarts": 9}, "edge": {"strategy": "rolling"}},
    }

    plan = harness.plan(**request)

    assert (plan.step("soak-1-jobs").change["minutes"], plan.step("soak-1-jobs").change["max_restarts"]) == (7, 9)
    assert course(plan)[2:] == ["system2", "apps2", "jobs2", "edge"]
    assert harness.plan("cluster-upgrade", **plan.parameters).hash == plan.hash


def test_a_newer_patch_changes_nothing_in_an_approved_plan(built_in):
    harness = built_in(small())
    harness.open(**AT_ONCE)
    [listed] = [{"id": call.path} for call in harness.cloud.calls if call.path.endswith("/kubernetesVersions")]
    listed["values"] = json.loads(json.dumps(harness.world.releases(harness.cluster)).replace("1.35.28", "1.35.30"))
    harness.world.put(listed)

    assert (course(harness.plan(**AT_ONCE))[0], harness.finish().state) == ("1.35.30", "succeeded")
    assert harness.run.progress("upgrade-control-plane-1.35").note.endswith("1.35.29")


def test_where_pools_skip_no_minor_they_go_through_each(built_in):
    harness = built_in(small(), faults="pools-skip-no-minor")

    assert (harness.migrate(**AT_ONCE).state, len(harness.sent("/apps"))) == ("succeeded", 2)


@pytest.mark.parametrize(
    ("parameters", "said"),
    [
        ({"kubernetes_version": None}, "kubernetes_version is required"),
        ({"pools": "{"}, "not a JSON object"),
        ({"pools": {"apps": {"size": "x"}}}, "size"),
        ({"pools": {"Apps": {}}}, "pools"),
        ({"os_sku": "Debian"}, "none of"),
        ({"vm_size": "Standard_D4ds_v6"}, "vm_size needs the strategy blue-green"),
        ({"pools": {"apps": {"green_name": "new"}}}, "green_name of pool apps needs"),
    ],
)
def test_a_wrong_parameter_is_named(built_in, parameters, said):
    with pytest.raises(BadInput, match=said):
        built_in().plan(**ROLLING | parameters)
