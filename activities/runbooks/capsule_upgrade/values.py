"""Carries a release's Helm values to a later chart, so that they mean there what they meant before."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from activities.runbooks.capsule_upgrade.hops import crosses
from shared.kube.client import Json

_GROUPS = "manager.options.capsuleUserGroups"
_REPLICATED = "webhooks.hooks.tenantResourceObjects"
_HOOKS = ["cordoning", "defaults", "ingresses", "namespaceOwnerReference", "namespaces", "networkpolicies", "nodes"]
_HOOKS += ["persistentvolumeclaims", "pods", "services", "tenantResourceObjects", "tenants"]
# One chart's values.yaml lists the first and no template reads it. With the second it is the other way round.
_WRONGLY_LISTED = {"manager.imagePullSecrets", "imagePullSecrets"}
# For values that have no exact successor, so that a person has to choose.
NEAREST = {
    "manager.options.capsuleUserGroup": _GROUPS,
    "manager.options.allowIngressHostnameCollision": "each Tenant's ingressOptions.hostnameCollisionScope",
    "webhooks.hooks.namespace": "webhooks.hooks.namespaces",
    "webhooks.hooks.tenantLabel": "webhooks.hooks.metadata",
    "webhooks.hooks.networkpolicies": "webhooks.hooks.managed",
}


def value_at(values: Json, path: str) -> Any:
    found: Any = values
    for name in path.split("."):
        found = found.get(name) if isinstance(found, dict) else None
    return found


def _take(values: Json, path: str) -> Any:
    parent, _, name = path.rpartition(".")
    holder = value_at(values, parent) if parent else values
    return holder.pop(name, None) if isinstance(holder, dict) else None


def _default(values: Json, path: str, value: Any) -> None:
    """What the user has set there already stands."""
    *parents, name = path.split(".")
    for parent in parents:
        if not isinstance(values.get(parent), dict):
            values[parent] = {}
        values = values[parent]
    values[name] = _under(values.get(name), value)


def _under(given: Any, value: Any) -> Any:
    if isinstance(given, dict) and isinstance(value, dict):
        return value | {name: _under(item, value.get(name)) for name, item in given.items()}
    return copy.deepcopy(value) if given is None else given


@dataclass(frozen=True)
class Carry:
    # The version of Capsule whose chart made it necessary.
    since: str
    # For the plan. It names keys, and never the user's values.
    what: str
    edit: Callable[[Json], None]


def _moved(since: str, old: str, new: str) -> Carry:
    def edit(values: Json) -> None:
        if (value := _take(values, old)) is not None:
            _default(values, new, value)

    return Carry(since, f"{old} becomes {new}", edit)


def _copied(since: str, old: str, new: str) -> Carry:
    def edit(values: Json) -> None:
        if value := value_at(values, old):
            _default(values, new, value)

    return Carry(since, f"{old} is copied to {new}", edit)


def _kept(since: str, path: str, former_default: Any, only_with: str | None = None) -> Carry:
    def edit(values: Json) -> None:
        if only_with is None or value_at(values, only_with):
            _default(values, path, former_default)

    return Carry(since, f"{path} keeps its former default", edit)


def _list_the_group(values: Json) -> None:
    if group := _take(values, "manager.options.capsuleUserGroup"):
        _default(values, _GROUPS, [group])


def _split_image(image: str, values: Json) -> None:
    """The chart now puts a registry in front of the repository."""
    repository = value_at(values, f"{image}.repository")
    if not isinstance(repository, str) or value_at(values, f"{image}.registry"):
        return
    _take(values, f"{image}.repository")
    # Capsule publishes no later image under its former name.
    if repository.removeprefix("docker.io/").removeprefix("quay.io/") != "clastix/capsule":
        host, _, rest = repository.partition("/")
        has_host = rest and ("." in host or ":" in host or host == "localhost")
        registry, repository = (host, rest) if has_host else ("docker.io", repository)
        _default(values, image, {"registry": registry, "repository": repository})


def _guard_replications(values: Json) -> None:
    """The chart would lay these over the settings of another webhook. Replicated objects have another label now."""
    _take(values, f"{_REPLICATED}.objectSelector")
    if settings := _take(values, _REPLICATED):
        _default(values, "webhooks.hooks.replications", settings)


def _drop_the_default_port(values: Json) -> None:
    """It is now the port that the controller binds too, which is not root."""
    if value_at(values, "webhooks.service.port") in (443, "443"):
        _take(values, "webhooks.service.port")


def _name_the_users(values: Json) -> None:
    """The default of `users` would add a group to the release's own. An empty list does not render in 0.14."""
    if (groups := value_at(values, _GROUPS)) is not None:
        users = [{"kind": "Group", "name": group} for group in groups]
        names = [{"kind": "User", "name": name} for name in value_at(values, "manager.options.userNames") or []]
        _default(values, "manager.options.users", users or names)
    elif value_at(values, "manager.options.users") is not None:
        _default(values, _GROUPS, ["projectcapsule.dev"])


