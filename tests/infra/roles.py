"""Holds a role against what the simulator was asked while the app had only that role."""

import fnmatch
from contextlib import ExitStack

from aks_cutover.simulator.control_plane.plane import ControlPlane
from aks_cutover.simulator.world_file import Right
from tests.infra.compiler import ROLES, right
from tests.support.pools import move_onto
from tests.support.worlds import SUBSCRIPTION


def holding(shop, *rights):
    shop.document.setdefault("simulation", {})["rights"] = list(rights)
    # Azure records this with every assignment, and the conditions look at it.
    for body in shop.document["arm"]:
        if "/roleassignments/" in body["id"].lower():
            body["properties"].setdefault("principalType", "ServicePrincipal")
    return shop


def assert_enough_and_no_more(name, use_role, fixture):
    asked, harnesses = _watch_the_simulator(fixture("monkeypatch")), []

    def begin(shop, *, real=False, role=name, **settings):
        harnesses.append(fixture("harness")(holding(shop, right(role, SUBSCRIPTION)), **settings))
        if real:
            planes[:] = planes or [stack.enter_context(ControlPlane(fixture("tmp_path")))]
            move_onto(harnesses[-1], planes[0])
        return harnesses[-1]

    with ExitStack() as stack:
        planes = []
        use_role(begin)

    # The app gets over some refusals without a word, such as that of a list which it can do without.
    refused = {call.path for harness in harnesses for call in harness.cloud.calls if call.status == 403}
    assert refused == set(), refused
    role = ROLES[name]
    used = asked[tuple(role["actions"])]
    listed = [*role["actions"], *role["dataActions"], *role["grants"].values()]
    explained = {found for pattern in role["unexercised"] for found in fnmatch.filter(listed, pattern)}
    unused = {found for found in listed if not fnmatch.filter(used, found.lower())}
    assert unused == explained, f"Give a reason under `unexercised`, or take one out: {unused ^ explained}"


def _watch_the_simulator(monkeypatch):
    """What it looks for in each role, by the role's actions. It decides as ever."""
    seen = {}

    def watched(decide):
        def deciding(self, action, *more):
            attributes = {value for name, value in (more[0] if more else {}).items() if "roledefinitionid" in name}
            seen.setdefault(tuple(self.actions), set()).update({action.lower(), *attributes})
            return decide(self, action, *more)

        return deciding

    for name in ("allows", "allows_data"):
        monkeypatch.setattr(Right, name, watched(getattr(Right, name)))
    return seen
