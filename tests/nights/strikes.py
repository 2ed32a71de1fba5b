"""Draws a night: two or three strikes, as faults of the simulator and events of a scenario."""

from dataclasses import dataclass, field

from aks_cutover.simulator.faults import GUESSES
from tests.support.scenarios import (
    ABORT,
    CONVERT,
    DELETE,
    PAUSE,
    RESUME,
    START,
    STOP,
    THE_CLUSTER,
    VOUCH,
    after,
    answer,
    at,
    outage,
    update,
)
from tests.support.worlds import GROUP, IDENTITIES, IDENTITY, NETWORK_GROUP

THEIRS = f"{IDENTITIES}/platform-mi"
LOCKS = [f"{scope}/providers/Microsoft.Authorization/locks/freeze" for scope in (GROUP, NETWORK_GROUP)]
LONGEST_MINUTES = 240
_REQUESTS = [
    (None, ""),
    ("GET", ""),
    ("GET", THE_CLUSTER),
    ("GET", "/operation"),
    ("GET", "/roleAssignments|/subnets/|/applicationGateways/|/publicIPAddresses/"),
    ("PUT", ""),
    ("PUT", THE_CLUSTER),
    ("POST", ""),
    ("POST", "/stop|/start"),
    ("DELETE", ""),
]


@dataclass
class Draw:
    faults: list[str] = field(default_factory=list)
    events: list[dict] = field(default_factory=list)
    # Every strike is a fault that is over in under ten minutes.
    is_brief: bool = True


def _azure_fault(rng, minutes):
    method, path = rng.choice(_REQUESTS)
    return rng.choice(
        [
            answer(method, path, rng.choice([500, 502, 503, 504, 408]), minutes=minutes),
            answer(method, path, 429, "TooManyRequests", headers={"Retry-After": 30}, minutes=minutes),
            answer(method, path, 401, "ExpiredAuthenticationToken", minutes=minutes),
            answer(method, path, 503, lost=True, minutes=minutes),
            answer(rng.choice(["PUT", "POST"]), "", 409, "OperationNotAllowed", minutes=minutes),
            answer("POST", "/stop|/start", 202, body=None, minutes=minutes),
            answer("GET", rng.choice([THE_CLUSTER, ""]), 404, "ResourceNotFound", minutes=minutes),
            answer("GET", path, 403, "AuthorizationFailed", minutes=minutes),
            answer("GET", THE_CLUSTER, 200, body={}, minutes=minutes),
            answer("GET", "/operations/", 200, body={"status": "InProgress"}, minutes=minutes),
        ]
    )


def _fault(rng, minutes):
    lost = outage(rng.choice(["token", "store", "engine", "kubernetes"]), minutes)
    return [_azure_fault(rng, minutes) if rng.random() < 0.6 else lost]


def _brief_fault(rng):
    return _fault(rng, rng.choice([0.1, 1, 3, 6, 9.9]))


def _lasting_fault(rng):
    minutes = rng.choice([20, 100, LONGEST_MINUTES])
    refusal = answer(rng.choice(["PUT", "POST", "DELETE", None]), "", 403, "RequestDisallowedByPolicy", minutes=minutes)
    lie = answer("GET", "/operations/", 200, body={"status": rng.choice(["Succeeded", "Failed"])}, minutes=minutes)
    return rng.choice([[refusal], [lie], _fault(rng, minutes), _fault(rng, minutes)])


def _assign(identity):
    others = {name: None for name in (IDENTITY, THEIRS, f"{IDENTITIES}/own") if name != identity}
    return update(identity={"type": "UserAssigned", "userAssignedIdentities": {identity: {}} | others})


def _outside_change(rng):
    lock = {"method": "PUT", "path": rng.choice(LOCKS), "body": {"properties": {"level": "ReadOnly"}}}
    return rng.choice(
        [
            [STOP],
            [STOP],
            [STOP, START | after(rng.choice([2, 16]))],
            [START],
            [update(tags={"touched": "by hand"})],
            [_assign(THEIRS)],
            [_assign(IDENTITY)],
            [_assign(IDENTITY), CONVERT | after(2)],
            [_assign(IDENTITY), CONVERT | after(2), STOP | after(6), START | after(16)],
            [{"request": lock}],
            [DELETE],
            [DELETE, update() | after(rng.choice([3, 30]))],
        ]
    )


def _command(rng):
    return rng.choice([[ABORT], [ABORT], [PAUSE], [PAUSE, RESUME | after(rng.choice([1, 45, 200]))], [RESUME], [VOUCH]])


def draw(rng, step_ids):
    """A quarter of the nights have brief faults only. Each strike is aimed at a run that is still open."""
    kinds = [_brief_fault] if rng.random() < 0.25 else [_brief_fault, _lasting_fault, _outside_change, _command, None]
    night, chosen = Draw(), rng.choices(kinds, k=rng.choice([2, 3]))
    positions = sorted(rng.choices(range(len(step_ids) - 1), k=len(chosen)))
    # Until something may have held the run up, it is certain to reach each later step.
    is_on_course = None not in chosen
    for kind, position in zip(chosen, positions, strict=True):
        night.is_brief &= kind is _brief_fault
        if kind is None:
            troubles = ["throttle", "lost-response", "convert-fails", "start-no-capacity"]
            night.faults.append(rng.choice(GUESSES + troubles))
            continue
        first, *rest = kind(rng)
        if is_on_course or not night.events:
            # A step is often in the middle of its write a moment after the one before it is done.
            first = first | at(step_ids[position], "done") | after(rng.choice([0, 0, 0.01, 0.01, 0.3, 2]))
        else:
            first = first | after(rng.choice([0, 0.05, 0.5, 2, 2, 5, 12, 25, 70]))
        is_on_course &= kind is _brief_fault
        night.events += [first, *rest]
    return night
