"""The Functions worker's own code loads the app from only the files that are published, and runs a migration."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from activities.runbooks.catalog import STEP_KINDS
from shared.logs import JOURNAL_LINE
from tests.support.programs import ROOT

INDEXER = Path(__file__).parents[1] / "support/index_app.py"
INVOKER = INDEXER.with_name("invoke_app.py")


def published(tmp_path):
    ignored = (ROOT / ".funcignore").read_text().split()
    folder = tmp_path / "wwwroot"

    def left_out(parent, names):
        return {name for name in names for pattern in ignored if (Path(parent, name).relative_to(ROOT)).match(pattern)}

    shutil.copytree(ROOT, folder, ignore=left_out)
    return folder


def index(folder):
    result = subprocess.run([sys.executable, INDEXER, folder], cwd=folder, capture_output=True, text=True, check=True)
    return json.loads(result.stdout)


def test_the_runtime_indexes_the_published_app_without_loading_a_heavy_sdk(tmp_path):
    folder = published(tmp_path)

    indexed = index(folder)

    assert indexed["error"] is None
    assert {"run", "step", "start_run", "cluster_events", "watchdog", *STEP_KINDS} <= set(indexed["functions"])
    assert not {"aks_cutover", "kubernetes", "azure.mgmt.network", "azure.mgmt.containerservice"} & set(
        indexed["modules"]
    )
    assert sorted(path.name for path in folder.iterdir() if path.name != "__pycache__") == [
        *["activities", "function_app.py", "host.json", "infra", "orchestrators", "requirements.txt", "shared"],
        "triggers",
    ]
    assert [path.name for path in (folder / "infra").iterdir()] == ["roles"]


def test_the_indexer_does_notice_a_bad_function(tmp_path):
    folder = published(tmp_path)
    with (folder / "function_app.py").open("a") as app:
        app.write('@app.activity_trigger(input_name="p")\ndef bad(p: dict[str, int]) -> None: ...\n')

    assert "bad" in index(folder)["error"]


@pytest.fixture(scope="module")
def invoked():
    command = [sys.executable, INVOKER, ROOT]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_the_demo_migration_succeeds_with_every_invocation_passed_through_the_runtime(invoked):
    called = invoked["succeeded"]

    assert (invoked["state"], invoked["happened"].count("stop"), invoked["failed"]) == ("succeeded", 1, [])
    assert {"start_run", "run", "step", "next_leg", "watchdog", "retention", "cluster_events"} <= called.keys()
    assert sum(count for name, count in called.items() if name in STEP_KINDS) > 20


def test_the_runtime_carries_doctors_probe_and_a_cookie(invoked):
    assert invoked["probe"]["ok"], invoked["probe"]
    assert invoked["cookies"] == ["cutover_user"]


def test_an_invocation_that_raises_would_be_noticed(invoked):
    assert "cluster_events" in invoked["malformed"]


def test_no_sdk_fills_the_log_even_before_the_first_activity(invoked):
    assert {name for name, _ in invoked["logged"] if name.startswith("azure.")} == set()
    assert any(message.startswith(JOURNAL_LINE) for _, message in invoked["logged"])
