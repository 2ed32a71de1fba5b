"""The HCL that makes Terraform carry out the conversion itself."""

from activities.kit.hand_off.hcl import block, comment, document, label, literal, literals, resource_id, unique_label
from activities.kit.steps.grants import Grant
from activities.runbooks.vnet_integration.hand_off.parts import DELEGATION, Parts
from shared.models.resource_id import CLUSTERS, ResourceId

_SERVICE = literals(name=CLUSTERS, actions=["Microsoft.Network/virtualNetworks/subnets/join/action"])


def first_part(parts: Parts) -> str:
    snapshot, subnet, prefix = parts.snapshot, "", unique_label(parts.snapshot.cluster.id)
    if parts.makes_subnet:
        inline = literals(name=snapshot.subnet.name, address_prefixes=[str(snapshot.subnet.range)])
        subnet = comment(
            f"If the resource of {snapshot.vnet.name} has inline `subnet` blocks, its next apply deletes every other",
            "subnet. In that case add this block to it, and leave out the azurerm_subnet below:",
            "",
            block("subnet", inline, _delegation(parts.mark)),
        ) + _subnet(parts, prefix, parts.mark)
    elif parts.delegates_subnet:
        subnet = comment(
            f"Subnet {snapshot.subnet.name} exists. Add this to its azurerm_subnet, or to its inline `subnet` block:",
            "",
            _delegation(DELEGATION),
        )
    identity, principal = "", literal(snapshot.identity.principal)
    if parts.makes_identity:
        identity, address = _identity(parts, prefix, "resource", **parts.identity)
        principal = f"{address}.principal_id"
    grants = [
        comment(*parts.grant_remarks) + _grant(parts, prefix, grant, principal, name=name)
        for name, grant in parts.grants.items()
    ]
    where = f"It can be in any state whose provider has the subscription {snapshot.cluster.ref.subscription}."
    return document(comment(*parts.first_remarks, where), subnet, identity, *grants)


def second_part(parts: Parts) -> str:
    """With ids, and no references, since the first part may be in another state."""
    snapshot = parts.snapshot
    is_new = snapshot.identity.switches or parts.makes_identity
    identity_id = literal(resource_id(snapshot.identity.id)) if is_new else None
    cluster = _cluster(parts, literal(resource_id(snapshot.subnet.id)), identity_id, {})
    return document(comment(*parts.second_remarks("identity[0].principal_id")), cluster)


def both_parts(parts: Parts) -> str:
    """For one apply, in one state."""
    snapshot, choice, prefix = parts.snapshot, parts.snapshot.subnet, _label(parts)
    subnet, subnet_id = "", literal(choice.id)
    if not choice.prepared:
        remark = comment("This subnet exists: import it, or add the delegation to the block that you have.")
        subnet = (remark if choice.existing else "") + _subnet(parts, prefix, DELEGATION)
        subnet_id = f"azurerm_subnet.{prefix}_api_server.id"
    identity, address = (
        _identity(parts, prefix, "data")
        if snapshot.identity.exists
        else _identity(parts, prefix, "resource", location=snapshot.cluster.location)
    )
    missing = snapshot.identity.missing_grants
    grants = [_grant(parts, prefix, grant, f"{address}.principal_id") for grant in missing]
    addresses = ", ".join(f"azurerm_role_assignment.{prefix}_{grant.key}" for grant in missing)
    cluster = _cluster(parts, subnet_id, f"{address}.id", {"depends_on": f"[{addresses}]"} if missing else {})
    remark = comment(
        "prepare.tf and convert.tf in one apply, which leaves the grants no time to settle. Use those two or this.",
        "What they say of inline subnets and of identity[0].principal_id holds here too.",
        "Merge the cluster's block by hand: Terraform refuses depends_on in an _override.tf.",
    )
    return document(remark, subnet, identity, *grants, cluster)


def _label(parts: Parts) -> str:
    return label(f"aks_{parts.snapshot.cluster.name}")


def _delegation(name: str) -> str:
    return block("delegation", literals(name=name), block("service_delegation", _SERVICE))


def _subnet(parts: Parts, prefix: str, delegation: str) -> str:
    choice, vnet = parts.snapshot.subnet, parts.snapshot.vnet.ref
    arguments = literals(
        name=choice.name,
        resource_group_name=vnet.group,
        virtual_network_name=vnet.name,
        address_prefixes=[str(choice.range)],
    )
    return block(f'resource "azurerm_subnet" "{prefix}_api_server"', arguments, _delegation(delegation))


def _identity(parts: Parts, prefix: str, kind: str, **more: object) -> tuple[str, str]:
    """Its block and its address."""
    ref, name = ResourceId.parse(parts.snapshot.identity.id), f"{prefix}_control_plane"
    arguments = literals(name=ref.name, resource_group_name=ref.group, **more)
    address = f"{kind}.azurerm_user_assigned_identity.{name}".removeprefix("resource.")
    return block(f'{kind} "azurerm_user_assigned_identity" "{name}"', arguments), address


def _grant(parts: Parts, prefix: str, grant: Grant, principal: str, **more: str) -> str:
    arguments = literals(**more, scope=resource_id(grant.scope), role_definition_id=parts.role_id(grant))
    arguments |= {"principal_id": principal} | literals(principal_type="ServicePrincipal")
    if grant.condition:
        arguments |= literals(condition=grant.condition, condition_version="2.0")
    return comment(str(grant)) + block(f'resource "azurerm_role_assignment" "{prefix}_{grant.key}"', arguments)


def _cluster(parts: Parts, subnet_id: str, identity_id: str | None, arguments: dict[str, str]) -> str:
    access = {"virtual_network_integration_enabled": "true", "subnet_id": subnet_id}
    if parts.authorized_ranges:
        access |= literals(authorized_ip_ranges=parts.authorized_ranges)
    identity = literals(type="UserAssigned") | {"identity_ids": f"[{identity_id}]"}
    return comment(
        "Merge these into the cluster's existing resource, in place of its blocks of the same names.",
        "`terraform plan` must show an update in place. If it shows a replacement, do not apply.",
    ) + block(
        f'resource "azurerm_kubernetes_cluster" "{_label(parts)}"',
        arguments,
        block("identity", identity) if identity_id else "",
        block("api_server_access_profile", access),
    )
