"""What the contract test takes this runbook through."""

from tests.contract.paths import Contract, SweptPath
from tests.support.linked_worlds import attached, behind_a_gateway, with_links
from tests.support.pools import Pooled
from tests.support.upgrades import (
    BLUE_GREEN,
    ROLLING,
    FourPools,
    at_version,
    channel,
    on_the_nodes,
    with_a_mesh,
    written_by,
)

AT_ONCE = {"kubernetes_version": "1.35.1", "batch_soak_minutes": 0, "pool_soak_minutes": 0}


def use_role(begin):
    shop = behind_a_gateway(with_links(Pooled(replicas=2)))
    shop.user_assigned()
    shop.node_subnet |= attached(shop)
    del shop.network["networkPluginMode"]
    shop.properties["autoUpgradeProfile"] = {"nodeOSUpgradeChannel": "NodeImage"}
    written_by("flux", "v1")(with_a_mesh(at_version("1.31.4")(shop)))
    # The real control plane is given no webhooks.
    assert begin(shop).built_in().plan(**BLUE_GREEN | {"kubernetes_version": "1.32"}).verdict == "ready"
    request = BLUE_GREEN | AT_ONCE | {"kubernetes_version": "1.32.0", "pools": {"system": {"strategy": "rolling"}}}
    harness = begin(shop, real=True)
    assert harness.migrate(**request, waivers={"local-data": "It is a cache."}).state == "succeeded", harness.run.reason


def rolling(*edits):
    def begin(fixture):
        shop = FourPools(["apps"])
        for edit in edits:
            edit(shop)
        return fixture("harness")(shop).built_in(), ROLLING | AT_ONCE

    return begin


def all_new(harness):
    assert harness.run.state == "succeeded", harness.run.reason
    assert set(on_the_nodes(harness).values()) == {"1.35.1"}


def only_kept_pools_are_new(harness):
    kept = {name for name in ("system", "apps") if harness.run.progress(f"keep-pool-{name}").touched}
    assert on_the_nodes(harness) == {name: "1.35.1" if name in kept else "1.34.3" for name in ("apps", "system")}


CONTRACT = Contract(
    [
        SweptPath(
            "rolling",
            rolling(),
            all_new,
            only_kept_pools_are_new,
            lambda run: run.progress("upgrade-pool-apps").touched,
        ),
        SweptPath("all at once", rolling(channel("patch")), all_new, all_at_once=True),
        # Each of these steps is struck alone on the path of blue-green.
        SweptPath(
            "side by side",
            lambda fixture: (fixture("real")(FourPools(["apps"])), BLUE_GREEN | AT_ONCE),
            all_new,
            all_at_once=True,
            is_real=True,
        ),
    ],
    use_role,
)
