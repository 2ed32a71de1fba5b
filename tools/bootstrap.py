"""Builds .venv, and with --tests the programs that the tests drive, under .tools.

With --package it gets only the helm that the deployment package carries, and .venv if there is a site file to check.

Runs on any Python 3.9 or later that has pip or venv. Each part is skipped while its inputs are unchanged.
"""

from __future__ import annotations

import hashlib
import importlib.util
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOOLS = ROOT / ".tools"
INSTALLERS = TOOLS / "installers"
HELM_PREFIX = TOOLS / "helm"
WHEELS = TOOLS / "wheels"
VENV = ROOT / ".venv"

INSTALLER_PACKAGES = ["uv==0.13.15", "py-rattler==0.30.0"]
HELM = "kubernetes-helm=4.2.0"
# Of conda-forge's build for linux-64, and of the binary in it.
HELM_BUILD = "h519d9b9_0"
HELM_SHA256 = "8101057a541c4e16ef20c83f0f4422ee36b4675219a3284125c28af66bec03ba"
BICEP = ["bicep=0.29.47"]
TERRAFORM = ["terraform=1.15.5", "terraform-provider-azurerm=4.74.0"]
TEST_PROGRAMS = [
    "nodejs=22",
    "etcd",
    "kubernetes-server=1.34",
    "kubernetes-client=1.34",
    "prometheus",
    "actionlint",
    HELM,
]
AZURITE = "azurite@3.35.0"
AZURE_CLI = "azure-cli==2.91.0"
WORKER = "azure-functions-worker==1.1.9"


def run(*command: object, **environment: str) -> None:
    subprocess.run([str(part) for part in command], cwd=ROOT, env={**os.environ, **environment}, check=True)


def succeeds(*command: str) -> bool:
    return bool(shutil.which(command[0])) and subprocess.run(command, capture_output=True).returncode == 0


def once(folder: Path, what: str, inputs: object, build: Callable[[], None]) -> None:
    stamp = folder / f".stamp-{what.replace(' ', '-')}"
    # What is installed holds its own path. Checkouts that link to one .tools share it, and must not each rebuild it.
    home = ROOT if folder == VENV else TOOLS.resolve().parent
    digest = hashlib.sha256(repr((inputs, str(home))).encode()).hexdigest()
    if stamp.exists() and stamp.read_text() == digest:
        return
    print(f"Installing {what} ...", file=sys.stderr, flush=True)
    build()
    stamp.write_text(digest)


def get_installers() -> None:
    python: object = sys.executable
    if importlib.util.find_spec("pip") is None:
        if importlib.util.find_spec("ensurepip") is None:
            sys.exit("This Python has neither pip nor venv. On Debian or Ubuntu: apt install python3-venv")
        run(python, "-m", "venv", TOOLS / "pip")
        python = TOOLS / "pip/bin/python"
    options = ["--quiet", "--upgrade", "--disable-pip-version-check", "--target", INSTALLERS]
    run(python, "-m", "pip", "install", *options, *INSTALLER_PACKAGES, PIP_ROOT_USER_ACTION="ignore")


def conda(prefix: Path, specs: list[str], platform: str = "") -> None:
    run(sys.executable, ROOT / "tools/conda_install.py", prefix, platform, *specs, PYTHONPATH=str(INSTALLERS))


def uv(*arguments: object) -> None:
    run(INSTALLERS / "bin/uv", "--quiet", *arguments, UV_PYTHON_DOWNLOADS="never")


def python_313() -> str:
    found = shutil.which("python3.13")
    if found:
        # A pyenv shim is on PATH whether or not it works.
        probe = [found, "-c", "import ssl, sqlite3, sys; print(sys.executable)"]
        answer = subprocess.run(probe, capture_output=True, text=True)
        if answer.returncode == 0:
            return answer.stdout.strip()
    prefix = TOOLS / "python"
    once(prefix, "Python", "3.13", lambda: conda(prefix, ["python=3.13"]))
    return str(prefix / "bin/python")


def get_project(target: str) -> None:
    if not (VENV / "bin/python").exists():
        uv("venv", "--clear", "--python", python_313(), VENV)
    uv("pip", "install", "--python", VENV, "--compile-bytecode", "-c", "constraints.txt", "-e", target)


