"""Which hops lead where, and what becomes of a release's values on the way."""

import copy
from itertools import pairwise

import pytest

from activities.runbooks.capsule_upgrade.configuration import carried
from activities.runbooks.capsule_upgrade.hops import NEWEST, SERIES, chart_of, route
from activities.runbooks.capsule_upgrade.release import Site
from activities.runbooks.capsule_upgrade.schema import misfits
from activities.runbooks.capsule_upgrade.steps.release import UpgradeChart
from activities.runbooks.capsule_upgrade.values import carry, dropped, value_at


def options(**given):
    return {"manager": {"options": given}}


def image(**given):
    return {"manager": {"image": given}}


@pytest.mark.parametrize(
    ("installed", "target", "stops"),
    [
        ("0.0.5", "0.3.0", ["0.1.3", "0.2.1", "0.3.0"]),
        ("0.1.3", "0.2.0", ["0.2.0"]),
        ("0.2.2", "0.3.3", ["0.3.3"]),
        ("0.3.2", "0.3.3", ["0.3.3"]),
        ("0.3.0", "0.2.1", []),
        ("0.2.0-rc1", "0.3.0", []),
        ("0.1.3", "0.3.3", ["0.2.1", "0.3.3"]),
        ("0.9.0", "0.11.0", ["0.10.9", "0.11.0"]),
        ("0.13.9", "0.13.10", ["0.13.10"]),
        ("0.13.10", "0.13.9", []),
        ("0.14.0", "0.14.0", []),
        ("0.1.2", "0.1.3", []),
        ("", "0.3.0", []),
    ],
)
def test_routes(installed, target, stops):
    assert route(installed, target) == stops


def test_every_landing_has_a_chart():
    assert [series.via for series in SERIES[1:] if not (series.holds(series.via) and chart_of(series.via))] == []


@pytest.mark.parametrize(
    ("start", "end", "before", "after"),
    [
        ("0.0.5", "0.1.3", options(capsuleUserGroup="dev"), options(capsuleUserGroups=["dev"])),
        ("0.3.0", "0.4.2", image(repository="acr.io/a/b"), image(registry="acr.io", repository="a/b")),
        ("0.3.0", "0.4.2", image(repository="team/capsule"), image(registry="docker.io", repository="team/capsule")),
        ("0.3.0", "0.4.2", image(repository="quay.io/clastix/capsule"), image()),
        ("0.4.1", "0.4.2", image(repository="a/b"), image(repository="a/b")),
        ("0.7.0", "0.7.4", {"jobs": {"tolerations": [1]}}, {"global": {"jobs": {"kubectl": {"tolerations": [1]}}}}),
        (
            "0.7.0",
            "0.7.4",
            {"imagePullSecrets": [1]},
            {"imagePullSecrets": [1], "global": {"jobs": {"kubectl": {"imagePullSecrets": [1]}}}},
        ),
        (
            "0.10.0",
            "0.10.9",
            {"serviceMonitor": {"enabled": True}},
            {"monitoring": {"serviceMonitor": {"enabled": True}}},
        ),
        ("0.10.9", "0.11.2", {}, {"webhooks": {"hooks": {"nodes": {"enabled": True}}}}),
        ("0.11.2", "0.12.4", {}, {}),
        (
            "0.11.2",
            "0.12.4",
            options(capsuleUserGroups=["dev"]),
            options(capsuleUserGroups=["dev"], users=[{"kind": "Group", "name": "dev"}]),
        ),
        (
            "0.12.4",
            "0.13.11",
            {"tls": {"enableController": False}},
            {"tls": {"enableController": False, "create": True}, "certManager": {"generateCertificates": False}},
        ),
        ("0.13.0", "0.14.0", {"tls": None}, {"tls": None}),
    ],
)
def test_values_are_carried(start, end, before, after):
    given = copy.deepcopy(before)

    result = carry(given, start, end)

    assert (result.values, bool(result.changes), given) == (after, after != before, before)


def test_the_values_are_the_same_however_the_way_is_divided():
    first = values = {"webhooks": {"nodes": {"failurePolicy": "Ignore"}}, "jobs": {"image": {"repository": "a.io/k"}}}
    for start, end in pairwise(["0.1.3", *route("0.1.3", NEWEST)]):
        values = carry(values, start, end).values

    assert values == carry(first, "0.1.3", NEWEST).values
    assert value_at(values, "webhooks.hooks.nodes") == {"failurePolicy": "Ignore", "enabled": True}
    assert value_at(values, "global.jobs.kubectl.image") == {"registry": "a.io", "repository": "k"}


@pytest.mark.parametrize(("port", "kept"), [(443, None), (8443, 8443)])
def test_the_controller_is_not_made_to_bind_a_privileged_port(port, kept):
    values = carry({"webhooks": {"service": {"port": port}}}, "0.12.4", "0.13.11").values

    assert value_at(values, "webhooks.service.port") == kept


def test_the_jobs_keep_their_tolerations():
    assert value_at(carry({"tolerations": [1]}, "0.6.2", "0.7.4").values, "global.jobs.kubectl.tolerations") == [1]


def test_the_settings_of_the_guard_on_replicated_objects_reach_no_other_webhook():
    given = {"tenantResourceObjects": {"failurePolicy": "Ignore", "objectSelector": {"matchLabels": {"a": "b"}}}}

    values = carry({"webhooks": {"hooks": given}}, "0.12.4", "0.13.11").values

    assert values["webhooks"]["hooks"] == {"replications": {"failurePolicy": "Ignore"}}


@pytest.mark.parametrize(("pattern", "count"), [("^[a-z]+$", 1), ("^[a-z]*$", 0), (r"^\pL*$", 0)])
def test_a_value_is_held_against_its_pattern(pattern, count):
    assert len(list(misfits({"account": ""}, {"properties": {"account": {"pattern": pattern}}}, "spec"))) == count


def test_a_step_that_an_earlier_release_planned_installs_the_values_as_they_are():
    step = UpgradeChart(site=Site(namespace="a", release="b"), version="0.1.3", chart="0.1.12")

    assert step.carry(options(capsuleUserGroup="dev"), "0.0.5").values == options(capsuleUserGroup="dev")


def test_a_value_that_no_template_read_is_no_loss():
    old = {"manager": {"imagePullSecrets": [], "hostNetwork": False}}
    given = {"manager": {"imagePullSecrets": ["a"], "hostNetwork": True}}

    assert list(dropped(given, old, {"manager": {"kind": "Deployment"}})) == ["manager.hostNetwork"]


def test_without_its_annotation_0_1_3_kept_no_certificate():
    old = {"apiVersion": "capsule.clastix.io/v1alpha1", "metadata": {"name": "default"}}

    assert carried(old, "v1beta2")["spec"]["enableTLSReconciler"] is False
