"""What the cluster refers to. It runs on without these, until AKS has to update it or to make a node."""

from activities.kit.check import Findings, blocker, check, unread, warning
from activities.kit.snapshot import ClusterSnapshot
from shared.arm import keys, references
from shared.arm.views import Resource
from shared.models.failure import CutoverError
from shared.models.resource_id import last_segment

_RESTORE = "Restore it, or make the cluster stop naming it."


@check("reference-gone")
def reference_gone(snapshot: ClusterSnapshot) -> Findings:
    """The cluster names a workspace, an address, an identity or the like that has been deleted."""
    if not (snapshot.reconciles or snapshot.renewed_pools):
        return
    for kind, resource, user in references.of(
        snapshot.cluster, None if snapshot.reconciles else snapshot.renewed_pools
    ):
        subject = f"{kind} {last_segment(resource)}"
        try:
            if snapshot.arm.find(Resource, resource) is None:
                message = f"It does not exist, and {user} needs it, so AKS would fail. Its id is {resource}."
                yield blocker(subject, message, _RESTORE)
        except CutoverError as error:
            yield unread(subject, error.failure)


@check("key-unusable")
def key_unusable(snapshot: ClusterSnapshot) -> Findings:
    """The Key Vault key of the nodes' disks or of the Secrets is gone or disabled, or expires before the run ends."""
    cluster, kms = snapshot.cluster, snapshot.cluster.security_profile.azure_key_vault_kms
    if kms.enabled and keys.name_of_key(kms.key_id) and snapshot.reconciles:
        yield from _examined(snapshot, kms.key_id, kms.key_vault_resource_id, "the API server can read no Secret")
    disks = cluster.disk_encryption_set_id if snapshot.renewed_pools or snapshot.reconciles else ""
    if disks and (found := snapshot.arm.find(keys.DiskEncryptionSet, disks)) and (key := found.active_key).key_url:
        effect = f"no node can be made or started with the disk encryption set {found.name}"
        yield from _examined(snapshot, key.key_url, key.source_vault.id, effect)


def _examined(snapshot: ClusterSnapshot, url: str, vault_id: str, effect: str) -> Findings:
    arm, subject = snapshot.arm, f"key {keys.name_of_key(url)}"
    try:
        vault_id = vault_id or keys.vault_of(arm, url, snapshot.cluster.ref.subscription) or ""
        if not vault_id:
            message = f"No vault of the cluster's subscription has {url}. If it is not valid, {effect}."
            yield warning(subject, message, "Make sure that it exists, is enabled and does not expire.")
        elif (vault := arm.find(Resource, vault_id)) is None:
            yield blocker(subject, f"Its vault {last_segment(vault_id)} does not exist, so {effect}.", _RESTORE)
        elif key := keys.find_key(arm, url, vault_id):
            if fault := key.fault(snapshot.span.closes):
                yield blocker(subject, f"It {fault}, and without it {effect}.", "Enable it, extend it or rotate it.")
        # A world file may say of a vault only that it exists.
        elif vault.body.get("properties"):
            yield blocker(subject, f"Vault {vault.name} does not have it, so {effect}.", "Recover it.")
    except CutoverError as error:
        yield unread(subject, error.failure)
