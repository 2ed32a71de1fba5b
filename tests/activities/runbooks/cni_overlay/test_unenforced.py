"""From the engine's removal until Cilium is there, no network policy is enforced."""

from activities.engine.offers import offers_on_run
from shared.models.record import Caller
from tests.activities.runbooks.cni_overlay.test_checks import exposed, front, ingress, peered
from tests.support.edits import add, pods
from tests.support.networks import CALICO, CILIUM, NPM, kubenet, node_subnet, policy, profile, quick
from tests.support.scenarios import ABORT, PARKED, RESUME, answer, at, update
from tests.support.team import freeze
from tests.support.worlds import CLUSTER, VNET, Shop

REMOVE, MOVE = "remove-engine", "move-to-overlay"
WINDOW, UNENFORCED = "Mon 12:00-13:30 UTC", "No network policy is enforced."


def taking(seconds):
    shop = quick(kubenet, CALICO, policy())
    shop.simulation["seconds"]["convert"] = seconds
    return shop


def deploy(app, *edits):
    shop = Shop()
    shop.objects.clear()
    for edit in edits:
        edit(shop)
    for manifest in shop.objects:
        app.world.objects(CLUSTER).put(manifest)


def offered(app, label):
    offers = offers_on_run(app.services, app.run, Caller(id="ops", name="Ops"))
    return " ".join(next(offer.consequences for offer in offers if offer.label == label))


def test_an_abort_before_the_move_puts_the_engine_back(harness):
    app = harness(quick(kubenet, CALICO))

    run = app.through(
        at(REMOVE, "done") | answer("PUT", "shop-prod$", 400, "BadRequest", minutes=1),
        PARKED | {"after_minutes": 2} | ABORT,
        **CILIUM,
    )

    assert (run.state, profile(app)["networkPolicy"], profile(app)["networkPlugin"]) == (
        "rolled_back",
        "calico",
        "kubenet",
    )
    assert run.reason.endswith("on kubenet, and Calico enforces network policies.")


def test_an_abort_after_the_move_says_that_no_policy_is_enforced(harness):
    app = harness(quick(kubenet, CALICO))

    assert app.through(at(MOVE, "done") | ABORT, **CILIUM).reason.endswith(
        "on Overlay, and no network policy is enforced."
    )


def test_while_no_policy_is_enforced_it_neither_waits_a_week_nor_leaves_the_window_unasked(harness):
    app = harness(taking(4000))

    run = app.migrate(**CILIUM, window=WINDOW)
    assert (run.state, app.count("reimage"), UNENFORCED in run.reason) == ("paused", 1, True)

    assert run.reason.startswith("Too little of the window is left")
    assert UNENFORCED not in offered(app, "Abort")
    assert (app.then(RESUME).state, app.count("reimage")) == ("paused", 2)
    assert UNENFORCED in offered(app, "Abort")
    assert app.then(RESUME).state == "succeeded"


def test_the_move_does_not_begin_unasked_if_cilium_could_not_follow(harness):
    app = harness(taking(3300))

    assert (app.migrate(**CILIUM, window=WINDOW).state, app.count("reimage")) == ("paused", 1)


def test_a_removal_that_has_failed_is_sent_again_outside_the_window_only_on_a_persons_word(harness):
    app = harness(taking(1300), faults="convert-fails")
    assert UNENFORCED in app.migrate(**CILIUM, window=WINDOW).reason
    app.wait(hours=3)

    run = app.then(RESUME)

    assert (run.state, app.count("reimage"), "window or not" in run.reason) == ("paused", 1, True)


def test_a_freeze_between_the_updates_says_so(harness):
    app = harness(taking(600))
    app.approved(**CILIUM)
    app.until_step(MOVE)
    assert UNENFORCED in offered(app, "Pause")
    freeze(app)

    run = app.wait(hours=5)

    assert (run.state, [UNENFORCED in alert.message for alert in run.alerts]) == ("awaiting_window", [True])


def test_after_a_pause_the_move_is_checked_again(harness):
    app = harness(taking(4000))
    assert app.migrate(**CILIUM, window=WINDOW).state == "paused"
    app.wait(hours=2)
    shop = taking(4000)
    peered("10.244.0.0/16")(shop)
    app.world.get(VNET)["properties"]["virtualNetworkPeerings"] = shop.vnet["properties"]["virtualNetworkPeerings"]

    run = app.then(RESUME)

    assert ("[pod-range-unusable]" in run.reason, profile(app)["networkPlugin"]) == (True, "kubenet")


def test_after_a_pause_the_move_is_not_sent_into_a_budget_that_holds(harness):
    app = harness(taking(4000))
    app.migrate(**CILIUM, window=WINDOW)
    app.wait(hours=2)
    deploy(app, pods(1), add("stuck_budget"))

    run = app.then(RESUME)

    assert ("[pdb-blocks-drain]" in run.reason, profile(app)["networkPlugin"]) == (True, "kubenet")


def test_a_hook_is_no_update_that_has_been_undone(harness, team):
    assert harness(taking(2400), site=team.site("before")).migrate(**CILIUM).state == "succeeded"


def test_after_a_pause_cilium_is_checked_again(harness):
    app = harness(taking(4000))
    app.migrate(**CILIUM, window=WINDOW)
    assert app.then(RESUME).next_step_id == "enable-cilium"
    app.wait(hours=2)
    deploy(app, front(), exposed(), ingress(**{"from": [{"podSelector": {}}]}))

    assert ("[policy-blocks-load-balancer]" in app.then(RESUME).reason, app.count("reimage")) == (True, 2)


def test_the_move_is_not_sent_if_somebody_has_put_the_engine_back(harness):
    app = harness(taking(4000))
    app.migrate(**CILIUM, window=WINDOW)
    app.then(update(properties={"networkProfile": {"networkPolicy": "calico"}}))
    app.wait(hours=5)

    assert app.then(RESUME).attention.code == "PlanChanged"


def test_a_cilium_that_has_failed_is_not_said_to_enforce(harness):
    app = harness(quick(node_subnet, NPM, policy()), faults="convert-fails")
    app.migrate(**CILIUM)

    assert "no network policy is enforced" in app.then(ABORT).reason
