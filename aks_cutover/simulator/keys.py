"""The customer's keys that a cluster's disks and secrets are encrypted with.

Reported of virtual machines, and a guess for AKS: none starts while its key cannot be used. A key that the world leaves
out is taken to be sound, as is one whose vault is named only by its URL and is not in the world.
"""

from urllib.parse import urlsplit

from aks_cutover.simulator.wire import Json, at
from aks_cutover.simulator.world import World

VAULTS = "microsoft.keyvault/vaults"


def only_version(world: World, path: str) -> Json | None:
    """A world may have a key without its versions. It then stands for its newest, or for any if it names none."""
    key_id, _, version = path.lower().partition("/versions/")
    key = world.find(key_id) if version and f"/{VAULTS}/" in key_id else None
    return key if str(at(key, "properties", "keyUriWithVersion") or version).lower().endswith(version) else None


def trouble(world: World, cluster: Json) -> str | None:
    disks = at(world.find(at(cluster, "properties", "diskEncryptionSetID") or ""), "properties", "activeKey")
    kms = at(cluster, "properties", "securityProfile", "azureKeyVaultKms")
    of_disks = _trouble(world, at(disks, "sourceVault", "id"), at(disks, "keyUrl"))
    return of_disks or (
        _trouble(world, kms.get("keyVaultResourceId"), kms.get("keyId")) if at(kms, "enabled") else None
    )


def _trouble(world: World, vault: str | None, key_url: str | None) -> str | None:
    if vault and world.find(vault) is None:
        return f"The vault {vault} is gone."
    if not key_url:
        return None
    url = urlsplit(key_url)
    name = (url.hostname or "").split(".")[0]
    vault = vault or next((found["id"] for found in world.all(VAULTS) if found["id"].lower().endswith(f"/{name}")), "")
    attributes = at(world.find(vault + "/".join(url.path.split("/")[:3])), "properties", "attributes") or {}
    if attributes.get("enabled") is False:
        return f"The key {key_url} is disabled."
    expired = attributes.get("exp") and attributes["exp"] <= world.now().timestamp()
    return f"The key {key_url} has expired." if expired else None
