"""Everything that the checks and the plan look at. Each part is read when it is first asked for."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from urllib.parse import quote

from activities.kit.reading import Reading, attempt, read_once
from activities.kit.snapshot import ClusterSnapshot
from activities.runbooks.capsule_upgrade import crds, dry_run, proofs
from activities.runbooks.capsule_upgrade.charts.archive import Chart, read_chart
from activities.runbooks.capsule_upgrade.charts.documents import unusable
from activities.runbooks.capsule_upgrade.charts.download import download
from activities.runbooks.capsule_upgrade.helm.program import Helm
from activities.runbooks.capsule_upgrade.helm.releases import Release, Revision
from activities.runbooks.capsule_upgrade.hops import NEWEST, Hop, hop_to, is_from, route, series_of
from activities.runbooks.capsule_upgrade.namespaces import Namespace, read_namespaces
from activities.runbooks.capsule_upgrade.parameters import CapsuleParameters
from activities.runbooks.capsule_upgrade.release import Controller, Site, find_sites
from activities.runbooks.capsule_upgrade.steps.release import UpgradeChart
from activities.runbooks.capsule_upgrade.values import Carried, carry
from shared.chart_sources import VERSION
from shared.kube.admission import ServiceReference, Webhook
from shared.kube.client import Json, Kube


@dataclass(frozen=True)
class Installation:
    site: Site
    release: Release
    # The deployed revision or, if none is, the latest.
    revision: Revision
    released: list[Json]
    controller: Controller | None
    webhooks: dict[str, Webhook]
    namespace_labels: dict[str, str]
    # These need the controller if any is stored in an older version.
    tenants: Reading[list[Json]]
    configurations: Reading[list[Json]]


@dataclass(frozen=True)
class Found:
    crds: dict[str, Json]
    sites: list[Site]
    installation: Installation | None


@dataclass(frozen=True)
class Trial:
    service: crds.Service
    objects: list[Json]


class CapsuleSnapshot(ClusterSnapshot[CapsuleParameters]):
    @read_once
    def found(self) -> Found:
        return self.kubernetes.ask(lambda kube: _find(kube, self.parameters))

    @property
    def installed(self) -> Installation:
        assert self.found.installation is not None
        return self.found.installation

    @property
    def version(self) -> str:
        return self.installed.revision.app_version

    @property
    def target(self) -> str:
        return self.parameters.to_version or NEWEST

    @property
    def is_beyond(self) -> bool:
        """A release candidate comes just before its release."""
        release = self.version.partition("-")[0]
        return release != self.target and is_from(release, self.target)

    @property
    def is_there(self) -> bool:
        """A survey is content with a later version too."""
        return self.version == self.target or (self.inputs.survey and self.is_beyond)

    @property
    def stops(self) -> list[str]:
        return route(self.version, self.target) if self.found.installation else []

    @property
    def hops(self) -> dict[str, Hop]:
        """By the version that each lands on."""
        return {stop: hop_to(stop, is_patch=series_of(stop) == series_of(self.version)) for stop in self.stops}

    @cached_property
    def values(self) -> dict[str, Carried]:
        """What each hop's chart is given."""
        carried, values = {}, self.installed.revision.values
        approved = {step.version: step for step in self.approved(UpgradeChart)}
        for start, stop in pairwise([self.version, *self.stops]):
            carried[stop] = approved[stop].carry(values, start) if stop in approved else carry(values, start, stop)
            values = carried[stop].values
        return carried

    @read_once
    def namespaces(self) -> list[Namespace]:
        return self.kubernetes.ask(read_namespaces)

    @read_once
    def tenant_resources(self) -> list[Json]:
        if crds.TENANT_RESOURCES not in self.found.crds:
            return []
        return self.kubernetes.ask(lambda kube: list(kube.list(crds.objects_of(crds.TENANT_RESOURCES, "v1beta2"))))

    @property
    def needs_change(self) -> bool:
        if self.cluster.stopped or self.unreadable:
            return True
        if self.found.installation is None:
            return not self.inputs.survey or crds.TENANTS in self.found.crds
        return bool(self.stops) or not self.is_there

    @property
    def unreadable(self) -> bool:
        return attempt(lambda: self.found).failure is not None

    @property
    def tries_charts(self) -> bool:
        return bool(self.stops and self.parameters.chart and not self.inputs.survey)

    @property
    def has_charts(self) -> bool:
        return self.tries_charts and all(stop in self.trials and not self.trials[stop].failure for stop in self.stops)

    @cached_property
    def charts(self) -> dict[str, Reading[Chart]]:
        return {stop: attempt(lambda: self._chart(stop)) for stop in self.stops}  # noqa: B023

    @cached_property
    def trials(self) -> dict[str, Reading[Trial]]:
        """For the charts that could be had."""
        return {stop: self._trial(stop, chart.value) for stop, chart in self.charts.items() if not chart.failure}

    def is_anew_at(self, stop: str) -> bool:
        return any(self.hops[passed].reinstalls for passed in self.stops[: self.stops.index(stop) + 1])

    def shortfall(self) -> str | None:
        return self.kubernetes.ask(lambda kube: proofs.shortfall(kube, self.installed.site))

    def has_service(self, service: ServiceReference) -> bool:
        """One that is not the release's, and so outlasts the upgrade."""
        path = f"/api/v1/namespaces/{quote(service.namespace, safe='')}/services/{quote(service.name, safe='')}"
        found = self.kubernetes.ask(lambda kube: kube.find(path))
        return found is not None and not self.installed.site.owns(found)

    def _chart(self, stop: str) -> Chart:
        source, wanted = self.parameters.chart or "", self.parameters.chart_for(stop)
        if source.endswith(".tgz") and VERSION not in source and len(self.stops) > 1:
            fix = f"Name their folder, or write {VERSION} where the chart's version stands."
            raise unusable(f"{source} is one archive, and each of the {len(self.stops)} hops needs its own.", fix)
        chart = read_chart(download(source, wanted, self.inputs.settings.chart_sources))
        if (chart.version, chart.app_version) != (wanted, stop):
            given = f"chart {chart.version[:40]}, for Capsule {chart.app_version[:40]}"
            fix = "Correct chart, or set chart_version."
            raise unusable(f"Chart {wanted} is needed for Capsule {stop}, and the archive is {given}.", fix)
        series = hop_to(stop).end
        for name, api in ((crds.TENANTS, series.tenant_api), (crds.CONFIGURATIONS, series.configuration_api)):
            if name not in chart.crds or crds.storage_version(chart.crds[name]) != api:
                raise unusable(f"Chart {wanted} has no CRD {name} under crds/ that stores {api}.")
        return chart

    def _trial(self, stop: str, chart: Chart) -> Reading[Trial]:
        site, values = self.installed.site, self.values[stop].values
        helm = Helm(self.inputs.settings, site.namespace, site.release)

        def render(kube: Kube) -> Trial:
            objects = dry_run.render(kube, helm, chart, values, anew=self.hops[stop].reinstalls)
            return Trial(dry_run.webhook_service(objects, site), objects)

        return attempt(lambda: self.kubernetes.ask(render))


