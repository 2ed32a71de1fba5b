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
    make_subnet,
    outage,
    update,
)
from tests.support.worlds import GROUP, IDENTITIES, IDENTITY, NETWORK_GROUP

THEIRS = f"{IDENTITIES}/platform-mi"
LOCKS = [f"{scope}/providers/Microsoft.Authorization/locks/freeze" for scope in (GROUP, NETWORK_GROUP)]
LONGEST_MINUTES = 240


@dataclass
class Draw:
    faults: list[str] = field(default_factory=list)
    events: list[dict] = field(default_factory=list)
    # Every strike is a fault that is over in under ten minutes.
    is_brief: bool = True
    # A hook fails for long, or a freeze comes.
    has_team_trouble: bool = False


def _azure_fault(rng, requests, minutes):
    """Aimed at a request that the next step makes, or at all of its method, or at all."""
    method, path = rng.choice(requests or [("GET", THE_CLUSTER)])
    method, path = rng.choice([(method, path), (method, path), (method, ""), (None, "")])
    faults = [
        answer(method, path, rng.choice([500, 502, 503, 504, 408])),
        answer(method, path, 429, "TooManyRequests", headers={"Retry-After": 30}),
        answer(method, path, 401, "ExpiredAuthenticationToken"),
        answer(method, path, 503, lost=True),
    ]
    if method == "GET":
        faults += [answer(method, path, 403, "AuthorizationFailed")]
        faults += [answer(method, path, 404, "ResourceNotFound")] if path in {"", "/managedClusters/[^/]+$"} else []
        faults += [answer(method, THE_CLUSTER, 200, body={})]
        faults += [answer(method, "/operations/", 200, body={"status": "InProgress"})] * ("operations" in path) * 3
    elif method:
        faults += [answer(method, path, 409, "OperationNotAllowed")]
        faults += [answer(method, path, 202, body=None)] * (path in {"/stop$", "/start$"}) * 2
    return {"answer": rng.choice(faults)["answer"] | {"minutes": minutes}}


def _fault(rng, requests, minutes):
    lost = outage(rng.choice(["token", "store", "engine", "kubernetes"]), minutes)
    return [_azure_fault(rng, requests, minutes) if rng.random() < 0.6 else lost]


def _brief_fault(rng, requests):
    return _fault(rng, requests, rng.choice([0.1, 1, 3, 6, 9.9]))


def _lasting_fault(rng, requests):
    minutes = rng.choice([20, 100, LONGEST_MINUTES])
    refusal = answer(rng.choice(["PUT", "POST", "DELETE", None]), "", 403, "RequestDisallowedByPolicy", minutes=minutes)
    lie = answer("GET", "/operations/", 200, body={"status": rng.choice(["Succeeded", "Failed"])}, minutes=minutes)
    return rng.choice([[refusal], [lie], _fault(rng, requests, minutes), _fault(rng, requests, minutes)])


def _assign(identity):
    others = {name: None for name in (IDENTITY, THEIRS, f"{IDENTITIES}/own") if name != identity}
    return update(identity={"type": "UserAssigned", "userAssignedIdentities": {identity: {}} | others})


def _outside_change(rng, requests):
    if ("PUT", "/subnets/[^/]+$") in requests and rng.random() < 0.5:
        failing = answer("PUT", "/subnets/", 503, lost=rng.random() < 0.5, minutes=0.01)
        return [failing, make_subnet("10.20.4.64/28") | after(0.01), ABORT | after(rng.choice([0, 5]))]
    if ("POST", "/stop$") in requests and rng.random() < 0.7:
        unseen = [outage("token", 9)] if rng.random() < 0.5 else []
        return [*unseen, STOP, START | after(rng.choice([2, 16]))]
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


def _command(rng, requests):
    return rng.choice([[ABORT], [ABORT], [PAUSE], [PAUSE, RESUME | after(rng.choice([1, 45, 200]))], [RESUME], [VOUCH]])


def draw(rng, course):
    """A quarter of the nights have brief faults only. Each strike is aimed at a run that is still open."""
    kinds = [_brief_fault] if rng.random() < 0.25 else [_brief_fault, _lasting_fault, _outside_change, _command, None]
    harness, chosen = Draw(), rng.choices(kinds, k=rng.choice([2, 3]))
    step_ids, requests = list(course), list(course.values())
    # A strike comes as one step is done, and mostly before one that writes.
    weights = [1 + 3 * any(method != "GET" for method, _ in following) for following in requests[1:]]
    positions = sorted(rng.choices(range(len(step_ids) - 1), weights, k=len(chosen)))
    # Until something may have held the run up, it is certain to reach each later step.
    is_on_course = None not in chosen
    for kind, position in zip(chosen, positions, strict=True):
        harness.is_brief &= kind is _brief_fault
        if kind is None:
            troubles = ["throttle", "lost-response", "convert-fails", "start-no-capacity"]
            harness.faults.append(rng.choice(GUESSES + troubles))
            continue
        first, *rest = kind(rng, requests[position + 1])
        if is_on_course or not harness.events:
            # A step is often in the middle of its write a moment after the one before it is done.
            first = first | at(step_ids[position], "done") | after(rng.choice([0, 0, 0, 0, 0.01, 0.3, 2]))
        else:
            first = first | after(rng.choice([0, 0.05, 0.5, 2, 2, 5, 12, 25, 70]))
        is_on_course &= kind is _brief_fault
        harness.events += [first, *rest]
    return harness
