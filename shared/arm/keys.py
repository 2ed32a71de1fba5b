"""The Key Vault keys that a cluster's disks and Secrets are encrypted with, as ARM shows them."""

from datetime import UTC, datetime
from urllib.parse import urlsplit

from shared.arm.cache import ArmCache
from shared.arm.views import Reference, Resource, View
from shared.models.resource_id import same

VAULTS = "Microsoft.KeyVault/vaults"


class ActiveKey(View):
    key_url: str = ""
    source_vault: Reference = Reference()


class DiskEncryptionSet(Resource):
    active_key: ActiveKey = ActiveKey()


class KeyAttributes(View):
    enabled: bool = True
    exp: int | None = None


class Key(Resource):
    attributes: KeyAttributes = KeyAttributes()

    def fault(self, until: datetime) -> str | None:
        if not self.attributes.enabled:
            return "is disabled"
        if self.attributes.exp is not None and self.attributes.exp <= until.timestamp():
            return f"is valid only until {datetime.fromtimestamp(max(self.attributes.exp, 0), UTC):%Y-%m-%d %H:%M} UTC"
        return None


def vault_of(arm_cache: ArmCache, url: str, subscription: str) -> str | None:
    """A key's URL names its vault, and not where that is."""
    name = (urlsplit(url).hostname or "").partition(".")[0]
    listed = arm_cache.all(Resource, f"/subscriptions/{subscription}/providers/{VAULTS}")
    return next((vault.id for vault in listed if same(vault.name, name)), None)


def name_of_key(url: str) -> str:
    return "".join(urlsplit(url).path.split("/")[2:3])


def find_key(arm_cache: ArmCache, url: str, vault_id: str) -> Key | None:
    """The version that the URL names, which need not be the newest."""
    path, version = f"{vault_id}/keys/{name_of_key(url)}", "".join(urlsplit(url).path.split("/")[3:4])
    return arm_cache.find(Key, f"{path}/versions/{version}" if version else path)
