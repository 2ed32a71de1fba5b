"""Upgrades the Capsule operator hop by hop, and proves that every Tenant still means what it did."""

from collections.abc import Iterator
from typing import Any

from activities.kit.check import checks_in
from activities.kit.checks.locks import resource_lock
from activities.kit.checks.sets import ALWAYS
from activities.kit.phases import Phases
from activities.kit.runbook import Runbook
from activities.kit.step import Step
from activities.runbooks.capsule_upgrade.checks import charts, namespaces, objects, outage, release
from activities.runbooks.capsule_upgrade.crds import Service
from activities.runbooks.capsule_upgrade.hops import is_from
from activities.runbooks.capsule_upgrade.parameters import CapsuleParameters
from activities.runbooks.capsule_upgrade.plan_details import details_of
from activities.runbooks.capsule_upgrade.saved_objects import saved_objects
from activities.runbooks.capsule_upgrade.snapshot import CapsuleSnapshot, upgrading
from activities.runbooks.capsule_upgrade.steps.configuration import CarryConfiguration, RemoveConfiguration
from activities.runbooks.capsule_upgrade.steps.controller import AwaitCapsule, ScaleDown
from activities.runbooks.capsule_upgrade.steps.definitions import ApplyCrds
from activities.runbooks.capsule_upgrade.steps.namespaces import FoldNamespaces, LinkNamespaces
from activities.runbooks.capsule_upgrade.steps.preparation import BackUp, DryRun, FetchChart
from activities.runbooks.capsule_upgrade.steps.release import Uninstall, UpgradeChart
from activities.runbooks.capsule_upgrade.steps.storage import RewriteObjects
from activities.runbooks.capsule_upgrade.steps.tenants import HoldCordons, RestoreMeaning, VerifyTenants


def _hops(snapshot: CapsuleSnapshot) -> Iterator[Step]:
    given = snapshot.parameters
    # Every chart is in the store before the first outage, so no hop depends on a download.
    for stop in snapshot.stops if snapshot.has_charts else []:
        digest = snapshot.charts[stop].value.digest
        yield FetchChart(**_hop(snapshot, stop), source=given.chart or "", chart=given.chart_for(stop), digest=digest)
    for stop, hop in snapshot.hops.items():
        at = _hop(snapshot, stop)
        carries_namespaces = _carries_namespaces(snapshot, stop)
        yield from (BackUp(**at), DryRun(**at))
        if hop.changes_meaning:
            yield HoldCordons(**at)
        if carries_namespaces:
            # References that are only out of date are mended first: the hop may drop the version that they name.
            yield LinkNamespaces(**at) if hop.moves_tenants else FoldNamespaces(**at)
        yield ScaleDown(**at)
        if hop.reinstalls:
            yield Uninstall(**at)
        # The new controller reads its configuration before it can convert anything, so none may be left to convert.
        if hop.moves_configuration:
            yield RemoveConfiguration(**at)
        if not hop.chart_applies_crds:
            yield ApplyCrds(**at, **_crds_of(snapshot, stop))
        if hop.moves_configuration:
            yield CarryConfiguration(**at)
        yield UpgradeChart(**at, chart=given.chart_for(stop), carries=tuple(snapshot.values[stop].changes))
        yield AwaitCapsule(**at)
        if hop.changes_meaning:
            yield RestoreMeaning(**at)
        if carries_namespaces and hop.moves_tenants:
            yield FoldNamespaces(**at)
        yield from (RewriteObjects(**at), VerifyTenants(**at))


def _hop(snapshot: CapsuleSnapshot, stop: str) -> dict[str, Any]:
    hop = snapshot.hops[stop]
    return {"site": snapshot.installed.site, "version": stop, "is_patch": hop.start == hop.end}


def _crds_of(snapshot: CapsuleSnapshot, stop: str) -> dict[str, Any]:
    if not snapshot.has_charts:
        return {"digests": {}, "service": Service(namespace=snapshot.installed.site.namespace, name="")}
    return {"digests": snapshot.charts[stop].value.crd_digests, "service": snapshot.trials[stop].value.service}


def _carries_namespaces(snapshot: CapsuleSnapshot, stop: str) -> bool:
    """An approved plan neither gains nor loses these steps. Without them, a run stops before it would lose one."""
    if snapshot.inputs.approved:
        return any(step.version == stop for step in snapshot.approved(FoldNamespaces))
    if snapshot.hops[stop].moves_tenants:
        return any(found.tenants for found in snapshot.namespaces)
    # What an earlier upgrade has left behind. From 0.12 any version counts, and Capsule guards the references.
    if stop != snapshot.stops[0] or is_from(snapshot.version, "0.12.0"):
        return False
    api = snapshot.hops[stop].end.tenant_api
    return any(found.folded(api) != found.references for found in snapshot.namespaces)


def phases(snapshot: CapsuleSnapshot) -> Phases | None:
    """Each hop ends in its own verification. A survey fetches no chart, and has the steps for their durations."""
    is_known = upgrading(snapshot) and (snapshot.has_charts or snapshot.inputs.survey)
    return Phases(change=list(_hops(snapshot))) if is_known else None


RUNBOOK = Runbook(
    name="capsule-upgrade",
    version=1,
    summary="Upgrade the Capsule operator through each version of its API, with no Tenant lost or changed in meaning.",
    parameters=CapsuleParameters,
    snapshot=CapsuleSnapshot,
    # No step writes to Azure, so no lock there is in the way.
    checks=[
        *(check for check in ALWAYS if check is not resource_lock),
        *checks_in(release, objects, namespaces, outage, charts),
    ],
    phases=phases,
    details=details_of,
    saved_objects=saved_objects,
)
