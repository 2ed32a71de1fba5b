"""The first part as Bicep. One file deploys to one resource group, so each group gets a module."""

import re
from collections import defaultdict
from contextlib import suppress
from typing import Any

from activities.kit.hand_off.bicep import Expression, comment, value
from activities.kit.hand_off.hcl import document
from activities.kit.steps.grants import Grant
from activities.runbooks.vnet_integration.hand_off.parts import Parts
from shared.models.failure import BadInput
from shared.models.resource_id import IDENTITIES, SUBNETS, ResourceId

_IDENTITY = f"{IDENTITIES}@2023-01-31"
_ASSIGNMENT = "Microsoft.Authorization/roleAssignments@2022-04-01"
# A subscription, or one and a resource group, in lower case.
type _Home = tuple[str, ...]


def first_part(parts: Parts) -> dict[str, str]:
    snapshot, modules = parts.snapshot, defaultdict[_Home, list[str]](list)
    subnet, identity = ResourceId.parse(snapshot.subnet.id), ResourceId.parse(snapshot.identity.id)
    location = snapshot.cluster.location
    remarks = [*parts.first_remarks, f"az deployment sub create --location {location} --template-file prepare.bicep"]
    if parts.makes_identity:
        modules[_home(identity.text)].append(_resource("identity", _IDENTITY, name=identity.name, **parts.identity))
    if parts.makes_subnet:
        remarks.append(f"If the template of {snapshot.vnet.name} lists its subnets, add this one there, or it goes.")
        made = _resource("subnet", f"{SUBNETS}@2023-11-01", name="/".join(subnet.names), properties=parts.subnet)
        modules[_home(subnet.text)].append(made)
    elif parts.delegates_subnet:
        remarks.append(f"Subnet {subnet.name} exists. Give it these properties in its template: {value(parts.subnet)}")
    granting = set()
    for name, grant in parts.grants.items():
        home = _home(grant.scope)
        is_own = parts.makes_identity and home == _home(identity.text)
        if text := _assignment(parts, name, grant, "identity" if is_own else "holder"):
            modules[home].append(text)
            granting |= set() if is_own else {home}
        else:
            remarks.append(f"By hand, since no module reaches it: give {identity.name} {grant} ({grant.scope}).")
    holder = _resource("holder", _IDENTITY, existing=True, name=identity.name, scope=_scope(_home(identity.text)))
    files, calls = {}, []
    for number, (home, blocks) in enumerate(modules.items(), 1):
        file = f"prepare-{number}.bicep"
        target = "targetScope = 'subscription'" if len(home) == 1 else ""
        files[file] = document(comment("A module of prepare.bicep."), target, holder * (home in granting), *blocks)
        call: dict[str, Any] = {"name": f"{parts.mark}-{number}", "scope": _scope(home)}
        call |= {"dependsOn": [Expression("part1")]} if parts.makes_identity and home in granting else {}
        calls.append(f"module part{number} {value(file)} = {value(call)}")
    return {"prepare.bicep": document(comment(*remarks), "targetScope = 'subscription'", *calls)} | files


def _assignment(parts: Parts, name: str, grant: Grant, holder: str) -> str | None:
    role = f"subscriptionResourceId('Microsoft.Authorization/roleDefinitions', {value(grant.role)})"
    principal = f"{holder}.properties.principalId"
    properties = parts.assignment(grant) | {"roleDefinitionId": Expression(role), "principalId": Expression(principal)}
    symbol, remark = f"grant_{grant.key}", comment(*parts.grant_remarks, str(grant))
    if re.fullmatch(r"(?i)/subscriptions/[^/]+(/resourcegroups/[^/]+)?", grant.scope):
        return remark + _resource(symbol, _ASSIGNMENT, name=name, properties=properties)
    with suppress(BadInput):
        target, scope = ResourceId.parse(grant.scope), Expression(f"scope_{grant.key}")
        # Only its id is used, so the version of its API does not matter.
        found = _resource(scope, f"{target.type}@2023-01-01", existing=True, name="/".join(target.names))
        assignment = _resource(symbol, _ASSIGNMENT, name=name, scope=scope, properties=properties)
        return f"{remark}#disable-next-line BCP081\n{found}\n\n{assignment}"
    return None


def _resource(symbol: str, kind: str, *, existing: bool = False, **body: Any) -> str:
    # The linter asks for `parent` only where the parent happens to be in the same module.
    opening = "{\n  #disable-next-line use-parent-property" if "/" in body["name"] else "{"
    return f"resource {symbol} {value(kind)}{' existing' * existing} = {opening}{value(body)[1:]}"


def _home(resource: str) -> _Home:
    return tuple(resource.lower().split("/")[2:5:2])


def _scope(home: _Home) -> Expression:
    return Expression(f"{'subscription' if len(home) == 1 else 'resourceGroup'}({', '.join(map(value, home))})")
