"""Tables of checks: a world in which one has to fire, or a near miss in which it must not."""

import pytest

from activities.kit.check import checks_in
from activities.kit.checks import additions
from activities.runbooks.catalog import find_runbook
from tests.support import edits
from tests.support.harness import found
from tests.support.linked_worlds import DISKS, deny_policy

# The same for every runbook, and tested with the hooks, gates and freezes themselves.
ADDITIONS = {check.id for check in checks_in(additions)}


def case(check, severity, edit=lambda shop: None, **parameters):
    return pytest.param(check, severity, edit, parameters, id=f"{check}-{severity}")


def without(*actions):
    return lambda shop: shop.simulation.update(rights=[{"scope": "/", "actions": ["*"], "notActions": actions}])


SHARED_CASES = [
    case("owner-not-declared", "blocker", lambda shop: shop.cluster["tags"].clear()),
    case("owner-not-declared", None),
    case("owner-doubtful", "blocker", lambda shop: shop.cluster["tags"].update(ManagedBy="Terraform")),
    case("owner-doubtful", "warning", lambda shop: shop.cluster["tags"].update(ManagedBy="Pulumi")),
    case("owner-doubtful", None),
    case("cluster-not-ready", "blocker", lambda shop: shop.properties.update(powerState={"code": "Stopped"})),
    case("cluster-not-ready", None),
]
EVERYTHING = {"field": "location", "equals": "westeurope"}
# For a runbook that updates the cluster. The migration's tables go into the details.
UPDATE_CASES = [
    case("reference-gone", "blocker", edits.without(DISKS)),
    case("policy-denies", "blocker", deny_policy(EVERYTHING)),
    case("policy-denies", None, deny_policy({"not": EVERYTHING})),
    *(case(check, None) for check in ("reference-gone", "key-unusable", "outbound-rule-edited")),
]


def assert_finds(harness, request, check, severity):
    plan = harness.plan(**request)
    assert found(plan).get(check) == severity
    assert plan.verdict == ("blocked" if severity == "blocker" else "ready")
    assert harness.writes == []


def assert_covered(runbook, cases):
    for check in (check for check in find_runbook(runbook).checks if check.id not in ADDITIONS):
        assert {bool(given.values[1]) for given in cases if given.values[0] == check.id} == {True, False}, check.id
