"""The deployment package, built as `make package` builds it."""

import hashlib
import json
import re
import shutil
import sys
import tomllib
import zipfile

import pytest
from packaging.requirements import Requirement

from activities.runbooks.catalog import STEP_KINDS
from tests.infra.compiler import INFRA, evaluated
from tests.infra.installing import ASSETS, app_files, clean_python, copy_of_the_checkout, pip, run
from tests.support.programs import ROOT, TOOLS

# Some imports wait for their first use, so loading the app is not enough to find them all.
IMPORT_ALL = """
import ast, importlib, pathlib
for path in pathlib.Path().rglob("*.py"):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom | ast.Import) and not getattr(node, "level", 0):
            exec(ast.unparse(node), {})
"""


def checkout_with_helm(folder):
    checkout = copy_of_the_checkout(folder / "checkout")
    (checkout / ".tools").mkdir()
    (checkout / ".tools/helm").symlink_to(TOOLS / "helm")
    return checkout


def build(checkout, engine="", site=""):
    run(sys.executable, "tools/package.py", cwd=checkout, ENGINE=engine, CUTOVER_SITE=site)
    return checkout / "dist/aks-cutover.zip"


def test_the_zip_has_the_app_and_helm_and_runs_on_its_requirements_alone(tmp_path):
    checkout, root = checkout_with_helm(tmp_path), tmp_path / "wwwroot"
    (checkout / "shared/.env").write_text("SECRET=1")
    with zipfile.ZipFile(build(checkout)) as package:
        package.extractall(root)
        entries = {entry.filename: entry for entry in package.infolist()}

    licences = {name for name in entries if name.startswith("licenses/helm/")}
    loose = {"LICENSE", "bin/helm", "function_app.py", "host.json", "requirements.txt"}
    assert entries.keys() - licences == app_files(checkout) - {"shared/.env"} | loose > set(ASSETS)
    assert "Apache License" in (root / "licenses/helm/LICENSE").read_text()
    assert len(licences) > 100
    assert {entry.date_time for entry in entries.values()} == {(1980, 1, 1, 0, 0, 0)}
    assert (root / "host.json").read_bytes() == (ROOT / "host.json").read_bytes()
    assert run("diff", "--recursive", root, checkout / "dist/app", cwd=tmp_path) == ""

    (root / "bin/helm").chmod(entries["bin/helm"].external_attr >> 16 & 0o777)
    pinned = re.search(r"kubernetes-helm=([\d.]+)", (ROOT / "tools/bootstrap.py").read_text())[1]
    assert run("env", "-i", root / "bin/helm", "version", "--short", cwd=root).startswith(f"v{pinned}")

    python = clean_python(tmp_path / "python", "--no-deps", "-r", root / "requirements.txt")
    pip("--python", python, "check", cwd=root)
    run(python / "bin/python", "-c", IMPORT_ALL, cwd=root)

    # In Azure the worker brings its own runtime.
    runtime = ["--no-compile", "-c", ROOT / "constraints.txt", "azure-functions-runtime"]
    pip("--python", python, "install", *runtime, cwd=root)
    indexed = json.loads(run(python / "bin/python", ROOT / "tests/support/index_app.py", root, cwd=root))
    watched = re.search(r'name == "(\w+)"', (INFRA / "alerts/watchdog-ran.kql").read_text())[1]
    assert indexed["error"] is None
    assert {"run", "step", "start_run", "cluster_events", watched, *STEP_KINDS} <= set(indexed["functions"])


@pytest.mark.parametrize(
    ("program", "pinned", "cause"),
    [("true", False, "not the pinned"), ("true", True, "needs shared libraries"), (None, True, "not a program")],
)
def test_another_helm_stops_the_build_and_leaves_no_package(tmp_path, program, pinned, cause):
    shutil.copytree(ROOT / "tools", tmp_path / "tools")
    helm, stale = tmp_path / ".tools/helm/bin/helm", tmp_path / "dist/app/function_app.py"
    for path in (helm, stale):
        path.parent.mkdir(parents=True)
        path.write_text("#!/bin/sh")
    if program:
        shutil.copy(shutil.which(program), helm)
    if pinned:
        pins = tmp_path / "tools/bootstrap.py"
        pins.write_text(re.sub("[0-9a-f]{64}", hashlib.sha256(helm.read_bytes()).hexdigest(), pins.read_text()))

    with pytest.raises(AssertionError, match=f"No package: .*{cause}"):
        build(tmp_path)

    assert list((tmp_path / "dist").iterdir()) == []


def test_the_packaged_host_json_names_the_engine_that_azd_was_given(tmp_path):
    checkout, settings = checkout_with_helm(tmp_path), evaluated()["fullSettings"]
    expected = json.loads((ROOT / "host.json").read_text())
    expected["extensions"]["durableTask"]["storageProvider"] = {
        name.rpartition("__")[2]: value for name, value in settings.items() if "__storageProvider__" in name
    }

    with zipfile.ZipFile(build(checkout, "scheduler")) as package:
        assert json.loads(package.read("host.json")) == expected
    assert json.loads((checkout / "dist/app/host.json").read_text()) == expected
    with pytest.raises(AssertionError, match="No package: ENGINE is 'schedular'"):
        build(checkout, "schedular")


def test_the_site_file_is_packaged_where_the_settings_say_unless_it_is_wrong(tmp_path):
    checkout, site = checkout_with_helm(tmp_path), tmp_path / "cutover.json"
    (checkout / ".venv").symlink_to(sys.prefix)
    site.write_text('{"notify": [{"url": "${setting:TEAMS_URL}"}]}')
    settings = evaluated()["fullSettings"]

    with zipfile.ZipFile(build(checkout, site="../cutover.json")) as package:
        assert package.read(settings["CUTOVER_SITE"]) == site.read_bytes()
    assert settings["TEAMS_URL"] == "@Microsoft.KeyVault(VaultName=ops;SecretName=TEAMS-URL)"
    assert ("CUTOVER_ALLOW_SELF_APPROVAL" in settings, "CUTOVER_SITE" in evaluated()["plainSettings"]) == (False, False)
    site.write_text('{"notify": [{"uri": ""}]}')
    with pytest.raises(AssertionError, match=r"No package: .*line 1: notify\.0: there is no such field"):
        build(checkout, site="../cutover.json")
    assert list((checkout / "dist").iterdir()) == []


def test_a_link_stops_the_build(tmp_path):
    checkout = checkout_with_helm(tmp_path)
    (checkout / "shared/settings.json").symlink_to(checkout / "local.settings.json")

    with pytest.raises(AssertionError, match=r"settings\.json is a link"):
        build(checkout)


def test_the_apps_requirements_are_the_versions_that_the_tests_run_with():
    def pins(lines):
        listed = [Requirement(line) for line in lines if line and not line.startswith("#")]
        return {found.name.lower(): str(found.specifier) for found in listed}

    required, tested = (
        pins((ROOT / name).read_text().splitlines()) for name in ("requirements.txt", "constraints.txt")
    )
    declared = pins(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])

    assert required.items() <= tested.items()
    assert declared.keys() - required.keys() == {"rich", "trustme", "typer"}
