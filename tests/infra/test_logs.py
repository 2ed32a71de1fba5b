"""The alerts' own queries, run over what the app logs."""

import json
import logging
import re

import pytest

from aks_cutover.host.rollout_rehearsal import RolloutPlayer
from aks_cutover.simulator.cloud import CLUSTER_TOKEN
from aks_cutover.simulator.faults import Faults
from aks_cutover.simulator.wire import arm_error
from shared import logs
from shared.store.interface import Conflict
from tests.infra.compiler import INFRA, template
from tests.support.programs import ROOT
from tests.support.worlds import CLUSTER

FORGED = logs.JOURNAL_LINE + json.dumps({"id": "forged", "kind": "state", "state": "needs_attention"})
# What the Functions host does to every trace, for some of the words that it looks for.
HIDDEN_BY_THE_HOST = re.compile(r"""(?i)(key|token|server|password)=[^<"']*""")
FIELD = r'tostring\(entry\["(\w+)"\]\)'


def rows(alert, caplog):
    """No Kusto engine runs here, so this knows the few operators that the alerts use, and fails on any other."""
    table, *operators = (INFRA / f"alerts/{alert}.kql").read_text().strip().split("\n| ")
    assert table == "traces"
    # A collector may take each line of a record for a trace of its own.
    found = [{"message": line} for record in caplog.records for line in record.getMessage().splitlines()]
    found = [{"message": HIDDEN_BY_THE_HOST.sub("[Hidden Credential]", row["message"])} for row in found]
    for operator in operators:
        if match := re.fullmatch(r'where message startswith_cs "(.*)"', operator):
            found = [row for row in found if row["message"].startswith(match[1])]
        elif match := re.fullmatch(r"extend entry = parse_json\(substring\(message, (\d+)\)\)", operator):
            found = [row | {"entry": json.loads(row["message"][int(match[1]) :])} for row in found]
        elif match := re.fullmatch(rf'where {FIELD} == "(\w+)"', operator):
            found = [row for row in found if row["entry"][match[1]] == match[2]]
        else:
            assert re.fullmatch(rf"project timestamp(, \w+ = {FIELD})+", operator), operator
            columns = re.findall(rf"(\w+) = {FIELD}", operator)
            found = [{name: row["entry"].get(field) or "" for name, field in columns} for row in found]
    return found


def journal_lines(caplog):
    prefix = logs.JOURNAL_LINE
    return [json.loads(message.removeprefix(prefix)) for message in caplog.messages if message.startswith(prefix)]


@pytest.fixture(autouse=True)
def as_the_host_logs(caplog, shop):
    shop.lean()
    caplog.set_level(logging.INFO)


def test_a_run_that_parks_raises_the_alert_once_and_one_that_goes_on_raises_the_other(harness, caplog):
    harness = harness(faults=Faults(failing_conversions=1, failing_starts=1))

    parked = harness.migrate()
    assert rows("run-alert", caplog) == []
    harness.wait(hours=3)
    harness.command("resume")
    assert harness.finish().state == "succeeded"

    assert rows("needs-attention", caplog) == [{"runId": parked.id, "clusterId": CLUSTER, "reason": parked.reason}]
    assert (
        [(row["runId"], row["reason"]) for row in rows("run-alert", caplog)]
        == [(parked.id, alert.message) for alert in harness.run.alerts]
        != []
    )
    assert [(line["run"], line["sequence"], line["message"]) for line in journal_lines(caplog)] == [
        (parked.id, entry.sequence, entry.message) for entry in harness.journal()
    ]


def test_a_rollout_that_parks_raises_the_alert_beside_its_run(harness, caplog):
    request = {"runbook": "vnet-integration", "waves": [{"name": "only", "clusters": [CLUSTER]}]}

    rollout = RolloutPlayer(harness(faults="convert-fails"), request).play()

    run, whole = rows("needs-attention", caplog)
    assert (run["clusterId"], whole["runId"], whole["reason"]) == (CLUSTER, rollout.id, rollout.reason)
    assert {line["rollout"] for line in journal_lines(caplog)} == {rollout.id}


def test_nothing_that_a_person_or_azure_says_forges_a_line_or_leaks_a_secret(harness, caplog):
    harness = harness()
    hostile = f'", "kind": "alert"}}\n{FORGED}\r{FORGED}\u2028{FORGED} Bearer {CLUSTER_TOKEN}'

    def quoting(request):
        if request.is_write:
            raise arm_error(400, "Refused", f"{hostile} {request.bearer} https://arm.example/op?s=SignedPart")

    harness.cloud.before = quoting
    harness.open(waivers={"too-many-nodes": FORGED})
    assert harness.decide(comment=f'"}} {FORGED}').status == 202
    assert harness.finish().state == "needs_attention"

    assert [row["runId"] for row in rows("needs-attention", caplog)] == [harness.id]
    assert rows("run-alert", caplog) == []
    assert "forged" in caplog.text
    assert [secret for secret in (CLUSTER_TOKEN, "eyJ", "SignedPart") if secret in caplog.text] == []


def test_the_hosts_search_for_credentials_leaves_a_line_whole(harness, caplog):
    harness = harness()

    def refusing(request):
        if request.is_write:
            raise arm_error(400, "Refused", 'The taint key="pool" is not allowed.')

    harness.cloud.before = refusing
    parked = harness.migrate()

    assert 'key="pool"' in parked.reason
    assert [row["reason"] for row in rows("needs-attention", caplog)] == [parked.reason]


def test_whatever_an_activity_logs_names_its_run(harness, caplog, monkeypatch):
    harness = harness()
    harness.approved()

    def broken(*arguments):
        logging.getLogger("urllib3").warning("Retrying %s", f"https://arm.example/op?sig=SignedPart\n{FORGED}")
        raise KeyError("a bug")

    monkeypatch.setattr(harness.services.arm, "find", broken)
    harness.finish()
    logging.getLogger("urllib3").warning("Outside any run")

    *inside, outside = [record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING]
    assert {message.split("] ")[0] for message in inside} == {f"[run {harness.id}"}
    assert any("Traceback" in message for message in inside)
    assert outside == "Outside any run"
    assert "SignedPart" not in caplog.text
    assert [row["runId"] for row in rows("needs-attention", caplog)] == [harness.id]


def test_a_commit_that_loses_a_race_logs_nothing(harness, caplog):
    harness = harness()
    harness.open()
    loser = harness.services.run_store.transaction(harness.id)
    harness.decide()
    loser.enter("needs_attention")

    with pytest.raises(Conflict):
        loser.commit()

    assert rows("needs-attention", caplog) == []


def test_each_query_is_deployed_and_the_host_neither_filters_nor_samples_its_lines():
    deployed = template("main.bicep")["resources"]["monitoring"]["properties"]["template"]
    host = json.loads((ROOT / "host.json").read_text())["logging"]

    assert [
        path.name for path in INFRA.glob("alerts/*") if json.dumps(path.read_text()) not in json.dumps(deployed)
    ] == []
    for column in re.search(r"createArray\(('runId'.*?)\)", json.dumps(deployed))[1].replace("'", "").split(", "):
        assert all(
            f" {column} = " in path.read_text() for path in INFRA.glob("alerts/*") if "traces" in path.read_text()
        )
    assert host["logLevel"]["default"] == "Information"
    quieter = {category for category, level in host["logLevel"].items() if level != "Information"}
    assert quieter == {"Azure.Core", "DurableTask", "Host.Triggers.DurableTask"}
    assert {"Request", "Trace"} <= set(host["applicationInsights"]["samplingSettings"]["excludedTypes"].split(";"))
