"""Finds the real programs, and runs them so that none outlives this process."""

import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from aks_cutover import APP_ROOT

VARIABLE = "CUTOVER_KUBERNETES_BIN"

# Holds a program's life to a pipe, which closes however this process ends, `kill -9` included.
_GUARDIAN = """
import os, subprocess, sys, threading
program = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL)
threading.Thread(target=lambda: (sys.stdin.read(), program.kill()), daemon=True).start()
program.wait()
os._exit(0)
"""


class ControlPlaneUnavailable(Exception):
    pass


def find(name: str) -> str:
    usual = os.pathsep.join([str(APP_ROOT / ".tools/programs/bin"), os.environ.get("PATH", "")])
    found = shutil.which(name, path=os.environ.get(VARIABLE) or usual)
    if found is None:
        raise ControlPlaneUnavailable(
            f"Rehearsing this needs a real Kubernetes control plane, and {name} is missing. In a checkout, run "
            f"`make setup-tests`. Elsewhere, install etcd and kubernetes-server from conda-forge, and set {VARIABLE} "
            "to that environment's bin folder."
        )
    return found


def free_ports(count: int) -> list[int]:
    probes = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [probe.getsockname()[1] for probe in probes]
    for probe in probes:
        probe.close()
    return ports


@contextmanager
def running(name: str, flags: dict[str, object], log: Path) -> Iterator[subprocess.Popen[bytes]]:
    command = [sys.executable, "-I", "-S", "-c", _GUARDIAN, find(name), *(f"--{k}={v}" for k, v in flags.items())]
    with log.open("ab") as output:
        # In a session of its own, so that Ctrl-C reaches it only through the orderly shutdown.
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, stderr=output, start_new_session=True)
    try:
        yield process
    finally:
        process.communicate()
