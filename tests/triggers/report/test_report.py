"""The evidence for a ticket, and the backup, which must stay out of it."""

import html
import json
import re
import stat
from contextlib import closing
from datetime import datetime

import pytest
from markdown_it import MarkdownIt
from pydantic import RootModel

from aks_cutover.host.web import handler_for
from aks_cutover.listener import Listener
from aks_cutover.simulator.faults import Faults
from aks_cutover.simulator.wire import arm_error
from shared.models.run import Run
from shared.store import records
from tests.support.harness import Harness
from tests.support.programs import cutover
from tests.support.worlds import Shop

SECRET = "helm-value-that-must-not-show"
HOSTILE = "<img src=x onerror=alert(1)> | [link](http://127.0.0.1) **bold** `code`\n# title &amp; @all $x$ www.a.test"


@pytest.fixture(scope="module")
def migrated():
    with Harness(Shop(), faults=Faults(failing_starts=1)) as harness, closing(Listener()) as listener:
        harness.open(waivers={"too-many-nodes": HOSTILE})
        harness.decide(comment=HOSTILE, user="<b>approver</b>")
        harness.finish()
        values = RootModel[dict]({"password": SECRET})
        harness.services.run_store.change(
            harness.id, lambda transaction: transaction.put(records.backup_key(harness.id, "helm"), values)
        )
        listener.start(handler_for(harness.host, simulated=True))
        harness.url = f"http://127.0.0.1:{listener.port}"
        yield harness


def report(harness, form="json"):
    answer = harness.call("GET", f"runs/{harness.id}/report?format={form}")
    assert answer.status == 200, answer.body
    return answer.json() if form == "json" else answer.body.decode()


def compared(harness):
    return {row["what"]: (row["before"], row["after"], row["changed"]) for row in report(harness)["comparison"]}


class TestOfAMigration:
    def test_it_says_who_asked_who_waived_and_who_approved_what(self, migrated):
        evidence = report(migrated)

        (decision,), (waiver,) = evidence["decisions"], evidence["waivers"]
        assert evidence["requested_by"]["name"] == waiver["by"]["name"] == "stand-in requester"
        assert (decision["by"]["name"], decision["plan_hash"]) == ("<b>approver</b>", migrated.run.plan.hash)
        assert evidence["notice"].startswith("Simulated")

    def test_it_compares_the_cluster_before_and_after(self, migrated):
        rows = compared(migrated)

        assert rows["VNet integration"] == ("off", "on, in shop-vnet-apiserver", True)
        assert rows["Identity"] == ("SystemAssigned", "shop-prod-cp-mi", True)
        assert rows["Ready nodes"] == ("9", "9", False)

    def test_its_downtime_and_operations_are_those_that_azure_saw(self, migrated):
        evidence = report(migrated)

        down = migrated.times("start ended")[-1] - migrated.times("stop")[0]
        assert evidence["downtime"]["seconds"] == pytest.approx(down.total_seconds(), abs=1)
        listed = {write["operation_id"]: write["outcome"] for write in evidence["writes"] if write["operation_id"]}
        assert listed.keys() == migrated.world.memory.operations.keys()
        assert list(listed.values())[-2:] == ["failed", "succeeded"]
        for form in ("markdown", "html"):
            assert [found for found in listed if found not in report(migrated, form)] == []

    @pytest.mark.parametrize("form", ["markdown", "html"])
    def test_peoples_text_stays_text(self, migrated, form):
        page = report(migrated, form)
        if form == "markdown":
            assert not re.search(r"(?<!\\)[@$]|(?<!\\)://|www\.", page), "what a ticket system would link"
            page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(page)

        assert not {"img", "a", "b", "code", "script"} & set(re.findall(r"<(\w+)", page))
        assert page.count("<h1") == 1
        assert " ".join(html.unescape(page).split()).count(" ".join(HOSTILE.split())) == 3

    def test_the_backup_shows_nowhere_else(self, migrated):
        paths = [f"runs/{migrated.id}/report?format={form}" for form in ("markdown", "html", "json")]
        paths += ["runs", f"runs/{migrated.id}/journal", "console", "console/runs", f"console/runs/{migrated.id}"]

        answers = [migrated.call("GET", path) for path in paths]

        assert {(answer.status, SECRET.encode() in answer.body) for answer in answers} == {(200, False)}
        assert migrated.call("GET", f"runs/{migrated.id}/backup").json()["backups"]["helm"] == {"password": SECRET}
        assert (migrated.journal()[-1].message, migrated.journal()[-1].by) == (
            "Downloaded the backup",
            "stand-in requester",
        )

    def test_the_command_writes_each_format(self, migrated, tmp_path):
        def command(*arguments):
            return cutover("report", migrated.id, *arguments, CUTOVER_URL=migrated.url, PYTHONIOENCODING="ascii")

        command("--output", tmp_path / "ticket.HTML")
        document = json.loads(command("--json").stdout)

        assert (tmp_path / "ticket.HTML").read_text().startswith("<!doctype html>")
        assert "Simulated" in (tmp_path / "ticket.HTML").read_text()
        assert (document["run"]["id"], document["journal"][0]["sequence"]) == (migrated.id, 1)
        assert document["comparison"] == report(migrated)["comparison"]
        assert command("--format", "markdown").stdout.startswith(f"# Run {migrated.id}\n\n> Simulated")
        assert command("--json", "--format", "html").returncode == 2

    def test_the_command_saves_the_backup_for_its_owner_alone(self, migrated, tmp_path):
        file = tmp_path / "backup.json"
        file.write_text("readable by all")
        file.chmod(0o644)

        saved = cutover("backup", migrated.id, "--output", file, "--json", CUTOVER_URL=migrated.url)
        nowhere = cutover("backup", migrated.id, "--output", tmp_path / "missing/backup.json", CUTOVER_URL=migrated.url)

        assert json.loads(file.read_text())["backups"]["helm"] == {"password": SECRET}
        assert (stat.S_IMODE(file.stat().st_mode), list(tmp_path.iterdir())) == (0o600, [file])
        assert (json.loads(saved.stdout)["backups"], SECRET in saved.stdout) == (["baseline", "helm", "serving"], False)
        assert (nowhere.returncode, "cannot be written" in nowhere.stderr) == (2, True)


def test_a_report_of_a_run_under_way_counts_the_downtime_so_far(harness, shop):
    harness = harness(shop.lean())
    harness.approved()
    assert (report(harness)["downtime"], compared(harness)) == (None, {})

    harness.until_step("settle")
    harness.wait(minutes=5)

    downtime = report(harness)["downtime"]
    assert (downtime["ended_at"], datetime.fromisoformat(downtime["began_at"])) == (None, harness.times("stop")[0])
    assert downtime["seconds"] == (harness.clock.now() - harness.times("stop")[0]).total_seconds()
    assert "from the stop request until now" in report(harness, "markdown")
    assert compared(harness)["VNet integration"] == ("off", None, False)


def test_a_run_ends_although_its_cluster_cannot_be_read_once_more(harness, shop):
    harness = harness(shop.lean())
    harness.approved()

    def refuse_after_the_last_step(request):
        if not harness.run.remaining():
            raise arm_error(403, "AuthorizationFailed", "No longer.")

    harness.cloud.before = refuse_after_the_last_step

    assert harness.finish().state == "succeeded"
    assert "| VNet integration | off | not read |" in report(harness, "markdown")


def test_a_record_from_before_portraits_has_a_report(harness):
    harness = harness()
    stored = harness.open().model_dump(mode="json", exclude={"before", "after"})

    assert Run.model_validate(stored).before is None
    assert "Before and after" not in report(harness, "html")
