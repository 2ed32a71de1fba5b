import pytest

from activities.runbooks.catalog import RUNBOOKS
from tests.activities.kit.checks.cases import (
    access,
    cluster,
    network,
    nodes,
    paths,
    references,
    reimage,
    webhooks,
    workloads,
)
from tests.support.cases import ADDITIONS
from tests.support.edits import edited

TABLES = (cluster, network, access, reimage, workloads, nodes, webhooks, paths, references)
CASES = [case for module in TABLES for case in module.table.cases]
# It reads a management cluster, and is tested with the owners.
ELSEWHERE = {"appbox-not-ready", *ADDITIONS}


def plan_of(harness, case):
    options = dict(case.options)
    shop = edited(*case.edits)
    if options.pop("migrated", False):
        app = harness(shop.lean())
        assert app.migrate().state == "succeeded"
    else:
        app = harness(shop)
    return app.plan(**options)


@pytest.mark.parametrize("case", [case for case in CASES if case.severity], ids=str)
def test_a_hazard_is_found_with_its_object_cause_and_fix(harness, case):
    plan = plan_of(harness, case)

    findings = [finding for finding in plan.findings if finding.check == case.check]
    assert [finding.severity for finding in findings[:1]] == [case.severity], plan.findings
    assert all(finding.object and finding.message and finding.fix for finding in findings)
    assert case.says in " ".join(f"{finding.object} {finding.message} {finding.fix}" for finding in findings)
    assert plan.verdict in {"blocker": ["blocked"], "unknown": ["unknown", "blocked"]}.get(
        case.severity, ["ready", "done"]
    )


@pytest.mark.parametrize("case", [case for case in CASES if not case.severity], ids=str)
def test_a_near_miss_raises_no_alarm(harness, case):
    plan = plan_of(harness, case)

    assert [finding for finding in plan.findings if finding.check == case.check] == []
    assert plan.obstacles() == []


def test_every_check_has_a_case_that_fires_and_a_near_miss():
    checks = {check.id for check in RUNBOOKS["vnet-integration"].checks} - ELSEWHERE

    assert {case.check for case in CASES if case.severity in {"blocker", "warning"}} == checks
    assert {case.check for case in CASES if case.severity is None} == checks


def test_the_world_that_the_cases_start_from_has_no_finding(harness):
    plan = harness().plan()

    assert (plan.verdict, plan.findings) == ("ready", [])
