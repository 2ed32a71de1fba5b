import contextlib
import json
import os
import re
import shutil
import subprocess

import yaml

from tests.support.fleets import Fleet, request
from tests.support.programs import COMMAND, PROGRAMS, ROOT

WORKFLOW = ROOT / "examples/github/rollout.yml"
STEPS = yaml.safe_load(WORKFLOW.read_text())["jobs"]["rollout"]["steps"]


def actionlint(text):
    program = shutil.which("actionlint", path=f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}")
    assert program, "actionlint is missing. `make test` installs it."
    return subprocess.run([program, "-"], input=text, capture_output=True, text=True)


def test_actionlint_finds_nothing_and_would_find_a_slip():
    linted = actionlint(WORKFLOW.read_text())

    assert (linted.returncode, linted.stdout) == (0, "")
    assert '"tiket" is not defined' in actionlint(WORKFLOW.read_text().replace("inputs.ticket", "inputs.tiket")).stdout


def test_nothing_is_interpolated_into_a_script():
    assert [step["name"] for step in STEPS if "${{" in step.get("run", "")] == []


def test_its_commands_start_a_rollout_wait_for_it_and_report(connected, tmp_path):
    app, _ = connected(Fleet(1))
    ticket, output = '--help $(touch made) "CHG 7"', tmp_path / "output"
    (tmp_path / "-my rollout.json").write_text(json.dumps(request()))
    context = {"inputs.file": "-my rollout.json", "inputs.ticket": ticket, "inputs.until": "succeeded"}
    context |= {"github.repository": "shop/platform", "github.run_id": "7"}
    runner = {"PATH": f"{COMMAND.parent}{os.pathsep}{os.environ['PATH']}", "CUTOVER_USER": "pipeline"}
    runner |= {"RUNNER_TEMP": str(tmp_path), "GITHUB_OUTPUT": str(output)}

    def run(step_id, **instead):
        """As a runner does, with the app at work meanwhile."""
        (step,) = (step for step in STEPS if step.get("id") == step_id)
        own = {name: re.sub(r"\$\{\{ (\S+) }}", lambda it: context[it[1]], text) for name, text in step["env"].items()}
        output.write_text("")
        script = ["bash", "-e", "-c", step["run"]]
        with subprocess.Popen(script, cwd=tmp_path, env=os.environ | runner | own | instead) as process:
            while process.poll() is None:
                if any(rollout.state == "planning" for rollout in app.services.rollouts.newest(None, 9).items):
                    app.wait(seconds=1)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(0.1)
        context.update(f"steps.{step_id}.outputs.{line}".split("=", 1) for line in output.read_text().splitlines())
        return process.returncode

    assert (run("start"), run("wait", TIMEOUT="0")) == (0, 4)
    (rollout,) = app.call("GET", "rollouts").json()["value"]
    decision = {"decision": "approve", "plan_hash": rollout["gate"]["hash"]}
    app.call("POST", f"rollouts/{rollout['id']}/approval", decision, "approver")
    app.wait(hours=1)

    assert (run("start"), run("wait"), run("report")) == (0, 0, 0)
    assert (context["steps.start.outputs.rollout"], rollout["ticket"]) == (rollout["id"], ticket)
    assert "1 succeeded" in (tmp_path / "report.html").read_text()
    assert not (tmp_path / "made").exists()
