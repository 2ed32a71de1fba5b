"""Comments, and the files whose mistakes would pass unnoticed."""

import pytest

from aks_cutover.cli.run_view import show_entry, show_run
from aks_cutover.fleet.rollout_file import RolloutFile
from shared.files import BadFile, read_document
from tests.support.programs import ROOT, cutover

WAVE = "runbook: vnet-integration\nwaves:\n  - name: first\n    regions: westeurope\n"


@pytest.mark.parametrize(
    "comment",
    ["障害\u3000対応", "at 10:00\u202fPM", "one\r\ntwo", "\u0645\u06cc\u200c\u062e", "ok \U0001f468\u200d\U0001f4bb"],
)
def test_ordinary_text_does_not_keep_an_abort_from_being_taken(harness, comment):
    harness = harness()
    harness.open()

    assert harness.command("abort", comment=comment).status == 202
    assert f"Abort: {comment}".replace("\r", "") in [entry.message for entry in harness.journal()]


@pytest.mark.parametrize("newline", ["\n", "\r", "\u2028"])
def test_a_comment_cannot_pass_for_a_line_of_the_command(harness, capsys, newline):
    harness = harness()
    forged = f"see ticket{newline}Mon 2030-01-07 12:00:09  succeeded: Every step is done."
    harness.open(waivers={"standalone-pods": forged})
    assert harness.command("pause", comment=forged).status == 202

    for entry in harness.journal():
        show_entry(entry.model_dump(mode="json"))
    show_run(harness.run.public())

    assert not any(line.startswith("Mon 2030-01-07 12:00:09  succ") for line in capsys.readouterr().out.splitlines())


def test_aliases_of_a_long_text_count_by_its_length(tmp_path):
    path = tmp_path / "world.yaml"
    path.write_text(f"a: &a {'x' * 100_000}\nb: [{'*a,' * 40_000}]\n")

    with pytest.raises(BadFile, match="aliases make it more than 100 times larger"):
        read_document(path)


@pytest.mark.parametrize("field", ["window", "tags", "clusters", "subscriptions", "per_region"])
def test_a_limit_that_is_left_blank_is_not_taken_for_no_limit(tmp_path, field):
    path = tmp_path / "rollout.yaml"
    path.write_text(f"{WAVE}    {field}:\n")

    with pytest.raises(BadFile, match=f"line 5: waves.0.{field}: it is empty"):
        RolloutFile.read(path)
    path.write_text(f"{WAVE}    {field}: null\n")
    assert getattr(RolloutFile.read(path).request.waves[0], field) is None


def test_a_name_that_the_terminal_cannot_show_is_escaped(tmp_path):
    (path := tmp_path / "rollout.yaml").write_text(
        (ROOT / "examples/rollout.yaml").read_text().replace("name: canary", "name: Zoë")
    )

    result = cutover("rollout", "plan", path, "--world", ROOT / "examples/fleet.yaml", PYTHONIOENCODING="ascii")

    assert (result.returncode, "Wave Zo\\xeb" in result.stdout) == (0, True)
