"""What cloud-provider-azure reads from a Service. Documented: the annotations and their precedence."""

import copy

from aks_cutover.simulator.objects import uid_of
from aks_cutover.simulator.wire import Json, at


class BalancedService:
    """A copy of the manifest as it was at one moment."""

    def __init__(self, manifest: Json) -> None:
        self.manifest = copy.deepcopy(manifest)
        self.uid = uid_of(manifest)
        self.name = f"{manifest['metadata']['namespace']}/{manifest['metadata']['name']}"
        self._annotations: Json = self.manifest["metadata"].get("annotations") or {}
        self._spec: Json = self.manifest.get("spec") or {}
        ingress = at(manifest, "status", "loadBalancer", "ingress") or []
        self.addresses = {family_of(entry["ip"]): entry["ip"] for entry in ingress if entry.get("ip")}

    @property
    def wishes(self) -> tuple[Json, Json]:
        return self._annotations, self._spec

    @property
    def is_public(self) -> bool:
        leaving = self.manifest["metadata"].get("deletionTimestamp")
        internal = str(self.annotation("load-balancer-internal")).lower() == "true"
        return self._spec.get("type") == "LoadBalancer" and not internal and not leaving

    @property
    def families(self) -> list[str]:
        return self._spec.get("ipFamilies") or list(self.addresses) or ["IPv4"]

    @property
    def ip_tags(self) -> list[Json] | None:
        given = self.annotation("pip-ip-tags")
        if given is None:
            return None
        pairs = sorted(part.strip().partition("=") for part in given.split(",") if "=" in part)
        return [{"ipTagType": kind, "tag": tag} for kind, _, tag in pairs]

    def annotation(self, name: str) -> str | None:
        return self._annotations.get(f"service.beta.kubernetes.io/azure-{name}")

    def wanted_name(self, family: str) -> str | None:
        if family == "IPv4":
            return self.annotation("pip-name")
        return self.annotation("pip-name-ipv6") or (self.annotation("pip-name") if len(self.families) == 1 else None)

    def wanted_address(self, family: str) -> str | None:
        older = self._spec.get("loadBalancerIP")
        return self.annotation(f"load-balancer-{family.lower()}") or (
            older if older and family_of(older) == family else None
        )

    def generated_name(self, family: str) -> str:
        suffix = "-IPv6" if family == "IPv6" and len(self.families) > 1 else ""
        return f"kubernetes-a{self.uid.replace('-', '')[:31]}{suffix}"


def family_of(address: str) -> str:
    return "IPv6" if ":" in address else "IPv4"
