"""What the contract test takes this runbook through."""

from aks_cutover.simulator.authorization import LOCKS
from tests.contract.paths import Contract, simulated, succeeds, turns_back
from tests.support.public_ip_world import EVERY, IP, KEEP, MOVE, SEVERAL, Operator, PublicIpWorld, address_id
from tests.support.sweeps import changes_in_azure


def moving():
    shop = PublicIpWorld()
    shop.simulation["seconds"] = {"move": 12}
    return shop, MOVE


def assert_kept(harness):
    assert harness.world.all(LOCKS, address_id(KEEP))
    assert Operator(harness).served_on() == [IP]


def assert_as_it_was(harness):
    assert changes_in_azure(harness) == []
    assert Operator(harness).service() == PublicIpWorld().web


def from_two_groups():
    shop, _ = moving()
    return shop.several(), EVERY


def assert_all_kept(harness):
    operator = Operator(harness)
    for name, ip in SEVERAL.items():
        assert operator.served_on(name) == [ip]
        assert operator.address(ip)["id"].startswith(KEEP)
        assert harness.world.all(LOCKS, operator.address(ip)["id"])


def assert_all_as_they_were(harness):
    assert changes_in_azure(harness) == []
    assert [Operator(harness).service(name) for name in reversed(SEVERAL)] == PublicIpWorld().several().objects[-3:]


def use_role(begin):
    succeeds(begin(PublicIpWorld()), **MOVE | {"target_resource_group": "not-there-yet"})
    turns_back(begin(PublicIpWorld()), "lock", **MOVE)


MOVING = simulated(
    "moving", moving, succeeded=assert_kept, undone=assert_as_it_was, deepest=lambda run: run.progress("lock").touched
)
CONTRACT = Contract([MOVING], use_role)
# It has three times the writes, so test_several.py sweeps it, and only with --thorough.
FROM_TWO_GROUPS = simulated(
    "all", from_two_groups, succeeded=assert_all_kept, undone=assert_all_as_they_were, deepest=MOVING.deepest
)