def _find(kube: Kube, given: CapsuleParameters) -> Found:
    defined = crds.read_crds(kube)
    sites = find_sites(kube, given.namespace, given.release) if crds.TENANTS in defined else []
    release = sites[0].read_release(kube) if len(sites) == 1 else None
    if release is None:
        return Found(defined, sites, None)
    site, revision = sites[0], release.deployed or release.latest
    controller = site.controller(kube)
    namespace = kube.find(f"/api/v1/namespaces/{site.namespace}") or {}

    def stored(name: str) -> Reading[list[Json]]:
        if name not in defined:
            return Reading([])
        return attempt(lambda: list(kube.list(crds.objects_of(name, str(crds.storage_version(defined[name]))))))

    installation = Installation(
        site=site,
        release=release,
        revision=revision,
        released=revision.objects(),
        controller=controller,
        webhooks=site.webhooks(kube, controller) if controller else {},
        namespace_labels=namespace.get("metadata", {}).get("labels") or {},
        tenants=stored(crds.TENANTS),
        configurations=stored(crds.CONFIGURATIONS),
    )
    return Found(defined, sites, installation)


def readable(snapshot: CapsuleSnapshot) -> bool:
    """One finding says that the cluster cannot be read. Twenty would say no more."""
    return not snapshot.cluster.stopped and not snapshot.unreadable


def installed(snapshot: CapsuleSnapshot) -> bool:
    return readable(snapshot) and snapshot.found.installation is not None


def upgrading(snapshot: CapsuleSnapshot) -> bool:
    return installed(snapshot) and bool(snapshot.stops)


def with_charts(snapshot: CapsuleSnapshot) -> bool:
    return installed(snapshot) and snapshot.tries_charts
