import hashlib

import pytest
import yaml
from markupsafe import escape

from aks_cutover.fleet.rollout_file import RolloutFile
from shared.models.plan import canonical
from shared.models.requests import RunRequest
from shared.models.rollout_request import RolloutRequest
from tests.support.fleets import Fleet, request

# As commit 5a173bf made them.
PINNED = ["a2c428f8d5ece3e7", "b2b1e6509ae70e7c"]
TICKET = "CHG-7 <b>[bold]é</b> | @all"
IN_MARKDOWN = r"- **Ticket:** CHG-7 \<b\>\[bold\]é\</b\> \| \@all"


def shows_it_as_text(app, cutover, kind, record_id):
    status = cutover(*(["rollout"] if kind == "rollouts" else []), "status", record_id)
    assert f"Ticket: {TICKET}" in status.out.splitlines()
    assert IN_MARKDOWN in cutover("report", record_id).out.splitlines()
    for path in (f"console/{kind}/{record_id}", f"{kind}/{record_id}/report?format=html"):
        page = app.call("GET", path).body.decode()
        assert (escape(TICKET) in page, TICKET in page) == (True, False), path
    assert {e["data"]["ticket"] for e in app.cloud.published if e["subject"] == f"{kind}/{record_id}"} == {TICKET}


def test_a_runs_ticket_is_shown_everywhere_and_is_no_part_of_its_plan(connected):
    app, cutover = connected(Fleet(1), event_topic="https://127.0.0.1/topic")
    without = app.plan(cluster="c0", managed_by="none").hash
    cutover.meanwhile = {1: lambda: app.wait(minutes=1)}

    run = cutover("start", "vnet-integration", "c0", "--set", "managed_by=none", "--ticket", TICKET, "--json").json()

    assert (run["ticket"], run["plan"]["hash"]) == (TICKET, without)
    shows_it_as_text(app, cutover, "runs", run["id"])


def test_a_rollouts_ticket_goes_to_its_runs_and_the_flag_outranks_the_file(connected, tmp_path):
    app, cutover = connected(Fleet(1), event_topic="https://127.0.0.1/topic")
    file = tmp_path / "rollout.yaml"
    file.write_text(yaml.safe_dump(request(ticket=4711)))
    cutover.meanwhile = {1: lambda: app.wait(minutes=1)}

    rollout = cutover("rollout", "start", file, "--ticket", TICKET, "--json").json()

    shows_it_as_text(app, cutover, "rollouts", rollout["id"])
    shows_it_as_text(app, cutover, "runs", rollout["clusters"][0]["run"])
    assert RolloutFile.read(file).with_ticket("").request.ticket == "4711"
    refused = cutover("rollout", "start", file, "--ticket", "a\nb")
    assert (refused.status, refused.err.startswith("Error: ticket: ")) == (2, True)


def test_a_ticket_is_one_line_of_200_characters(connected):
    app, _ = connected(Fleet(1))
    requests = {"runs": {"runbook": "vnet-integration-cleanup", "cluster": "c0"}, "rollouts": request()}

    for kind, body in requests.items():
        for ticket, cause in [("x" * 201, "200"), ("a\nb", "one line"), ("a\u202eb", "printable"), (["a"], "")]:
            refused = app.call("POST", kind, body | {"ticket": ticket})
            detail = refused.json()["detail"]
            assert (refused.status, detail.startswith("ticket"), cause in detail) == (400, True, True), detail
        assert app.call("POST", kind, body | {"ticket": "x" * 200}).json()["ticket"] == "x" * 200


@pytest.mark.parametrize("none", [{}, {"ticket": None}, {"ticket": " "}])
def test_without_one_a_request_has_the_fingerprint_that_earlier_releases_stored(none):
    requests = [RunRequest.checked({"runbook": "a", "cluster": "b"} | none), RolloutRequest.checked(request() | none)]

    dumps = [canonical(given.model_dump(mode="json")) for given in requests]

    assert [hashlib.sha256(dump.encode()).hexdigest()[:16] for dump in dumps] == PINNED
