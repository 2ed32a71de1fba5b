"""The file that people write, and the commands that need no app."""

import json

import jsonschema_rs
import pytest
import yaml

from activities.runbooks.catalog import RUNBOOKS
from aks_cutover.fleet.rollout_file import RolloutFile
from aks_cutover.fleet.rollout_plan import plan_rollout
from shared.files import BadFile
from shared.models.rollout_request import RolloutRequest, json_schema
from tests.support.fleets import Fleet, request, wave
from tests.support.programs import ROOT, cutover

EXAMPLE = ROOT / "examples/rollout.yaml"
GOOD = """\
runbook: vnet-integration
parameters:
  managed_by: none
overrides:
  c1:
    parameters:
      settle_minutes: 5
waves:
  - name: first
    clusters:
      - c0
      - c1
    concurrency: 2
  - name: second
    tags: {ring: "2"}
    window: Sat 01:00-05:00 UTC
    parameters:
      {settle_minutes: 7}
by_tag:
  - tags: {ring: 2}
    parameters:
      {settle_minutes: 9}
"""


def saved(tmp_path, text, name="rollout.yaml"):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return tmp_path / name


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("vnet-integration", "vnet", "line 1: runbook: There is no runbook 'vnet'"),
        ("runbook: vnet-integration\n", "", "line 1: runbook: Field required"),
        ("managed_by: none", "managed_by: me", "line 3: parameters.managed_by: "),
        ("managed_by: none", "manged_by: none", "line 3: parameters.manged_by: unknown parameter"),
        ("settle_minutes: 5", "settle_minutes: soon", "line 7: overrides.c1.parameters.settle_minutes: "),
        (
            "    parameters:\n      settle",
            "    waivers:\n      settle",
            "line 7: overrides.c1.waivers.settle_minutes: ",
        ),
        ("settle_minutes: 7", "settle_minutes: soon", "line 18: waves.1.parameters.settle_minutes: "),
        ("settle_minutes: 9", "setle_minutes: 9", "line 22: by_tag.0.parameters.setle_minutes: unknown parameter"),
        ("tags: {ring: 2}", "tag: {ring: 2}", "line 20: by_tag.0.tag: there is no such field. There are: tags, param"),
        ("{ring: 2}", "{}", "line 20: by_tag.0.tags: "),
        ("concurrency: 2", "concurency: 2", "line 13: waves.0.concurency: there is no such field. There are: name, "),
        (
            "concurrency: 2",
            "concurrency: 0",
            "line 13: waves.0.concurrency: Input should be greater than or equal to 1",
        ),
        ("concurrency: 2", "concurrency: true", "line 13: waves.0.concurrency: must be a number"),
        ("concurrency: 2", "failure_budget: 120%", "line 13: waves.0.failure_budget: must be a number of clusters"),
        ("concurrency: 2", "bake_minutes: 2h", "line 13: waves.0.bake_minutes: Input should be a valid integer"),
        ("      - c1", "      - {name: c1}", "line 12: waves.0.clusters.1: Input should be a valid string"),
        ("name: second", "name: First", "line 14: waves.1.name: an earlier wave is called 'First' too"),
        ('    tags: {ring: "2"}\n', "", "line 14: waves.1: a wave needs clusters, tags, subscriptions or regions"),
        ('{ring: "2"}', "{}", "line 15: waves.1.tags: "),
        ("  - name: second\n    tags", "  - tags", "line 14: waves.1.name: Field required"),
        ("01:00-05:00 UTC", "01:00-05:00 Mars", "line 16: waves.1.window.zone: 'Mars' is not an IANA time zone"),
        (
            "concurrency: 2",
            "concurrency: 2\n    concurrency: 3",
            "line 14: not valid YAML: the key 'concurrency' appears",
        ),
        ("    concurrency: 2", "\tconcurrency: 2", "line 13: not valid YAML"),
    ],
)
def test_a_mistake_names_its_line_and_field(tmp_path, old, new, message):
    with pytest.raises(BadFile) as error:
        RolloutFile.read(saved(tmp_path, GOOD.replace(old, new)))

    assert f"rollout.yaml, {message}" in str(error.value)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("      - c1", "      - c9", "line 12: waves.0.clusters.1: There is no cluster 'c9'"),
        ("      - c1", "      - fleet/C0", "line 12: waves.0.clusters.1: c0 is already listed, in wave first"),
        ("concurrency: 2", "regions: eastus", "line 11: waves.0.clusters.0: c0 does not have this wave's"),
        ('ring: "2"', 'ring: "3"', "line 14: waves.1: no cluster that can be read matches wave second"),
        ('tags: {ring: "2"}', "subscriptions: [Shop]", "line 15: waves.1.subscriptions.0: No subscriptions"),
        ("      - c1", "      - c1\n      - c2", "line 15: waves.1: every cluster that matches wave second is already"),
        ("{ring: 2}", "{rung: 2}", "line 20: by_tag.0.tags: no cluster of this rollout has rung=2"),
        ("  c1:", "  c3:", "line 5: overrides.c3: c3 is in no wave"),
        ("Sat 01:00-05:00", "2020-01-01T01:00/2020-01-01T05:00", "line 16: waves.1.window: it is over"),
    ],
)
def test_so_does_one_that_only_azure_can_show(harness, tmp_path, old, new, message):
    fleet = Fleet(2)
    fleet.add("c2", ring="2")
    fleet.add("c3")
    harness, file = harness(fleet), RolloutFile.read(saved(tmp_path, GOOD.replace(old, new)))

    with pytest.raises(BadFile) as error, file.blamed():
        harness.start(file.document, "rollouts")

    assert message in str(error.value)
    assert [item.key for item in harness.services.run_store.store.scan("")] == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            '{\n\t"runbook": "blue-green",\n\t"waves": [\n\t\t{"name": "a", "region": "x"}\n\t]\n}',
            "line 4: waves.0.region",
        ),
        ('{"runbook": "blue-green",\n "waves": [],\n "runbook": "b"}', "line 3: the key 'runbook' appears twice"),
        (
            "a: &a [x, x, x, x, x, x, x, x]\n"
            + "".join(f"{b}: &{b} [{f'*{a}, ' * 9}]\n" for a, b in zip("abcdefg", "bcdefgh", strict=True)),
            "aliases make it",
        ),
        ("waves: " + "[" * 500 + "]" * 500, "nested more than 100 deep"),
        ("- a\n- b", "A rollout is a mapping"),
        ("# nothing yet\n", "A rollout is a mapping"),
        ("#" * 1_000_001, "larger than 1 MB"),
    ],
    ids=["tabs in JSON", "repeated JSON key", "alias bomb", "nesting", "a list", "only a comment", "size"],
)
def test_other_bad_files(tmp_path, content, message):
    with pytest.raises(BadFile, match=message):
        RolloutFile.read(saved(tmp_path, content))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("form", [GOOD, json.dumps(yaml.safe_load(GOOD), indent="\t")], ids=["yaml", "json"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, form, encoding):
    windows = RolloutFile.read(saved(tmp_path, form.replace("\n", "\r\n").encode(encoding), "windows.txt"))

    assert windows.request == RolloutFile.read(saved(tmp_path, GOOD)).request


def test_waves_may_share_settings_through_an_anchor(tmp_path):
    text = GOOD.replace("  - name: first", "  - &first\n    name: first").replace('tags: {ring: "2"}', "<<: *first")

    assert [wave.concurrency for wave in RolloutFile.read(saved(tmp_path, text)).request.waves] == [2, 2]


def test_the_published_schema_is_current_and_agrees_with_the_reader():
    schema = json.loads((ROOT / "docs/rollout.schema.json").read_text())
    validator = jsonschema_rs.validator_for(schema)

    assert schema == json_schema(), "aks-cutover rollout schema > docs/rollout.schema.json"
    assert validator.is_valid(RolloutFile.read(EXAMPLE).document)
    assert validator.is_valid(yaml.safe_load(GOOD) | {"$schema": "rollout.schema.json"})
    for mistake in ({"concurency": 2}, {"concurrency": 0}, {"failure_budget": "many"}, {"window": 5}):
        assert not validator.is_valid(request(wave(**mistake)))


def test_plan_shows_the_subnets_that_neighbours_would_get_and_writes_nothing(harness):
    fleet = Fleet(3, vnet="shared")
    fleet.add("stuck")
    fleet.block("stuck")
    harness = harness(fleet)

    planned = plan_rollout(RolloutRequest.checked(request(wave("a", clusters=["c2"]), wave("b"))), harness.inputs())

    clusters = [item for found in planned["waves"] for item in found["clusters"]]
    assert [item["verdict"] for item in clusters] == ["ready", "ready", "ready", "blocked"]
    assert len({item["parameters"]["subnet_cidr"] for item in clusters[:3]}) == 3
    assert (harness.writes, harness.services.run_store.store.scan("")) == ([], [])


@pytest.mark.parametrize("runbook", RUNBOOKS.values(), ids=list(RUNBOOKS))
def test_every_runbook_can_be_named_and_says_what_it_lacks(harness, runbook):
    answer = harness(Fleet(1)).call("POST", "rollouts", request(runbook=runbook.name, parameters={}))

    assert answer.status == (400 if runbook.parameters.required else 202)
    assert answer.status == 202 or f"for c0: The parameter {runbook.parameters.required[0]}" in answer.json()["detail"]


def test_exit_statuses_tell_blocked_from_failed_from_mistaken(tmp_path):
    fleet = Fleet(2)
    fleet.block("c0")
    world, file = saved(tmp_path, json.dumps(fleet.document), "w.json"), saved(tmp_path, json.dumps(request()))

    planned = cutover("rollout", "plan", file, "--world", world)
    blocked = cutover("rollout", "rehearse", file, "--world", world, "--json")
    failed = cutover("rollout", "rehearse", file, "--world", world, "--fault", "convert-fails")
    mistaken = cutover("rollout", "plan", saved(tmp_path, GOOD, "other.yaml"), "--world", world)

    assert [result.returncode for result in (planned, blocked, failed, mistaken)] == [3, 3, 1, 2]
    assert "webhook-blocks-stop" in planned.stdout
    document = json.loads(blocked.stdout)
    assert (document["simulated"], document["rollout"]["state"]) == (True, "incomplete")
    assert [item["state"] for item in document["rollout"]["clusters"]] == ["blocked", "succeeded"]
    assert sum(call["path"].endswith("/stop") for call in document["calls"]) == 1
    assert "UpgradeFailed" in failed.stdout
    assert "other.yaml, line 14: waves.1" in mistaken.stderr
