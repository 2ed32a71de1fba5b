import re
import subprocess
from contextlib import closing

import jsonschema_rs
import pytest

from aks_cutover.host.web import handler_for
from aks_cutover.listener import Listener
from aks_cutover.simulator.faults import Faults
from tests.support.programs import COMMAND
from tests.triggers.auth.doors import open_rollout, registered_routes, until_rollout
from tests.triggers.auth.test_roles import WHO_MAY


def operations(document):
    return {
        (method.upper(), path.removeprefix("/api/")): operation
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    }


def test_the_document_has_every_route_of_the_api_with_its_role(harness):
    described = operations(harness().call("GET", "openapi.json").json())

    assert sorted(described) == [found for found in registered_routes() if not found[1].startswith("console")]
    assert described.pop(("GET", "health"))["security"] == []
    for found, operation in described.items():
        role = "Reader" if "Reader" in WHO_MAY[found] else " or ".join(sorted(WHO_MAY[found], reverse=True))
        assert (bool(operation["summary"]), operation["description"]) == (True, f"Needs the role {role}."), found


def closed(schema):
    """The document lets answers gain fields. This makes a field that it does not list an error."""
    if isinstance(schema, list):
        return [closed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    strict = {"additionalProperties": False} if schema.get("type") == "object" and "properties" in schema else {}
    return {name: closed(value) for name, value in schema.items()} | strict


def checker(harness):
    document = harness.call("GET", "openapi.json").json()
    components = {"components": closed(document["components"])}

    def check(template, record_id):
        schema = operations(document)["GET", template]["responses"]["200"]["content"]["application/json"]["schema"]
        answer = harness.call("GET", template.replace("{id}", record_id)).json()
        jsonschema_rs.validate(schema | components, answer, validate_formats=True)
        return answer

    return check


def test_answers_have_exactly_the_documented_fields_all_through_a_run(harness, shop):
    harness = harness(shop.lean(), faults=Faults(failing_conversions=1, failing_starts=1))
    check, seen = checker(harness), set()

    def look(run):
        if (moment := (run.state, len(run.remaining()))) not in seen:
            seen.add(moment)
            for template in ("runs", "runs/{id}", "runs/{id}/journal", "runs/{id}/report", "runs/{id}/backup"):
                check(template, run.id)

    harness.open(window="Mon 14:00-18:00 UTC", waivers={"too-many-nodes": "Agreed."}, settle_minutes=1)
    harness.play(harness.id, look)
    harness.command("resume")
    harness.play(harness.id, look)

    assert {state for state, _ in seen} >= {"awaiting_approval", "awaiting_window", "needs_attention", "succeeded"}


def test_answers_have_exactly_the_documented_fields_in_a_rollout(harness, shop):
    shop.lean().sibling("shop-dev")
    harness = harness(faults=Faults(failing_conversions=1))
    check = checker(harness)

    def look():
        for template in ("rollouts", "rollouts/{id}/clusters", "rollouts/{id}/journal", "rollouts/{id}/report", "runs"):
            check(template, harness.rollout_id)
        return check("rollouts/{id}", harness.rollout_id)

    later = {"name": "rest", "clusters": ["shop-dev"], "window": "Sat 01:00-05:00 UTC", "failure_budget": "10%"}
    open_rollout(harness, {"name": "canary", "clusters": ["shop-prod"]}, later)
    decision = {"decision": "approve", "plan_hash": look()["gate"]["hash"]}
    harness.call("POST", f"rollouts/{harness.rollout_id}/approval", decision, "approver")
    until_rollout(harness, lambda rollout: rollout.state == "needs_attention")

    assert all(look()[name] for name in ("attention", "alerts", "decisions"))


@pytest.fixture
def url(guarded):
    def serve(harness):
        listener.start(handler_for(harness.host, simulated=True))
        return f"http://127.0.0.1:{listener.port}"

    with closing(Listener()) as listener:
        yield serve


CONFIGURATION = """
[[operations]]
include-path-regex = "^/api/runs/"
parameters = {{ "path.id" = "{run}" }}

[[operations]]
include-path-regex = "^/api/rollouts/"
parameters = {{ "path.id" = "{rollout}" }}

[[operations]]
include-path-regex = "^/api/freezes/"
parameters = {{ "path.id" = "{freeze}" }}

# No schema can say which clusters exist, or that a comment has to be printable.
[checks.positive_data_acceptance]
expected-statuses = ["2xx", "400", "404", "409", "422"]
"""


def test_schemathesis_finds_nothing(guarded, issuer, url, tmp_path, monkeypatch):
    monkeypatch.setattr("triggers.auth.rate_limiter.REQUESTS_A_MINUTE", 10**6)
    harness = guarded(with_rollout=True)
    (tmp_path / "schemathesis.toml").write_text(
        CONFIGURATION.format(run=harness.id, rollout=harness.rollout_id, freeze=harness.freeze_id)
    )
    flags = ["--seed", "1", "--max-examples", "12", "--checks", "all", "--phases", "examples,coverage,fuzzing"]
    flags += ["--generation-database", "none", "--suppress-health-check", "all", "--no-color"]
    header = f"Authorization: Bearer {issuer.token('fuzzer')}"
    command = [COMMAND.with_name("schemathesis"), "run", f"{url(harness)}/api/openapi.json", "-H", header, *flags]

    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)

    assert result.returncode == 0, result.stdout + result.stderr
    api = [found for found in registered_routes() if not found[1].startswith("console")]
    # It leaves out the route that it has the document from.
    assert int(re.search(r"Tested: (\d+)", result.stdout)[1]) == len(api) - 1
    assert "fuzzer@shop.example" in {entry.by for entry in harness.journal()}, "some of its commands were carried out"
