"""What the contract test takes this runbook through."""

from functools import partial

from tests.contract.paths import Contract, SweptPath
from tests.support.linked_worlds import attached, behind_a_gateway, with_links
from tests.support.pools import UPGRADE, Pooled, assert_rolled_back, assert_upgraded

REQUEST = UPGRADE | {"kubernetes_version": "1.35.0", "batch_soak_minutes": 0, "pool_soak_minutes": 0}


def use_role(begin):
    request = UPGRADE | {"batch_size": 2, "batch_soak_minutes": 0, "pool_soak_minutes": 0}
    shop = behind_a_gateway(with_links(Pooled(replicas=2)))
    shop.user_assigned()
    shop.node_subnet |= attached(shop)
    # Without the overlay, pods take addresses, and the plan counts those that are left in the subnet.
    del shop.network["networkPluginMode"]
    # The real control plane is given no webhooks.
    assert begin(shop).built_in().plan(**request).verdict == "ready"
    harness = begin(shop, real=True)
    harness.migrate(**request, kubernetes_version="1.35.0")
    assert_upgraded(harness, replicas=2)

    harness = begin(Pooled(replicas=2), real=True)
    harness.approved(**request)
    harness.until(lambda run: run.gate or run.attention)
    harness.command("abort")
    harness.finish()
    assert_rolled_back(harness, replicas=2)


UPGRADING = SweptPath(
    "upgrading",
    lambda fixture: (fixture("real")(Pooled(replicas=2)), REQUEST),
    succeeded=partial(assert_upgraded, replicas=2),
    undone=partial(assert_rolled_back, replicas=2),
    deepest=lambda run: run.gate,
    is_real=True,
)
CONTRACT = Contract([UPGRADING], use_role)