def get_worker_messages() -> None:
    """The one package that has the Functions host's protobuf messages. The tests read it, and never import it."""
    uv("pip", "install", "--python", VENV, "--no-deps", "--target", VENV / "worker", WORKER)


def get_azurite() -> None:
    path = f"{TOOLS / 'programs/bin'}{os.pathsep}{os.environ['PATH']}"
    options = ["--prefix", TOOLS / "azurite", "--no-audit", "--no-fund", "--ignore-scripts", "--loglevel=error"]
    run(TOOLS / "programs/bin/npm", "install", *options, AZURITE, PATH=path)


def get_azure_cli() -> None:
    # az pins other versions of the SDKs than the app does.
    uv("venv", "--clear", "--python", VENV / "bin/python", TOOLS / "az")
    uv("pip", "install", "--python", TOOLS / "az", "--prerelease=allow", AZURE_CLI)


def get_helm() -> None:
    """For Azure's machines, whatever this one is."""
    shutil.rmtree(HELM_PREFIX, ignore_errors=True)
    conda(HELM_PREFIX, [f"{HELM}[build={HELM_BUILD}]"], "linux-64")
    # An install leaves a package's licences behind in the cache.
    record = json.loads(next((HELM_PREFIX / "conda-meta").glob("kubernetes-helm-*.json")).read_text())
    licences = Path(record["extracted_package_dir"], "info/licenses")
    shutil.copytree(licences / "license-files", HELM_PREFIX / "licenses/dependencies")
    shutil.copy(licences / "src/k8s.io/helm/LICENSE", HELM_PREFIX / "licenses/LICENSE")


def get_wheels() -> None:
    """The tests install the project with pip, and may not use the network."""
    shutil.rmtree(WHEELS, ignore_errors=True)
    options = ["--quiet", "--disable-pip-version-check", "--only-binary=:all:", "--dest", WHEELS]
    wanted = [".", "hatchling", "azure-functions-runtime"]
    run(VENV / "bin/python", "-m", "pip", "download", *options, "-c", "constraints.txt", *wanted)


def get_chromium() -> None:
    if shutil.which("chromium"):
        return
    as_root = [] if os.geteuid() == 0 else ["sudo", "-n"]
    if shutil.which("apt-get") and succeeds(*as_root, "true"):
        print("Installing Chromium ...", file=sys.stderr, flush=True)
        apt = [*as_root, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "-o", "DPkg::Lock::Timeout=120"]
        # An unrelated source that is down fails the update, and the install may well work all the same.
        succeeds(*apt, "update")
        subprocess.run([*apt, "install", "--yes", "--no-install-recommends", "chromium"], stdout=subprocess.DEVNULL)
    if not shutil.which("chromium"):
        print("The browser tests need `chromium` on PATH. On Debian: sudo apt-get install chromium", file=sys.stderr)


def main() -> None:
    project = [(ROOT / name).read_text() for name in ("pyproject.toml", "constraints.txt")]
    once(INSTALLERS, "installers", INSTALLER_PACKAGES, get_installers)
    if {"--package", "--tests"} & set(sys.argv):
        once(HELM_PREFIX, "Helm for the package", (HELM, HELM_BUILD), get_helm)
    if "--package" in sys.argv and not os.environ.get("CUTOVER_SITE", "").strip():
        return
    once(VENV, "aks-cutover", project, lambda: get_project("."))
    if "--tests" in sys.argv:
        programs = TOOLS / "programs"
        once(VENV, "test libraries", project, lambda: get_project(".[dev]"))
        once(VENV, "the Functions host messages", WORKER, get_worker_messages)
        once(programs, "Node, Kubernetes, Helm and Prometheus", TEST_PROGRAMS, lambda: conda(programs, TEST_PROGRAMS))
        once(TOOLS / "azurite", "Azurite", AZURITE, get_azurite)
        once(TOOLS / "az", "Azure CLI", AZURE_CLI, get_azure_cli)
        once(TOOLS / "bicep", "Bicep", BICEP, lambda: conda(TOOLS / "bicep", BICEP))
        once(TOOLS / "terraform", "Terraform", TERRAFORM, lambda: conda(TOOLS / "terraform", TERRAFORM))
        once(WHEELS, "wheels for the install tests", project, get_wheels)
        get_chromium()


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(f"Set-up stopped: {' '.join(error.cmd)} ended with status {error.returncode}")
