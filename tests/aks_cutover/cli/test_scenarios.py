"""`rehearse --scenario`, and its file."""

import json

import pytest

from aks_cutover.host.scenario import ScenarioFile
from shared.files import BadFile
from tests.support.programs import ROOT, cutover
from tests.support.scenarios import ABORT, PARKED, PAUSE, STOP, after, answer, at, update
from tests.support.worlds import CLUSTER, GROUP, Shop

EXAMPLES = ROOT / "examples/scenarios"
ENDINGS = {
    "abort-after-a-colleague": ("rolled_back", "Identity shop-prod-cp-mi stays, for shop-prod"),
    "colleague-restarts": ("succeeded", "Every step"),
    "everything-wobbles": ("succeeded", "Every step"),
    "stop-never-reports": ("succeeded", "Every step"),
}


def rehearse(tmp_path, text, *more):
    (path := tmp_path / "night.yaml").write_text(text)
    return cutover("rehearse", "vnet-integration", "shop-prod", "--world", "demo", "--scenario", path, *more)


@pytest.mark.parametrize("path", sorted(EXAMPLES.iterdir()), ids=lambda path: path.stem)
def test_an_example_ends_as_it_says(harness, path):
    harness, (state, said) = harness(), ENDINGS[path.stem]

    run = harness.through(*ScenarioFile.read(path).scenario.events)

    assert (run.state, said in run.reason, harness.is_running()) == (state, True, True)


def test_an_outage_of_what_the_app_needs_is_not_shown_as_a_bug(tmp_path):
    outages = [{"outage": {"of": part, "minutes": 20}} for part in ("engine", "store", "token")]
    events = [at(step) | outage for step, outage in zip(("subnet", "convert", "settle"), outages, strict=True)]

    result = rehearse(tmp_path, json.dumps({"events": events}))

    assert (result.returncode, "A bug" in result.stdout + result.stderr) == (0, False)


def test_the_document_has_the_events_that_took_place_and_only_the_apps_calls(tmp_path):
    events = [at("subnet") | update(tags={"a": "b"}), answer("GET", "nothing", 500) | after(1), PAUSE, PAUSE]
    scenario = {"linger_minutes": 5, "events": [*events, ABORT | PARKED]}

    result = rehearse(tmp_path, json.dumps(scenario), "--json")

    document = json.loads(result.stdout)
    assert (result.returncode, document["run"]["state"]) == (1, "paused")
    assert document["events"] == [{"at": 0, "status": 200}, *({"at": 60, "status": it} for it in (None, 202, 409))]
    assert document["world"]["arm"][0]["tags"]["a"] == "b"
    assert not any(call["method"] == "PUT" and call["path"] == CLUSTER for call in document["calls"])


def test_a_step_that_the_plan_lacks_is_refused_with_its_line(tmp_path):
    result = rehearse(tmp_path, "events:\n  - command: abort\n    when:\n      step: stopp\n", "--json")

    assert (result.returncode, result.stdout) == (2, "")
    assert "line 4: events.0.when.step: the plan has no step 'stopp'. It has: approval, subnet" in result.stderr


@pytest.mark.parametrize(
    ("event", "said"),
    [
        ("comand: abort", "line 3: events.1.comand: there is no such field. There are: when,"),
        ("command: stop", "line 3: events.1.command: Input should be 'abort'"),
        ("{command: abort, outage: {of: token, minutes: 1}}", "line 3: events.1: needs exactly one of"),
        ("abort", "line 3: events.1: must be a mapping"),
        ("command: abort\n    when:", "line 3: events.1: its `when` is empty"),
        ("command: abort\n    when: {status: done}", "line 4: events.1.when: needs a step"),
        ("command: abort\n    after_minutes: -1", "line 4: events.1.after_minutes: Input should be greater"),
        ("answer:\n      status: 500\n      path: (", "line 5: events.1.answer.path: is not a regular expression"),
        ("answer:\n      status: 500\n      minute: 3", "line 5: events.1.answer.minute: there is no such field"),
        ("answer:\n      method: GET", "line 3: events.1.answer: needs a status, or lost: true"),
        ("answer: {status: 200, headers: {Content-Length: 9}}", "events.1.answer.headers: the simulator itself"),
        ("request: {method: POST, path: shop-prod/stop}", "line 3: events.1.request.path: must start with"),
        ("request: {method: PUT, path: CLUSTER_ID}", "line 3: events.1.request: a PUT needs a body or a merge"),
    ],
)
def test_a_mistake_is_refused_with_its_line_and_field(tmp_path, event, said):
    (path := tmp_path / "night.yaml").write_text(f"events:\n  - command: pause\n  - {event}\n")

    with pytest.raises(BadFile) as refusal:
        ScenarioFile.read(path)

    assert said in str(refusal.value)


def test_words_may_be_in_any_letter_case(tmp_path):
    (path := tmp_path / "night.yaml").write_text("events: [{when: {state: Paused}, command: Abort}]")

    [event] = ScenarioFile.read(path).scenario.events

    assert (event.when.state, event.command) == ("paused", "abort")


def test_somebody_else_has_every_right_and_meets_the_locks(harness, shop):
    shop.lean().simulation["rights"] = [{"scope": "/", "actions": ["*"], "notActions": ["*/locks/write"]}]
    lock = {"method": "PUT", "path": Shop().lock(GROUP)["id"], "body": {"properties": {"level": "ReadOnly"}}}
    harness = harness()

    harness.through({"request": lock}, STOP, linger=0)

    assert harness.statuses == [201, 409]


def test_without_an_apply_a_rehearsal_ends_after_one_window(harness, shop, tmp_path):
    shop.cluster["tags"]["cutover-managed-by"] = "terraform"
    (path := tmp_path / "rollout.yaml").write_text(
        "runbook: vnet-integration\nwaves: [{name: all, regions: westeurope, window: 'Mon-Sun 01:00-03:00 UTC'}]\n"
    )
    one = ["rehearse", "vnet-integration", "shop-prod", "--window", "Mon-Sun 01:00-03:00 UTC"]

    for command in (one, ["rollout", "rehearse", path]):
        result = cutover(*command, "--world", shop.save(tmp_path))
        assert (result.returncode, "unless you add --apply" in result.stdout) == (1, True)
        assert result.stdout.count("No apply came in time") <= 1
