"""The real programs that `make test` installs, started on loopback and ended by their process ids."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools"
PROGRAMS = TOOLS / "programs/bin"
COMMAND = Path(sys.executable).parent / "aks-cutover"
# Azurite's published key for its one account.
_AZURITE_KEY = "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(check, what, seconds=120):
    """The limit only keeps a broken test from hanging."""
    give_up = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < give_up, f"Gave up waiting for {what}"
        time.sleep(0.05)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(log, *command, **environment):
    assert Path(command[0]).exists(), f"{command[0]} is missing. `make test` installs it."
    with log.open("wb") as output:
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output, env=os.environ | environment)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@contextmanager
def azurite(folder):
    port = free_port()
    script = TOOLS / "azurite/node_modules/azurite/dist/src/table/main.js"
    flags = ["--tableHost", "127.0.0.1", "--tablePort", port, "--disableTelemetry", "--skipApiVersionCheck", "--silent"]
    with running(folder / "log", PROGRAMS / "node", script, *flags, "--location", folder):
        eventually(lambda: is_listening(port), "Azurite")
        yield (
            f"DefaultEndpointsProtocol=http;AccountName=devstoreaccount1;AccountKey={_AZURITE_KEY};"
            f"TableEndpoint=http://127.0.0.1:{port}/devstoreaccount1"
        )


def cutover(*arguments, **environment):
    command = [str(COMMAND), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, timeout=300)
    assert "Traceback" not in result.stderr, result.stderr
    return result


@contextmanager
def serving(folder, *arguments, **environment):
    """Yields the process, with its `url`."""
    log = folder / f"serve-{time.monotonic_ns()}.log"
    with running(log, COMMAND, "serve", "--port", 0, *arguments, **environment) as process:

        def announced():
            assert process.poll() is None, log.read_text()
            return re.search(r"http://127.0.0.1:\d+", log.read_text())

        process.url = eventually(announced, "serve")[0]
        process.log = log
        yield process


class AzureCli:
    """The real az, signed in to a simulator, with every call home turned off."""

    def __init__(self, simulator, folder):
        folder.mkdir(exist_ok=True)
        version = next((TOOLS / "az/lib").glob("*/site-packages/azure_cli-*.dist-info")).stem.partition("-")[2]
        # Without this file, az looks online for a newer version before it does anything.
        versions = {name: {"local": version} for name in ("core", "azure-cli")}
        (folder / "versionCheck.json").write_text(json.dumps({"versions": versions}))
        self.environment = {
            "PATH": f"{TOOLS / 'az/bin'}{os.pathsep}{os.environ['PATH']}",
            "REQUESTS_CA_BUNDLE": simulator.ca_file,
            "AZURE_CONFIG_DIR": str(folder),
            "AZURE_CORE_COLLECT_TELEMETRY": "false",
            "AZURE_CORE_INSTANCE_DISCOVERY": "false",
            "AZURE_CORE_SURVEY_MESSAGE": "false",
            "AZURE_CORE_ERROR_RECOMMENDATION": "off",
            "AZURE_EXTENSION_USE_DYNAMIC_INSTALL": "no",
            "PYTHONPATH": str(ROOT / "tests/support/guard"),
        }
        endpoints = ["resource-manager", "active-directory", "active-directory-resource-id"]
        flags = [part for name in endpoints for part in (f"--endpoint-{name}", simulator.url)]
        self("cloud", "register", "--name", "simulated", "--skip-endpoint-discovery", *flags)
        self("cloud", "set", "--name", "simulated")
        tenant = "5a1e0000-0000-4000-8000-000000000000"
        self("login", "--service-principal", "--username", tenant, "--password", "simulated", "--tenant", tenant)

    def __call__(self, *arguments):
        command = [str(TOOLS / "az/bin/python"), "-m", "azure.cli", *arguments, "--output", "json"]
        result = subprocess.run(command, capture_output=True, text=True, env=os.environ | self.environment, timeout=600)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout or "null")
