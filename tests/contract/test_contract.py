"""What every runbook of the catalog is held to: a fault at each write, a role that fits, and true docs."""

import re

import pytest

from activities.kit.checks.sets import REIMAGE, RESTART, UPDATE
from activities.kit.step import KINDS
from activities.runbooks.catalog import RUNBOOKS
from tests.contract import tables
from tests.contract.paths import contract_of
from tests.infra.roles import assert_enough_and_no_more
from tests.support.sabotage import ABORTS, FAULTS, FaultEveryWrite, Saboteur
from tests.support.sweeps import changing_calls, holds_nothing
from tests.support.worlds import CLUSTER

CONTRACTS = {name: contract_of(runbook) for name, runbook in RUNBOOKS.items()}
_UNDISTURBED = {}


def cases(wanted, faults):
    """Runs on a real control plane take seconds, so there an abort after a lost answer stands for a plain one."""
    return [
        pytest.param(path, fault, id=f"{name}: {path.name}: {fault}")
        for name, contract in CONTRACTS.items()
        for path in filter(wanted, contract.paths)
        for fault in faults
        if not (path.is_real and fault == "abort")
    ]


def struck(request, writes, turn, every):
    """Without --thorough the faults take turns: each strikes one write in `every`, and each write is struck."""
    stride = 1 if request.config.getoption("thorough") else min(writes, every)
    return range(1 + turn % stride, writes + 1, stride)


def effects(harness):
    return len(changing_calls(harness)), harness.count("conversion"), harness.count("reimage"), harness.count("stop")


def forwards(path, fixture, strike=lambda harness: None):
    harness, request = path.begin(fixture)
    saboteur = strike(harness)
    harness.migrate(**request)
    return harness, saboteur, 0


def backwards(path, fixture, strike=lambda harness: None):
    harness, request = path.begin(fixture)
    harness.approved(**request)
    harness.until(lambda run: run.is_final or path.deepest(run))
    assert not harness.run.is_final, f"The run was {harness.run.state} before `deepest` came true."
    before = len(harness.writes)
    assert harness.command("abort").status == 202
    saboteur = strike(harness)
    harness.finish()
    return harness, saboteur, before


def undisturbed(way, path, fixture):
    """How many writes there are to strike, and what they come to."""
    if (way, path) not in _UNDISTURBED:
        harness, _, before = way(path, fixture)
        assert harness.run.state == ("succeeded" if way is forwards else "rolled_back"), harness.run.reason
        assert len(harness.writes) > before
        _UNDISTURBED[way, path] = len([call for call in harness.writes[before:] if call.status < 300]), effects(harness)
    return _UNDISTURBED[way, path]


@pytest.mark.parametrize(("path", "fault"), cases(lambda path: not path.all_at_once, FAULTS + ABORTS))
def test_a_fault_at_any_write_ends_in_success_or_with_everything_undone(request, path, fault):
    writes, expected = undisturbed(forwards, path, request.getfixturevalue)
    for write in struck(request, writes, (FAULTS + ABORTS).index(fault), 4):
        harness, saboteur, _ = forwards(path, request.getfixturevalue, lambda it, at=write: Saboteur(it, fault, at))
        run, abort = harness.run, saboteur.abort

        assert (saboteur.struck, harness.is_running(), holds_nothing(harness)) == (True, True, True), write
        if abort is None or abort.status == 409:
            assert (run.state, effects(harness)) == ("succeeded", expected), (write, run.reason)
            assert abort is None or any(step.effect == "permanent" or step.owes for step in run.plan.steps)
            path.succeeded(harness)
            continue
        assert (run.state, abort.status, effects(harness)[1:]) == ("rolled_back", 202, (0, 0, 0)), (write, run.reason)
        assert ("These permanent steps stay" in run.reason) == bool(run.permanent_changes())
        if run.permanent_changes() and not path.deepest:
            assert len(harness.writes) == write
        else:
            path.undone(harness)


@pytest.mark.parametrize(("path", "fault"), cases(lambda path: path.deepest, FAULTS))
def test_a_fault_at_any_write_of_the_way_back_still_undoes_everything(request, path, fault):
    writes, expected = undisturbed(backwards, path, request.getfixturevalue)
    for write in struck(request, writes, FAULTS.index(fault), 4):
        harness, saboteur, _ = backwards(path, request.getfixturevalue, lambda it, at=write: Saboteur(it, fault, at))

        assert (saboteur.struck, harness.run.state, effects(harness)) == (True, "rolled_back", expected), write
        assert holds_nothing(harness)
        path.undone(harness)


@pytest.mark.parametrize(("path", "fault"), cases(lambda path: path.all_at_once, FAULTS))
def test_a_fault_at_every_write_of_one_run_ends_in_success(request, path, fault):
    harness, faults, _ = forwards(path, request.getfixturevalue, lambda harness: FaultEveryWrite(harness, fault))

    written = {progress.id for progress in harness.run.steps if progress.changed_at}
    assert {step for step, *_ in faults.struck} == written
    assert (faults.count(helms=True) > 0) == (harness.run.runbook == "capsule-upgrade")
    path.succeeded(harness)


@pytest.mark.parametrize(("path", "fault"), cases(lambda path: not path.is_real, ["none"]))
def test_it_names_the_checks_of_what_it_does_to_the_cluster(request, path, fault):
    harness, _, _ = forwards(path, request.getfixturevalue)

    named = {check.id for check in RUNBOOKS[harness.run.runbook].checks}
    # A node disruption policy holds up no upgrade.
    of_nodes = [check for check in REIMAGE if check.id != "node-disruption-policy" or not harness.count("pool upgrade")]
    for happening, checks in {"reimage": of_nodes, "pool upgrade": of_nodes, "stop": RESTART}.items():
        assert not harness.count(happening) or {check.id for check in checks} <= named
    assert not harness.sent(CLUSTER, "PUT") or {check.id for check in UPDATE} <= named
    is_declared = any(getattr(KINDS[step.kind], "reimages", False) for step in harness.run.plan.steps)
    assert is_declared == bool(harness.count("reimage"))


@pytest.mark.parametrize("name", RUNBOOKS)
def test_its_role_is_enough_for_every_path_and_has_nothing_to_spare(request, name):
    assert_enough_and_no_more(name, CONTRACTS[name].use_role, request.getfixturevalue)


@pytest.mark.parametrize("name", RUNBOOKS)
def test_its_page_has_the_outline_and_its_tables_are_current(name):
    page, current = tables.page_of(RUNBOOKS[name]), tables.current_pages()
    headings = re.findall(r"^## (.+)", page.read_text(), re.MULTILINE)

    assert headings == tables.OUTLINE
    assert all(field.description for field in RUNBOOKS[name].parameters.model_fields.values())
    assert [path.name for path in (page, tables.CHECKS_PAGE) if path.read_text() != current[path]] == [], "make docs"
