"""The Helm release that Capsule is."""

from datetime import timedelta

from activities.kit.check import Findings, blocker, check, warning
from activities.runbooks.capsule_upgrade import crds
from activities.runbooks.capsule_upgrade.charts.archive import NAME
from activities.runbooks.capsule_upgrade.hops import NEEDS_ITS_CA_KEY_FROM, NEWEST, SUPPORTED, crosses, is_from
from activities.runbooks.capsule_upgrade.snapshot import CapsuleSnapshot, installed, upgrading
from activities.runbooks.capsule_upgrade.values import value_at
from shared.kube.kinds import TOOL_MARKS
from shared.models.documents import dig

# Three times Helm's default timeout.
ABANDONED_AFTER = timedelta(minutes=15)


@check("capsule-not-found", when=lambda snapshot: not snapshot.cluster.stopped, waivable=False)
def capsule_not_found(snapshot: CapsuleSnapshot) -> Findings:
    """Capsule is not installed, or is not exactly one Helm release. A survey only warns of a cluster without it."""
    found, name = snapshot.found, snapshot.cluster.name
    if crds.TENANTS not in found.crds:
        finding = warning if snapshot.inputs.survey else blocker
        yield finding(name, "Capsule is not installed: there is no Tenant CRD.", "Leave this cluster out.")
    elif len(found.sites) > 1:
        yield blocker(
            name, f"It has several releases: {', '.join(map(str, found.sites))}.", "Set namespace and release."
        )
    elif found.installation is None:
        which = f"Helm release {found.sites[0]}" if found.sites else "matching Helm release of the chart capsule"
        fix = (
            "Correct namespace and release. A Capsule that kustomize or Argo CD has rendered has to be upgraded there."
        )
        yield blocker(name, f"The Tenant CRD is there, but no {which}.", fix)


@check("version-unsupported", when=installed, waivable=False)
def version_unsupported(snapshot: CapsuleSnapshot) -> Findings:
    """No hops lead from the installed version to to_version, or it would be a downgrade."""
    if snapshot.is_beyond and not snapshot.is_there:
        yield blocker(
            str(snapshot.installed.site),
            f"Capsule {snapshot.version[:40]} is newer than {snapshot.target}, and this runbook does not downgrade.",
            "Leave this cluster out." if is_from(snapshot.version, NEWEST) else "Set a later to_version.",
        )
    elif not snapshot.stops and not snapshot.is_there:
        yield blocker(
            str(snapshot.installed.site),
            f"Capsule {snapshot.version[:40] or 'of no version'} is installed, and no hops lead to {snapshot.target}.",
            f"These are supported, one after another: {SUPPORTED}. Reach one of those versions with Helm first.",
        )


@check("release-wraps-capsule", when=installed, waivable=False)
def release_wraps_capsule(snapshot: CapsuleSnapshot) -> Findings:
    """The release is of a chart that has Capsule's as a dependency, so its values would not fit Capsule's own."""
    chart = snapshot.installed.revision.chart
    if chart.get("name") != NAME or any(dig(inner, "name") == NAME for inner in chart.get("dependencies") or []):
        yield blocker(
            str(snapshot.installed.site),
            f"It is of the chart {str(chart.get('name'))[:60]}, which wraps Capsule's, and would be replaced whole.",
            "Upgrade it by hand, or make Capsule a release of its own first.",
        )


@check("release-not-deployed", when=installed, waivable=False)
def release_not_deployed(snapshot: CapsuleSnapshot) -> Findings:
    """No revision is deployed, or Helm may be at work now. One that failed or was abandoned is only a warning."""
    site, release = str(snapshot.installed.site), snapshot.installed.release
    latest = release.latest
    state = f"Revision {latest.number} is {latest.status}"
    if release.deployed is None:
        yield blocker(site, f"{state}, and none is deployed.", "Repair it with `helm rollback` or `helm upgrade`.")
    elif latest.is_pending and snapshot.inputs.now - latest.began_at < ABANDONED_AFTER:
        minutes = ABANDONED_AFTER // timedelta(minutes=1)
        yield blocker(site, f"{state}, and Helm may still be at work.", f"Wait until it is {minutes} minutes old.")
    elif latest is not release.deployed and snapshot.stops:
        closing = "marks it failed, and " if latest.is_pending else ""
        message = f"{state}. The run {closing}goes on from revision {release.deployed.number} and its values."
        yield warning(site, message, "If the later values are the ones you want, deploy them first.")


