"""Capsule's CRDs, and the objects that are stored under them."""

from activities.kit.check import Findings, blocker, check, warning
from activities.runbooks.capsule_upgrade import crds
from activities.runbooks.capsule_upgrade.hops import crosses, series_of
from activities.runbooks.capsule_upgrade.silent_changes import SILENT_CHANGES
from activities.runbooks.capsule_upgrade.snapshot import CapsuleSnapshot, installed, upgrading
from activities.runbooks.capsule_upgrade.values import value_at
from shared.kube.health import qualified_name
from shared.models.documents import dig
from shared.text import some_of

_PRUNE = "Rewrite each of its objects with `kubectl replace`, then patch the list in its status."


@check("stored-versions", when=installed, waivable=False)
def stored_versions(snapshot: CapsuleSnapshot) -> Findings:
    """A CRD does not store what the installed Capsule does, or lists a stored version that the next chart drops."""
    start, live = series_of(snapshot.version), snapshot.found.crds
    if start is None:
        return
    for name, api in ((crds.TENANTS, start.tenant_api), (crds.CONFIGURATIONS, start.configuration_api)):
        stores = crds.storage_version(live[name]) if name in live else None
        if api and stores != api:
            yield blocker(
                f"CustomResourceDefinition {name}",
                f"It stores {stores or 'nothing'}, and Capsule {snapshot.version} stores {api}: a hop is half done.",
                "Finish that hop by hand, then plan again.",
            )
    chart = snapshot.charts[snapshot.stops[0]] if snapshot.tries_charts else None
    coming = chart.value.crds if chart and not chart.failure else {}
    for name, crd in live.items():
        older = [api for api in crds.stored_versions(crd) if api != crds.storage_version(crd)]
        if dropped := [api for api in older if name in coming and api not in crds.versions(coming[name])]:
            yield blocker(
                f"CustomResourceDefinition {name}",
                f"Its storedVersions list {', '.join(dropped)}, which the next chart's CRD drops.",
                _PRUNE,
            )
        elif older:
            message = f"Objects may still be stored as {', '.join(older)}, and cannot be read while Capsule is down."
            fix = "None: the run rewrites them." if snapshot.stops else _PRUNE
            yield warning(f"CustomResourceDefinition {name}", message, fix)


@check(
    "silent-changes",
    when=lambda snapshot: upgrading(snapshot) and any(hop.changes_meaning for hop in snapshot.hops.values()),
)
def silent_changes(snapshot: CapsuleSnapshot) -> Findings:
    """Capsule's converter would change what a Tenant or the configuration means. The run puts each right."""
    fix = "The run puts this right, and checks it. Move any manifests that you keep elsewhere to v1beta2 likewise."
    for change in SILENT_CHANGES:
        if names := [
            tenant["metadata"]["name"] for tenant in snapshot.installed.tenants.value if change.strikes(tenant)
        ]:
            yield warning(f"Tenants ({len(names)})", f"These {change.what}: {some_of(names, 10)}.", fix)
    for configuration in snapshot.installed.configurations.value:
        if (configuration.get("spec") or {}).get("forceTenantPrefix"):
            name = f"CapsuleConfiguration {configuration['metadata']['name']}"
            yield warning(name, "It has forceTenantPrefix, which the converter would drop.", fix)


@check(
    "replication-loses-rights",
    when=lambda snapshot: upgrading(snapshot) and crosses(snapshot.version, snapshot.target, "0.14.0"),
)
def replication_loses_rights(snapshot: CapsuleSnapshot) -> Findings:
    """From 0.14 a TenantResource that names no service account acts as `default`, and no longer as Capsule."""
    where, chosen = "manager.options.impersonation", "tenantDefaultServiceAccount"
    unnamed = [qualified_name(item) for item in snapshot.tenant_resources if not value_at(item, "spec.serviceAccount")]
    if unnamed and chosen not in (value_at(snapshot.installed.revision.values, where) or {}):
        yield blocker(
            "TenantResources",
            "From 0.14 these replicate with the rights of their namespace's service account default, which "
            f"usually has none: {some_of(unnamed, 10)}.",
            f"Give those accounts the rights and waive this, or set {where}.{chosen} in the release's values. "
            "With null there, Capsule keeps its own rights.",
        )


@check(
    "groups-edited", when=lambda snapshot: upgrading(snapshot) and crosses(snapshot.version, snapshot.target, "0.12.0")
)
def groups_edited(snapshot: CapsuleSnapshot) -> Findings:
    """A group that was taken out of the CapsuleConfiguration by hand is still in the values, and returns in 0.12."""
    users = value_at(snapshot.values[snapshot.target].values, "manager.options.users")
    named = ["projectcapsule.dev"] if users is None else [dig(user, "name") for user in users]
    for configuration in snapshot.installed.configurations.value:
        spec = configuration.get("spec") or {}
        if spec.get("userGroups") and set(named) - {*spec["userGroups"], *(spec.get("userNames") or [])}:
            yield warning(
                f"CapsuleConfiguration {configuration['metadata']['name']}",
                "It lacks a group that the release's values give it. From 0.12 that group is among Capsule's users.",
                "Set manager.options.capsuleUserGroups to its userGroups, on the installed chart.",
            )
