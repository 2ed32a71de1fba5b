"""The engine's history goes with its record."""

from datetime import timedelta

import pytest

from tests.support.fleets import Fleet, RolloutHarness


def instances(harness):
    return {state.instance_id for state in harness.engine.get_all_orchestration_states()}


def rejected(harness, **options):
    harness.open(**options)
    harness.decide("reject")
    return harness.finish().id


def is_stored(harness, run_id):
    return harness.call("GET", f"runs/{run_id}").status == 200


def wait(harness, hours):
    harness.clock.sleep(3600 * hours)
    harness.host.run_until(lambda: True, timedelta())


@pytest.fixture
def app(harness, shop):
    shop.lean().sibling("other")
    started = harness(retention_days=1)
    started.host.backend.keeps_finished_children = True
    return started


def test_a_rollout_its_runs_and_their_steps_leave_no_history(harness):
    harness = harness(Fleet(1), retention_days=1, grant_settle_minutes=0)
    harness.host.backend.keeps_finished_children = True
    RolloutHarness(harness).play()
    wait(harness, 23)
    assert len(instances(harness)) > 10

    wait(harness, 2)

    assert instances(harness) == set()


def test_the_history_of_a_run_that_is_kept_stays(app):
    old = rejected(app)
    wait(app, 20)
    rejected(app, cluster="other")
    before = instances(app)

    wait(app, 5)

    assert instances(app) == {instance for instance in before if not instance.startswith(old)} != set()
    assert instances(app) != before


def test_a_record_outlives_a_history_that_could_not_be_purged(app):
    run_id = rejected(app)
    app.outages.begin("engine", 26 * 60)
    wait(app, 25)
    assert is_stored(app, run_id)

    wait(app, 2)

    assert (is_stored(app, run_id), instances(app)) == (False, set())


def test_an_orchestration_that_never_ended_is_ended_first(app):
    app.open()
    app.engine.suspend_orchestration(app.run.sleep.instance)
    app.decide("reject")
    app.until_state("rejected")
    wait(app, 25)
    assert is_stored(app, app.id)

    wait(app, 1)

    assert (is_stored(app, app.id), instances(app)) == (False, set())
