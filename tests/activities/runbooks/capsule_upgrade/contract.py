"""What the contract test takes this runbook through."""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from aks_cutover.simulator.control_plane.capsule.controller import StandInCapsule
from tests.contract.paths import Contract, SweptPath, succeeds
from tests.support.charts import ChartFolder
from tests.support.pools import Pooled
from tests.support.tenancies import Tenancy, assert_upgraded, tenant


def one_hop(fixture):
    harness = fixture("installed")(tenants=1)
    harness.tenancy = fixture("tenancy")
    harness.tenancy.join("t000-web", "t000", "v1beta1")
    return harness, harness.upgrade


def assert_hopped(harness):
    assert_upgraded(harness, harness.tenancy, tenants=1)
    assert harness.tenancy.members() == {"t000": ["t000-web"]}
    if not any(call.lost for call in harness.writes):
        assert len(harness.tenancy.history()) == 2


def use_role(begin):
    with TemporaryDirectory() as folder:
        charts = ChartFolder(Path(folder, "charts"))
        harness = begin(Pooled(replicas=0), real=True, chart_sources=folder)
        [real] = harness.real_clusters.running.values()
        with closing(StandInCapsule(real.plane)) as real.capsule:
            tenancy = Tenancy(real.plane, real.capsule).install(charts.path("0.0.5"), [tenant("oil", api="v1alpha1")])
            tenancy.join("oil-web", "oil", "v1alpha1")
            succeeds(harness, runbook="capsule-upgrade", to_version="0.2.1", chart=str(charts.folder))


CONTRACT = Contract([SweptPath("one hop", one_hop, assert_hopped, all_at_once=True, is_real=True)], use_role)
