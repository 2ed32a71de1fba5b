"""`pip install` into a clean Python, outside the checkout."""

import shutil
import sys

import pytest

from tests.infra.installing import app_files, clean_python, copy_of_the_checkout, pip, run


def wheel(checkout):
    pip("wheel", "--no-deps", "--wheel-dir", checkout.parent, checkout, cwd=checkout.parent)
    return next(checkout.parent.glob("*.whl"))


def git_url(checkout):
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], [*author, "commit", "--message", "Everything"]):
        run("git", *command, cwd=checkout)
    return f"git+{checkout.as_uri()}"


@pytest.mark.parametrize("source", [wheel, pytest.param(git_url, marks=pytest.mark.thorough)])
def test_an_install_runs_the_demo_and_takes_one_name_in_site_packages(tmp_path, source):
    checkout = copy_of_the_checkout(tmp_path / "checkout")
    expected = app_files(checkout)

    python = clean_python(tmp_path / "python", source(checkout))
    shutil.rmtree(checkout)

    site = python / f"lib/python3.{sys.version_info.minor}/site-packages"
    [metadata] = site.glob("aks_cutover-*.dist-info")
    installed = [line.split(",")[0] for line in (metadata / "RECORD").read_text().splitlines()]
    assert {name.split("/")[0] for name in installed if name != "../../../bin/aks-cutover"} == {
        "aks_cutover",
        metadata.name,
    }
    app = {name.removeprefix("aks_cutover/_app/") for name in installed if "/_app/" in name}
    assert app == expected | {"function_app.py", "host.json"}
    assert "The aks-cutover authors" in (metadata / "licenses/LICENSE").read_text()
    assert "License-Expression: MIT" in (metadata / "METADATA").read_text()

    assert "succeeded" in run(python / "bin/aks-cutover", "demo", cwd=tmp_path).lower()
    assert "ok     role-actions" in run(python / "bin/aks-cutover", "doctor", "--world", "demo", cwd=tmp_path)
