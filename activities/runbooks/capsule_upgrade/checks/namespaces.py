"""The Tenants' namespaces."""

from activities.kit.check import Findings, check, warning
from activities.runbooks.capsule_upgrade.hops import crosses
from activities.runbooks.capsule_upgrade.namespaces import LABEL
from activities.runbooks.capsule_upgrade.snapshot import CapsuleSnapshot, installed
from shared.text import some_of


@check("tenant-namespaces", when=installed)
def tenant_namespaces(snapshot: CapsuleSnapshot) -> Findings:
    """A namespace has to be carried to stay in its Tenant, has dropped out of it already, or is only half in it."""
    listed, version, target = snapshot.namespaces, snapshot.version, snapshot.target
    if names := [found.name for found in listed if found.is_lost_to(version)]:
        yield warning(
            f"Namespaces outside their Tenants ({len(names)})",
            f"Capsule {version} does not read the version of their owner reference, so it does not hold them to "
            f"their Tenants' rules: {some_of(names, 50)}.",
            "The run puts them back, and their Tenants' cordons, quotas and rules then apply again."
            if snapshot.stops
            else "Put them back as docs/capsule-upgrade.md shows under Finishing by hand.",
        )
    if any(hop.moves_tenants for hop in snapshot.hops.values()):
        members = [f"{found.name} ({', '.join(sorted(found.tenants))})" for found in listed if found.tenants]
        if members:
            yield warning(
                f"Namespaces ({len(members)})",
                f"Their owner references have to move to the Tenants' new API version: {some_of(members, 50)}.",
                "The run moves them, and checks each Tenant's status. Move any that you keep in manifests likewise.",
            )
    names = [found.name for found in listed if found.tenants != found.labelled_for]
    if names and snapshot.stops and crosses(version, target, "0.14.0"):
        yield warning(
            f"Namespaces half in a Tenant ({len(names)})",
            f"Their label {LABEL} and their owner reference disagree, and Capsule 0.14 refuses updates to such "
            f"a namespace: {some_of(names, 50)}.",
            "Give each both the label and an owner reference to the same Tenant, or neither.",
        )
