"""For a world file: the keys, the outbound rule and the deny policies, each cut down to what the checks read."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from activities.kit.identities import default_identity_id
from shared.arm import keys, policy, references
from shared.arm.cache import ArmCache
from shared.arm.client import Json
from shared.arm.cluster import Cluster
from shared.arm.network import LoadBalancer
from shared.arm.views import Resource
from shared.models.failure import CutoverError


def read_needs(arm_cache: ArmCache, cluster: Cluster, warn: Callable[[str], None]) -> tuple[list[Json], set[str]]:
    """The bodies, and the lower-cased ids of what the cluster names and Azure does not have."""
    bodies, gone = list[Json](), set[str]()
    kms = cluster.security_profile.azure_key_vault_kms
    named = [found.id for found in references.of(cluster)] + [kms.key_vault_resource_id] * kms.enabled
    for resource in filter(None, named):
        with _unless_refused(resource, warn):
            gone |= set() if arm_cache.find(Resource, resource) else {resource.lower()}
    with _unless_refused("the outbound rule", warn):
        if balancer := arm_cache.find(LoadBalancer, cluster.load_balancer_id):
            bodies.append(_only(balancer, "outboundRules"))
    with _unless_refused("the key of the Secrets", warn):
        bodies += [*_key(arm_cache, cluster, kms.key_id, kms.key_vault_resource_id)] if kms.enabled else []
    with _unless_refused("the key of the disks", warn):
        disks = cluster.disk_encryption_set_id
        if disks and (found := arm_cache.find(keys.DiskEncryptionSet, disks)):
            key = found.active_key
            bodies += [_only(found, "activeKey"), *_key(arm_cache, cluster, key.key_url, key.source_vault.id)]
    with _unless_refused("Azure Policy", warn):
        bodies += [*_policies(arm_cache, cluster)]
    return bodies, gone


@contextmanager
def _unless_refused(what: str, warn: Callable[[str], None]) -> Iterator[None]:
    """These are often another team's."""
    try:
        yield
    except CutoverError as error:
        if error.failure.kind == "retry":
            raise
        warn(f"A rehearsal will take {what} to be in order, since it cannot be read: {error.failure.code}.")


def _key(arm_cache: ArmCache, cluster: Cluster, url: str, vault_id: str) -> Iterator[Json]:
    vault_id = url and (vault_id or keys.vault_of(arm_cache, url, cluster.ref.subscription) or "")
    if vault_id and (vault := arm_cache.find(Resource, vault_id)):
        yield _only(vault, "provisioningState", "vaultUri")
        if key := keys.find_key(arm_cache, url, vault_id):
            # The version in use stands for the key.
            yield _only(key, "attributes") | {"id": f"{vault.id}/keys/{keys.name_of_key(url)}"}


def _policies(arm_cache: ArmCache, cluster: Cluster) -> Iterator[Json]:
    """Only those that deny something. The others' parameters may hold anything."""
    subscription, kept = cluster.ref.subscription, set()
    written = [cluster.id, cluster.node_group_id, cluster.vnet_id, default_identity_id(cluster)]
    for assignment in policy.assignments(arm_cache, subscription):
        if any(map(assignment.covers, filter(None, written))) and any(policy.deny_rules(arm_cache, assignment)):
            kept.add(assignment.id.lower())
            yield _only(assignment, "policyDefinitionId", "parameters", "notScopes", "overrides", "resourceSelectors")
            for _, definition, _ in policy.definitions_in(arm_cache, assignment):
                names = ("displayName", "mode", "policyType", "parameters", "policyRule", "policyDefinitions")
                yield _only(definition, *names)
    for exemption in policy.exemptions(arm_cache, subscription) if kept else []:
        if exemption.policy_assignment_id.lower() in kept:
            yield _only(exemption, "policyAssignmentId", "policyDefinitionReferenceIds", "expiresOn")


def _only(resource: Resource, *names: str) -> Json:
    properties = resource.body.get("properties") or {}
    return {"id": resource.id, "properties": {name: properties[name] for name in names if name in properties}}
