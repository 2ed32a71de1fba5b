"""Rights, locks, identities and role assignments."""

import re
from collections.abc import Iterator
from datetime import timedelta
from uuid import UUID

from aks_cutover.simulator import tokens
from aks_cutover.simulator.conditions import Attributes
from aks_cutover.simulator.provider import Context, Provider
from aks_cutover.simulator.wire import Json, Request, Response, arm_error, at, scope_of, type_of, under
from aks_cutover.simulator.world import TENANT, World, guid, timestamp
from aks_cutover.simulator.world_file import Right

ASSIGNMENTS = "microsoft.authorization/roleassignments"
IDENTITIES = "microsoft.managedidentity/userassignedidentities"
DEFINITIONS = "microsoft.authorization/roledefinitions"
LOCKS = "microsoft.authorization/locks"
NETWORK_CONTRIBUTOR = "4d97b98b-1d4f-4787-a291-c67834d212e7"
# Contributor and Owner.
MAY_DO_ANYTHING = {"b24988ac-6180-42a0-ab88-20f7382dd24c", "8e3af657-a8ff-443c-a75c-2fe8c4bcb635"}
MAY_WRITE_NETWORKS = {NETWORK_CONTRIBUTOR, *MAY_DO_ANYTHING}
# Recorded: a new identity was unknown to role assignments for this long.
_REPLICATION = timedelta(seconds=18)


def rights_at(world: World, scope: str) -> list[Right]:
    rights = world.simulation.rights
    return (
        [Right(scope="/", actions=["*"])]
        if rights is None
        else [right for right in rights if under(scope, right.scope)]
    )


def permissions_at(world: World, scope: str) -> list[Json]:
    """Documented: the answer has no field for the condition on an assignment."""
    # A world that does not speak of data actions enforces none, and this answer has to agree with that.
    unsaid = [] if world.simulation.limits_kubernetes else ["*"]
    return [
        right.model_dump(by_alias=True, exclude={"scope", "condition"}) | {"dataActions": right.data_actions or unsaid}
        for right in rights_at(world, scope)
    ]


def may(world: World, action: str, scope: str, attributes: Attributes | None = None) -> bool:
    return any(right.allows(action, attributes or {}) for right in rights_at(world, scope))


def require(
    world: World, action: str, scope: str, code: str = "AuthorizationFailed", attributes: Attributes | None = None
) -> None:
    if not may(world, action, scope, attributes):
        raise arm_error(403, code, f"The caller may not perform '{action}' over scope '{scope}'.")


def attributes_of(world: World, request: Request) -> Attributes:
    """What a condition sees: the request's body when a role is assigned, and the assignment when it is removed."""
    if type_of(request.path) != ASSIGNMENTS:
        return {}
    source, body = ("resource", world.find(request.path)) if request.method == "DELETE" else ("request", request.body)
    values = {
        "roledefinitionid": _role(body or {}),
        "principalid": _principal(body or {}),
        "principaltype": at(body, "properties", "principalType"),
    }
    return {f"@{source}[{ASSIGNMENTS}:{name}]": str(value) for name, value in values.items() if value}


def respect_locks(world: World, method: str, resource: str) -> None:
    """Documented: a ReadOnly lock stops every POST too. No lock stops a change to a lock."""
    if type_of(resource) == LOCKS:
        return
    for lock in world.all(LOCKS):
        stops = at(lock, "properties", "level") == "ReadOnly" or method == "DELETE"
        if stops and under(resource, scope_of(lock["id"])):
            raise arm_error(409, "ScopeLocked", f"'{resource}' is locked by '{lock['id']}'.")


def can_join(world: World, principal: str, subnet_id: str) -> bool:
    return holds(world, principal, MAY_WRITE_NETWORKS, subnet_id)


def holds(world: World, principal: str, roles: set[str], resource: str) -> bool:
    """Whether one of the roles is in force for the principal on the resource."""
    now = world.now()
    return any(
        _principal(held) == principal.lower()
        and _role(held) in roles
        and under(resource, scope_of(held["id"]))
        and world.memory.in_force_at.get(held["id"].lower(), now) <= now
        for held in world.around(ASSIGNMENTS, resource)
    )


def put_identity(world: World, resource_id: str, body: Json) -> Response:
    if not body.get("location"):
        raise arm_error(400, "LocationRequired", "An identity needs a location.")
    existing = world.find(resource_id)
    properties = at(existing, "properties") or {"tenantId": TENANT, "principalId": guid(), "clientId": guid()}
    identity = {
        "location": body["location"],
        "tags": body.get("tags") or {},
        # Recorded: this provider answers with `resourcegroups`.
        "id": re.sub("(?i)/resourcegroups/", "/resourcegroups/", resource_id),
        "name": resource_id.rsplit("/", 1)[1],
        "type": "Microsoft.ManagedIdentity/userAssignedIdentities",
        "properties": properties,
    }
    world.put(identity)
    if existing:
        return Response(200, identity)
    world.memory.in_force_at[properties["principalId"]] = world.now() + _REPLICATION
    return Response(201, identity, {"Location": identity["id"]})