@check("release-deployed-by-tool", when=upgrading)
def release_deployed_by_tool(snapshot: CapsuleSnapshot) -> Findings:
    """Flux or Argo CD deploys the release, and would scale the controller up or put the old chart back."""
    metadata = snapshot.installed.controller.manifest["metadata"] if snapshot.installed.controller else {}
    marks = (metadata.get("labels") or {}) | (metadata.get("annotations") or {})
    for tool in sorted({tool for mark, tool in TOOL_MARKS.items() if mark in marks}):
        fix = f"Suspend it in {tool} and waive this. Afterwards, set the new chart's version there and resume it."
        yield blocker(
            str(snapshot.installed.site), f"{tool} deploys this release, and would undo the upgrade half way.", fix
        )


@check("release-holds-tenants", when=upgrading, waivable=False)
def release_holds_tenants(snapshot: CapsuleSnapshot) -> Findings:
    """The release's own templates hold CRDs, Tenants or namespaces, which Helm would delete."""
    values, at_risk = snapshot.installed.revision.values, {"CustomResourceDefinition", "Tenant", "Namespace"}
    # What these values have put there, the next chart renders again.
    if is_from(snapshot.version, "0.11.1"):
        at_risk -= {"CustomResourceDefinition"} if value_at(values, "crds.inline") else set()
        at_risk -= {extra.get("kind") for extra in values.get("extraManifests") or [] if isinstance(extra, dict)}
    for item in snapshot.installed.released:
        kept = dig(item, "metadata", "annotations", "helm.sh/resource-policy") == "keep"
        if item.get("kind") in at_risk and not kept:
            yield blocker(
                f"{item['kind']} {dig(item, 'metadata', 'name')}",
                "The release's templates hold it and Capsule's own chart does not, so Helm would delete it.",
                "Annotate it with helm.sh/resource-policy: keep in the installed chart, and deploy that first.",
            )


@check("release-holds-proxy", when=upgrading, waivable=False)
def release_holds_proxy(snapshot: CapsuleSnapshot) -> Findings:
    """The release has capsule-proxy, whose Deployment gets another selector in 0.13, which Helm cannot change."""
    has_proxy = value_at(snapshot.installed.revision.values, "proxy.enabled")
    if has_proxy and crosses(snapshot.version, snapshot.target, "0.13.1"):
        yield blocker(
            str(snapshot.installed.site),
            "With proxy.enabled it has capsule-proxy, whose selector and certificates change in 0.13. Helm would fail "
            "while Capsule is down.",
            "Make capsule-proxy a release of its own, and set proxy.enabled to false on the installed chart.",
        )


@check("values-defeat-upgrade", when=upgrading, waivable=False)
def values_defeat_upgrade(snapshot: CapsuleSnapshot) -> Findings:
    """The values pin the image, switch off what a later chart needs, or give the certificate two owners."""
    site, values = str(snapshot.installed.site), snapshot.installed.revision.values
    fix = "Take it out of the release's values with `helm upgrade`, on the installed chart."
    if dig(values, "manager", "image", "tag"):
        yield blocker(site, "Its values set manager.image.tag, so the old controller would meet the new CRDs.", fix)
    if values.get("replicaCount") in (0, "0"):
        yield blocker(
            site, "Its values switch the controller off with replicaCount, as Capsule's guide leaves them.", fix
        )
    if is_from(snapshot.target, "0.7.0") and value_at(values, "crds.install") is False:
        message = "Its values switch crds.install off, so the new controller would meet the old CRDs."
        yield blocker(site, message, f"{fix} If another release has the CRDs, upgrade the two by hand.")
    if is_from(snapshot.target, "0.13.0") and value_at(values, "manager.options.createConfiguration") is False:
        message = "Its values switch manager.options.createConfiguration off, and from 0.13 that holds the webhooks."
        yield blocker(site, message, f"{fix} Helm has to take your own CapsuleConfiguration over.")
    if any(crosses(snapshot.version, snapshot.target, version) for version in (NEEDS_ITS_CA_KEY_FROM, "0.14.0")):
        last = snapshot.values[snapshot.target].values
        has_cert_manager = value_at(last, "certManager.generateCertificates") is not False
        if has_cert_manager and value_at(last, "tls.enableController"):
            message = (
                "Both cert-manager and Capsule look after its certificate, so that from 0.13.2 Capsule does not start."
            )
            yield blocker(
                site, message, "Set tls.enableController to false with `helm upgrade`, on the installed chart."
            )