CARRIES = [
    Carry("0.1.3", f"manager.options.capsuleUserGroup becomes {_GROUPS}", _list_the_group),
    *(
        Carry("0.4.0", f"{image}.repository gives its host to {image}.registry", partial(_split_image, image))
        for image in ("manager.image", "jobs.image")
    ),
    *(_moved("0.7.0", f"webhooks.{name}", f"webhooks.hooks.{name}") for name in _HOOKS),
    *(
        _moved("0.7.0", f"{kind}WebhooksTimeoutSeconds", f"webhooks.{kind}WebhooksTimeoutSeconds")
        for kind in ("mutating", "validating")
    ),
    _kept("0.7.0", _GROUPS, ["capsule.clastix.io"]),
    _kept("0.7.0", "serviceAccount.name", "capsule"),
    _copied("0.7.0", "tolerations", "jobs.tolerations"),
    _moved("0.7.3", "jobs", "global.jobs.kubectl"),
    _copied("0.7.3", "imagePullSecrets", "global.jobs.kubectl.imagePullSecrets"),
    _moved("0.10.1", "serviceMonitor", "monitoring.serviceMonitor"),
    _kept("0.11.0", "webhooks.hooks.nodes.enabled", True),
    _kept("0.11.0", "monitoring.dashboards.operator.enabled", True, only_with="monitoring.dashboards.enabled"),
    Carry("0.12.0", "manager.options.users names the same users as before", _name_the_users),
    Carry("0.13.0", f"{_REPLICATED} becomes replications, without its objectSelector", _guard_replications),
    Carry("0.13.0", "webhooks.service.port is left to the chart", _drop_the_default_port),
    _kept("0.13.0", "tls.enableController", True),
    _kept("0.13.0", "tls.create", True),
    _kept("0.13.0", "certManager.generateCertificates", False),
    *(
        _kept(
            "0.14.0",
            f"rbac.{role}.labels",
            {"rbac.authorization.k8s.io/aggregate-to-admin": "true"},
            only_with=f"rbac.{role}.create",
        )
        for role in ("resources", "resourcepoolclaims")
    ),
]


@dataclass(frozen=True)
class Carried:
    values: Json
    changes: list[str]


def carry(values: Json, start: str, end: str) -> Carried:
    changes = []
    for rule in (rule for rule in CARRIES if crosses(start, end, rule.since)):
        before, values = values, copy.deepcopy(values)
        rule.edit(values)
        changes += [rule.what] if values != before else []
    return Carried(values, changes)


def dropped(values: Json, old: Json, new: Json, above: str = "") -> Iterator[str]:
    """What is set and would be ignored. Only keys that the old chart defines, so that none of the user's is named."""
    for name in sorted(values.keys() & old.keys()):
        path = f"{above}{name}"
        if name not in new:
            if values[name] != old[name] and path not in _WRONGLY_LISTED:
                yield path
        elif all(isinstance(side[name], dict) and side[name] for side in (values, old, new)):
            yield from dropped(values[name], old[name], new[name], f"{path}.")
