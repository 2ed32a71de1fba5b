"""What AKS refuses of an upgrade."""

import pytest

from tests.aks_cutover.simulator.driving import OK, Azure
from tests.support.edits import pool, properties
from tests.support.upgrades import at_version, long_term, requests_to, supported

SKEW, INVALID, NOT_ALLOWED = (
    "refused NodePoolMcVersionIncompatible",
    "refused InvalidParameter",
    "refused OperationNotAllowed",
)
FORCED = properties(upgradeSettings={"overrideSettings": {"forceUpgrade": True, "until": "2027-02-01T00:00:00Z"}})
AT_31, LAPSED = at_version("1.31.1"), supported("1.33", "1.30")


@pytest.mark.parametrize(
    ("edits", "version", "outcome"),
    [
        ([], "1.36", INVALID),
        ([at_version("1.34.3", apps="1.31.1")], "1.35", SKEW),
        ([at_version("1.34.3", apps="1.32.1")], "1.35", OK),
        ([AT_31, LAPSED], "1.33", NOT_ALLOWED),
        ([AT_31, LAPSED, long_term], "1.34", OK),
        ([at_version("1.31.1", apps="1.29.1"), LAPSED, long_term], "1.32", NOT_ALLOWED),
        ([AT_31, requests_to()], "1.32", "refused ValidationError"),
        ([AT_31, requests_to(verb="WATCH")], "1.32", OK),
        ([AT_31, requests_to(), FORCED], "1.32", OK),
    ],
)
def test_the_control_plane_alone(edits, version, outcome):
    assert Azure(*edits).update(kubernetesVersion=version) == outcome


def test_a_pool():
    azure = Azure(at_version("1.37.1", apps="1.35.1", system="1.35.1"), pool(osSKU="AzureLinux3"))

    asked = ["1.38.0", "1.37.1", "1.34.1", "1.36.1", "1.35.2"]
    outcomes = [azure.pool(orchestratorVersion=version) for version in asked]

    assert outcomes == [SKEW, "refused InvalidOSSKU", INVALID, OK, INVALID]
    assert azure.pool(vmSize="Standard_D4ds_v5") == "refused PropertyChangeNotAllowed"