def put_assignment(context: Context, request: Request) -> Response:
    world, resource_id, body = context.world, request.path, request.body
    scope, now = scope_of(resource_id), world.now()
    if not (_principal(body) and _role(body)):
        raise arm_error(400, "InvalidRequestContent", "A role assignment needs a principal and a role.")
    if "/providers/" in scope.lower() and scope.lower().startswith("/subscriptions/"):
        world.get(scope)
    if not at(body, "properties", "principalType") and world.memory.in_force_at.get(_principal(body), now) > now:
        raise arm_error(400, "PrincipalNotFound", f"Principal {_principal(body)} is not in the directory yet.")
    for held in world.around(ASSIGNMENTS, resource_id):
        alike = (_principal(held), _role(held), scope_of(held["id"]).lower()) == (
            _principal(body),
            _role(body),
            scope.lower(),
        )
        if held["id"].lower() == resource_id.lower() and alike:
            return Response(200, held)
        if held["id"].lower() == resource_id.lower():
            raise arm_error(400, "RoleAssignmentUpdateNotPermitted", "An assignment cannot be changed.")
        if alike:
            raise arm_error(409, "RoleAssignmentExists", "The role assignment already exists.")
    assignment = {
        "properties": body["properties"] | {"scope": scope, "createdOn": timestamp(now), "updatedOn": timestamp(now)},
        "id": resource_id,
        "type": "Microsoft.Authorization/roleAssignments",
        "name": resource_id.rsplit("/", 1)[1],
    }
    world.put(assignment)
    delay = timedelta(seconds=context.faults.grant_seconds or world.simulation.seconds.grant)
    world.memory.in_force_at[resource_id.lower()] = now + delay
    return Response(201, assignment)


def list_assignments(world: World, request: Request) -> list[Json]:
    """Documented: those at, above and below the scope."""
    scope = scope_of(request.path)
    wanted = re.fullmatch(r"principalId eq '?([^']+)'?", request.query.get("$filter", ""))
    return [
        held
        for held in [*world.around(ASSIGNMENTS, scope), *_conditional_rights(world, wanted[1] if wanted else "")]
        if (wanted is None or _principal(held) == wanted[1].lower())
        and (under(held["id"], scope) or under(scope, scope_of(held["id"])))
    ]


def definition(world: World, resource_id: str) -> Json:
    """Unless the world has the role, it exists if something is assigned it, and its name is made up."""
    role = resource_id.rsplit("/", 1)[1].lower()
    if world.find(resource_id) or not any(_role(held) == role for held in world.all(ASSIGNMENTS)):
        return world.get(resource_id)
    return {"id": resource_id, "name": role, "properties": {"roleName": f"Simulated role {role}"}}


def _conditional_rights(world: World, principal: str) -> Iterator[Json]:
    """A caller finds the conditions on its rights by listing its own assignments."""
    if principal not in {tokens.APP_OBJECT_ID, tokens.CLI_OBJECT_ID}:
        return
    for number, right in enumerate(world.simulation.rights or []):
        if right.condition:
            name, provider = UUID(int=number), f"{right.scope.rstrip('/')}/providers/Microsoft.Authorization"
            properties = {"principalId": principal, "scope": right.scope, "condition": right.condition}
            yield {
                "id": f"{provider}/roleAssignments/{name}",
                "properties": properties | {"roleDefinitionId": f"{provider}/roleDefinitions/{name}"},
            }


def _put_lock(context: Context, request: Request) -> Response:
    world, scope = context.world, scope_of(request.path)
    if at(request.body, "properties", "level") not in {"CanNotDelete", "ReadOnly"}:
        raise arm_error(400, "InvalidLockLevel", "A lock's level is CanNotDelete or ReadOnly.")
    if "/providers/" in scope.lower():
        world.get(scope)
    status = 200 if world.find(request.path) else 201
    name = request.path.rsplit("/", 1)[1]
    lock = {"properties": request.body["properties"], "id": request.path, "type": "Microsoft.Authorization/locks"}
    world.put(lock | {"name": name})
    return Response(status, world.get(request.path))


def _principal(assignment: Json) -> str:
    return str(at(assignment, "properties", "principalId") or "").lower()


def _role(assignment: Json) -> str:
    return str(at(assignment, "properties", "roleDefinitionId") or "").rsplit("/", 1)[-1].lower()


def _delete(context: Context, request: Request) -> Response:
    body = context.world.find(request.path)
    context.world.delete(request.path)
    return Response(200, body if type_of(request.path) == ASSIGNMENTS else None) if body else Response(204)


PROVIDER = Provider(
    writes={
        ("PUT", IDENTITIES): lambda context, request: put_identity(context.world, request.path, request.body),
        ("PUT", ASSIGNMENTS): put_assignment,
        ("PUT", LOCKS): _put_lock,
        **{("DELETE", kind): _delete for kind in (IDENTITIES, ASSIGNMENTS, LOCKS)},
    },
    lists={ASSIGNMENTS: list_assignments},
)
