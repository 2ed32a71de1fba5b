"""`doctor` and `--version`, as a person runs them."""

import json
import tomllib
from contextlib import closing

import pytest
import yaml
from aiohttp import web
from typer.testing import CliRunner

from aks_cutover.cli.main import app
from aks_cutover.cli.options import DEMO_WORLD
from aks_cutover.host.web import handler_for
from aks_cutover.listener import Listener
from aks_cutover.simulator import provider_operations
from tests.support.programs import ROOT, cutover, free_port, serving


def doctor(*arguments):
    result = CliRunner().invoke(app, ["doctor", "--json", *map(str, arguments)], catch_exceptions=False)
    return result.exit_code, {check["name"]: check for check in json.loads(result.stdout)["checks"]}


def failed(checks):
    assert all(bool(check["fix"]) != check["ok"] for check in checks.values())
    return [name for name, check in checks.items() if not check["ok"]]


@pytest.fixture
def served():
    with closing(Listener()) as listener:

        def serve(handler):
            listener.start(handler)
            return f"http://127.0.0.1:{listener.port}"

        yield serve


def test_the_version_is_the_projects():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]

    result = cutover("--version")

    assert (result.returncode, result.stdout) == (0, f"aks-cutover {version}\n")


def test_everything_passes_against_serve_without_any_az(tmp_path):
    with serving(tmp_path, "--world", "demo") as server:
        result = cutover("doctor", "--json", CUTOVER_URL=server.url, PATH=str(tmp_path))

    [(key, checks)] = json.loads(result.stdout).items()
    assert (result.returncode, key) == (0, "checks"), result.stdout
    assert {(*check, check["ok"]) for check in checks} == {("name", "ok", "message", "fix", True)}
    assert list(dict.fromkeys(check["name"].partition(":")[0] for check in checks)) == [
        *["sign-in", "subscriptions", "role-actions", "app", "engine", "store", "watchdog", "rights", "api-servers"]
    ]
    assert checks[-1]["message"] == "The app reaches 1 of 1 API server."


def test_a_laptop_without_az_is_told_to_sign_in(tmp_path):
    result = cutover("doctor", PATH=str(tmp_path), CUTOVER_ARM_ENDPOINT=f"https://127.0.0.1:{free_port()}")

    assert result.returncode == 4
    for line in ("FAILED sign-in: ", "To do: Run `az login`", "3 of 3 checks failed.", "No app was checked."):
        assert line in result.stdout


def test_a_world_can_supply_the_list_of_operations(tmp_path):
    world = yaml.safe_load(DEMO_WORLD.read_text())
    world["arm"].append(provider_operations.listed("Microsoft.KeyVault") | {"resourceTypes": []})
    (tmp_path / "world.yaml").write_text(yaml.safe_dump(world))

    status, checks = doctor("--world", tmp_path / "world.yaml")

    assert (status, failed(checks)) == (4, ["role-actions"])
    assert doctor("--world", "demo")[0] == 0


def test_an_app_that_does_nothing_but_answer(harness, shop, served):
    url = served(handler_for(harness(shop.lean(), faults="kubernetes-unreachable").host, simulated=True))

    status, checks = doctor("--url", url, "--timeout", 1)

    assert (status, failed(checks)) == (4, ["engine", "watchdog", "api-servers", "api-server:shop/shop-prod"])
    assert checks["engine"]["message"].endswith("waiting for a worker to take it up. It has had 1 s.")


def test_an_app_that_lets_nobody_in(harness, shop, served):
    harness = harness(shop.lean())
    harness.services.settings = harness.services.settings.model_copy(update={"auth": None})

    status, checks = doctor("--url", served(handler_for(harness.host, simulated=True)), "--world", "demo")

    assert (status, failed(checks)) == (4, ["app"])
    assert "CUTOVER_AUTH" in checks["app"]["message"]


def test_an_app_that_is_not_there_or_is_something_else(served):
    async def something_else(request):
        return web.json_response({"status": "ok"})

    for url, says in ((f"http://127.0.0.1:{free_port()}", "No answer"), (served(something_else), "not aks-cutover")):
        status, checks = doctor("--url", url, "--world", "demo")

        assert (status, failed(checks), says in checks["app"]["message"]) == (4, ["app"], True)


def test_a_url_that_is_none_is_bad_input():
    result = cutover("doctor", "--url", "example")

    assert (result.returncode, "is not a URL" in result.stderr) == (2, True)
