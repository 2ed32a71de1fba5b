"""Somebody else changes the pools, or answers late."""

import pytest

from tests.support.pools import UPGRADE, assert_rolled_back, assert_upgraded, cordoned, pools
from tests.support.scenarios import ABORT, PARKED, PAUSE, RESUME, after, answer, at, update
from tests.support.team import freeze, thaw
from tests.support.worlds import CLUSTER

QUICK = UPGRADE | {"batch_size": 2, "batch_soak_minutes": 0, "pool_soak_minutes": 0}
THEIRS = {"count": 1, "vmSize": "Standard_E8ds_v5", "mode": "User", "tags": {"owner": "data-team"}}


@pytest.mark.parametrize(("lost", "then"), [(False, [PAUSE, ABORT | after(1)]), (True, [ABORT | PARKED])])
def test_an_abort_leaves_a_pool_that_somebody_else_made_after_the_runs_write_failed(real, lost, then):
    harness = real()
    failing = answer("PUT", "/apps2$", 503, lost=lost, minutes=0.01) | at("hold-autoscaler", "done")

    run = harness.through(
        failing, update(f"{CLUSTER}/agentPools/apps2", properties=THEIRS) | at("create-green"), *then, **QUICK
    )

    assert (run.state, pools(harness)["apps2"]["tags"], cordoned(harness)) == ("rolled_back", THEIRS["tags"], [])
    assert "apps2" in run.reason


@pytest.mark.parametrize(("faults", "status"), [(None, 409), ("lost-response", 202)])
def test_an_upgrade_of_the_control_plane_is_seen_to_its_end(real, shop, faults, status):
    shop.simulation["seconds"] = {"update": 600}
    harness = real(faults=faults)
    harness.approved(**QUICK, kubernetes_version="1.35.0")
    harness.until_step("upgrade-control-plane")

    assert harness.command("abort").status == status

    assert (harness.wait(minutes=9).is_final, harness.run.holds_lock) == (False, True)
    assert harness.until(lambda run: run.progress("upgrade-control-plane").ended_at) and harness.is_running()


def test_the_runs_own_pool_is_removed_though_every_answer_was_lost(real):
    harness = real(faults="lost-response")

    harness.through(ABORT | at("second-approval"), **QUICK | {"batch_size": 1})

    assert_rolled_back(harness)


@pytest.mark.parametrize(
    ("window", "ends", "names"),
    [(None, "rolled_back", ["system", "apps"]), ("Mon 12:00-12:30 UTC", "paused", ["system", "apps", "apps2"])],
)
def test_blue_is_not_deleted_while_a_gate_fails_nor_by_a_repeated_approval(real, shop, window, ends, names):
    shop.workload("batch", 1)
    harness = real()
    harness.approved(**QUICK, window=window)
    harness.until(lambda run: run.gate)
    assert (harness.decide(gate="approval").status, harness.run.gate.id) == (202, "second-approval")
    broken = {"metadata": {"annotations": {"simulator.aks-cutover/unready-on": "apps2"}}}
    changes = {"spec": {"template": broken, "strategy": {"type": "Recreate", "rollingUpdate": None}}}
    harness.admin.request("PATCH", "/apis/apps/v1/namespaces/shop/deployments/batch", changes)
    harness.real_clusters.running[CLUSTER.lower()].plane.kubelet.expect_activity()
    harness.wait(minutes=35)

    run = harness.finish()

    assert (run.state, list(pools(harness))) == (ends, names)


def test_no_node_is_cordoned_outside_the_window_unless_a_person_says_so(real):
    harness = real(faults="bare-etag")
    late = [PAUSE | at("create-green", "done"), RESUME | after(180)]

    run = harness.through(*late, linger=0, **QUICK, window="Mon 12:00-14:00 UTC")

    assert (run.state, "window or not" in run.reason, cordoned(harness)) == ("paused", True, [])
    harness.then(RESUME, RESUME | {"when": {"state": "paused"}})
    assert_upgraded(harness)


def test_a_freeze_holds_the_next_batch_and_the_deletion_of_blue(real):
    harness = real()
    harness.approved(**QUICK | {"batch_size": 1, "batch_soak_minutes": 1})
    for step, waits_at in {"soak-1": "batch-2", "second-approval": "delete-blue"}.items():
        harness.until_step(step)
        freeze(harness)
        writes = len(harness.writes)
        assert step == "soak-1" or harness.decide().status == 202

        run = harness.wait(minutes=30)

        # Green gets its autoscaler back before the wait.
        written = [call.path.rpartition("/")[2] for call in harness.writes[writes:]]
        assert (run.state, run.next_step_id, written) == ("awaiting_window", waits_at, ["apps2"] * (step != "soak-1"))
        thaw(harness)
    harness.finish()
    assert_upgraded(harness)


def test_a_late_second_approval_tells_of_hooks_in_force_and_renews_them(real, team):
    harness = real(site=team.site(team.hook("before", body="${until}")))
    harness.approved(**QUICK)
    harness.until(lambda run: run.gate)
    harness.wait(hours=3)
    assert "HooksLeftInForce" in harness.alerts()

    harness.decide()
    run = harness.finish()

    assert (run.state, f"{run.progress('delete-blue').changed_at:%FT%TZ}" < team.calls[-1].body) == ("succeeded", True)
