"""The events of a scenario, as short calls."""

from tests.support.worlds import API_SUBNET, CLUSTER, DELEGATED

THE_CLUSTER = "/managedClusters/shop-prod$"
STOP = {"request": {"method": "POST", "path": f"{CLUSTER}/stop"}}
START = {"request": {"method": "POST", "path": f"{CLUSTER}/start"}}
DELETE = {"request": {"method": "DELETE", "path": CLUSTER}}
ABORT, PAUSE, RESUME, VOUCH = ({"command": name} for name in ("abort", "pause", "resume", "done-by-hand"))
PARKED = {"when": {"state": "needs_attention"}}
AWAITING_WINDOW = {"when": {"state": "awaiting_window"}}


def at(step, status="running"):
    return {"when": {"step": step, "status": status}}


def after(minutes):
    return {"after_minutes": minutes}


def answer(method, path, status, code="ServiceUnavailable", **more):
    body = {"error": {"code": code, "message": "Simulated."}}
    return {"answer": {"method": method, "path": path, "status": status, "body": body} | more}


def outage(of, minutes):
    return {"outage": {"of": of, "minutes": minutes}}


def update(path=CLUSTER, **merge):
    return {"request": {"method": "PUT", "path": path, "merge": merge}}


def assign(identity, replacing=None):
    identities = {identity: {}} | ({replacing: None} if replacing else {})
    return update(identity={"type": "UserAssigned", "userAssignedIdentities": identities})


def make_subnet(cidr, delegations=DELEGATED):
    return update(API_SUBNET, properties={"addressPrefix": cidr, "delegations": delegations})


CONVERT = update(properties={"apiServerAccessProfile": {"enableVnetIntegration": True, "subnetId": API_SUBNET}})
