"""Azure Policy, as documented: which assignments reach a scope, and whether one denies a write there."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

from aks_cutover.simulator import groups
from aks_cutover.simulator.policy_rules import NotUnderstood, folded, holds, resolved
from aks_cutover.simulator.provider import Provider
from aks_cutover.simulator.wire import Json, Request, at, scope_of, type_of, under
from aks_cutover.simulator.world import World

ASSIGNMENTS = "microsoft.authorization/policyassignments"
EXEMPTIONS = "microsoft.authorization/policyexemptions"
_BUILT_IN = tuple(f"/providers/microsoft.authorization/policy{kind}definitions/" for kind in ("", "set"))


def is_built_in(path: str) -> bool:
    return path.lower().startswith(_BUILT_IN)


def denial(world: World, cluster: Json, pool: Json) -> str | None:
    group = groups.node_group(cluster)
    kind = (
        "virtualmachines" if pool.get("type") in {"VirtualMachines", "AvailabilitySet"} else "virtualmachinescalesets"
    )
    fields = {
        "type": f"microsoft.compute/{kind}",
        "location": cluster.get("location"),
        "tags": folded(cluster.get("tags")) | folded(pool.get("tags")),
        f"microsoft.compute/{kind}/sku.name": pool.get("vmSize"),
    }
    return _denial(world, group, fields, f"the machines of pool {pool['name']}")


def denial_of(world: World, resource: str, body: Json) -> str | None:
    fields = {"type": type_of(resource), "location": body.get("location"), "tags": folded(body.get("tags"))}
    return _denial(world, resource, fields, resource.rpartition("/")[2])


def _denial(world: World, group: str, fields: Json, what: str) -> str | None:
    # Indexed is for what has a location and tags. The other modes are about what runs inside a resource.
    modes = {"all", "indexed"} if fields["location"] else {"all"}
    for assignment in _over(world, ASSIGNMENTS, group):
        settings = assignment.get("properties") or {}
        left_out = any(under(group, scope) for scope in settings.get("notScopes") or [])
        # Overrides and selectors can only be guessed at, and what is not understood does not deny.
        adjusted = settings.get("overrides") or settings.get("resourceSelectors")
        if left_out or adjusted or str(settings.get("enforcementMode")).lower() == "donotenforce":
            continue
        for reference, rule, parameters in _rules(world, settings, {}, modes):
            if _denies(rule, fields, parameters) and not _is_exempt(world, group, assignment["id"], reference):
                return f"The policy assignment {assignment['id']} denies {what}."
    return None


def _over(world: World, kind: str, scope: str) -> list[Json]:
    return [found for found in world.around(kind, scope) if under(scope, scope_of(found["id"]))]


def _rules(world: World, use: Json, outer: Json, modes: set[str]) -> Iterator[tuple[str, Json, Json]]:
    """Each rule that an assignment or an initiative's member stands for, with its reference id and parameters."""
    definition = at(world.find(use.get("policyDefinitionId") or ""), "properties") or {}
    parameters = {name: at(entry, "defaultValue") for name, entry in folded(definition.get("parameters")).items()}
    for name, entry in folded(use.get("parameters")).items():
        parameters[name] = None
        with suppress(NotUnderstood):
            parameters[name] = resolved(at(entry, "value"), outer)
    if "policyRule" in definition and str(definition.get("mode") or "indexed").lower() in modes:
        yield str(use.get("policyDefinitionReferenceId")), definition["policyRule"], parameters
    for member in definition.get("policyDefinitions") or []:
        if type_of(member.get("policyDefinitionId") or "").endswith("/policydefinitions"):
            yield from _rules(world, member, parameters, modes)


def _denies(rule: Json, fields: Json, parameters: Json) -> bool:
    try:
        effect = resolved(at(rule, "then", "effect"), parameters)
    except NotUnderstood:
        return False
    return str(effect).lower() == "deny" and holds(rule.get("if") or {}, fields, parameters) is True


def _is_exempt(world: World, group: str, assignment: str, reference: str) -> bool:
    for exemption in (found.get("properties") or {} for found in _over(world, EXEMPTIONS, group)):
        ends = datetime.fromisoformat(exemption.get("expiresOn") or "9999-01-01")
        members = [name.lower() for name in exemption.get("policyDefinitionReferenceIds") or [reference]]
        applies = (
            str(exemption.get("policyAssignmentId")).lower() == assignment.lower() and reference.lower() in members
        )
        if applies and world.now() < ends.replace(tzinfo=ends.tzinfo or UTC):
            return True
    return False


def _list(world: World, request: Request) -> list[Json]:
    """Those at, above and below the scope. `atScope()` leaves out those below."""
    scope, with_lower = scope_of(request.path), request.query.get("$filter", "").lower() != "atscope()"
    return [
        found
        for found in world.around(type_of(request.path), scope)
        if under(scope, scope_of(found["id"])) or (with_lower and under(found["id"], scope))
    ]


PROVIDER = Provider(lists={ASSIGNMENTS: _list, EXEMPTIONS: _list})
