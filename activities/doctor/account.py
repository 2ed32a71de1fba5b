"""What can be checked before anything is deployed: the sign-in, the subscriptions and the role files."""

from collections.abc import Mapping
from fnmatch import filter as matching

from activities.doctor.check import DoctorCheck, Unwell, examine
from shared.arm.client import Arm
from shared.models.failure import NotFound
from shared.roles import RoleFile, role_files
from shared.text import counted, some_of

_REACH_ARM = "Check CUTOVER_ARM_ENDPOINT, and that a firewall or a proxy lets requests through to it."


def check_account(arm: Arm) -> list[DoctorCheck]:
    return [
        examine("sign-in", lambda: sign_in(arm), f"Run `az login` for the right cloud and tenant. {_REACH_ARM}"),
        examine("subscriptions", lambda: subscriptions(arm), _REACH_ARM),
        examine(
            "role-actions",
            lambda: role_actions(arm, role_files()),
            f"Sign in as somebody who has Microsoft.Authorization/providerOperations/read. {_REACH_ARM}",
        ),
    ]


def sign_in(arm: Arm) -> str:
    next(arm.list("/subscriptions"), None)
    return f"Azure takes the token of the object id {arm.own_object_id()}."


def subscriptions(arm: Arm) -> str:
    ids = usable_subscriptions(arm)
    return f"{counted(len(ids), 'subscription')} can be used: {some_of(ids)}."


def usable_subscriptions(arm: Arm) -> list[str]:
    """All of CUTOVER_SUBSCRIPTIONS, or without that setting all that are enabled. Never none."""
    states = {item["subscriptionId"].lower(): item.get("state") for item in arm.list("/subscriptions")}
    enabled = sorted(found for found, state in states.items() if state in {"Enabled", "PastDue"})
    if unusable := sorted(arm.limit.allowed.difference(enabled)):
        causes = [f"{found} is {states.get(found) or 'not visible'}" for found in unusable]
        raise Unwell(
            f"Of CUTOVER_SUBSCRIPTIONS, {some_of(causes, 10)}.",
            "Correct the id, or have the subscription enabled. One that is not visible is in another tenant, or "
            "this identity has no role in it: for the app, `azd up` assigns them in each of SUBSCRIPTIONS.",
        )
    if not enabled:
        raise Unwell(
            "No enabled subscription is visible.",
            "Run `az login --tenant TENANT` for the clusters' tenant, or have a role assigned in their subscription.",
        )
    return list(filter(arm.limit.allows, enabled))


def role_actions(arm: Arm, roles: Mapping[str, RoleFile]) -> str:
    """Azure refuses a whole role over one action that matches none of its operations."""
    wanted: dict[tuple[str, bool], list[str]] = {}
    for name, role in roles.items():
        for is_data, actions in ((False, role.actions + role.not_actions), (True, role.data_actions)):
            for action in actions:
                wanted.setdefault((action, is_data), []).append(name)
    offered = {provider: _operations(arm, provider) for provider in sorted({_provider(key[0]) for key in wanted})}
    absent = {
        action: names
        for (action, is_data), names in wanted.items()
        if not matching(offered[_provider(action)][is_data], action.lower())
    }
    if unknown := [
        f"{action} (in {', '.join(names)})"
        for action, names in absent.items()
        if not all(action in roles[name].unlisted for name in names)
    ]:
        raise Unwell(
            f"Azure's list of operations lacks {some_of(unknown, 10, '; ')}.",
            "`azd up` fails with InvalidActionOrNotAction on such a role. In infra/roles, put in the action's place "
            "what `az provider operation show --namespace PROVIDER` lists, or leave its runbook out of RUNBOOKS.",
        )
    known = f"Azure lists {len(wanted) - len(absent)} of the {len(wanted)} actions in {counted(len(roles), 'role')}."
    return f"{known} Roles are known to take the rest: {', '.join(absent)}." if absent else known


def _provider(action: str) -> str:
    return action.partition("/")[0]


def _operations(arm: Arm, provider: str) -> dict[bool, list[str]]:
    """By whether they are data actions."""
    try:
        # The route lies above all subscriptions.
        found = arm.authorization("").provider_operations_metadata.get(provider)
    except NotFound:
        return {False: [], True: []}
    listed = [operation for part in (found, *(found.resource_types or [])) for operation in part.operations or []]
    return {kind: [item.name.lower() for item in listed if bool(item.is_data_action) == kind] for kind in (False, True)}
