"""Starts the control plane's programs in a folder. The same folder again gives the same cluster again."""

import json
import secrets
import subprocess
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import trustme
import urllib3

from aks_cutover.simulator.api_server import kubeconfig
from aks_cutover.simulator.control_plane import programs
from aks_cutover.simulator.control_plane.admin import Admin, ApiError
from aks_cutover.simulator.control_plane.kubelet import Kubelet
from aks_cutover.simulator.control_plane.tunnel import Tunnel
from aks_cutover.simulator.wire import Json

PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
_CONTROLLERS = "deployment,replicaset,statefulset,daemonset,job,disruption,garbagecollector,namespace"
_START_SECONDS = 120


class ControlPlane(ExitStack):
    def __init__(self, folder: Path, more_tokens: dict[str, str] | None = None) -> None:
        """`more_tokens` are other bearer tokens to accept, each with the group that it is in."""
        super().__init__()
        for name in PROGRAMS:
            programs.find(name)
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._folder = folder
        self.authority = trustme.CA()
        self._token = secrets.token_hex(16)
        port, *self._etcd_ports = programs.free_ports(3)
        self.url = f"https://127.0.0.1:{port}"
        self.etcd_url = f"http://127.0.0.1:{self._etcd_ports[0]}"
        self._write_credentials({self._token: "system:masters", **(more_tokens or {})})
        self.admin = Admin(self.url, str(folder / "ca.pem"), self._token)
        with ExitStack() as stack:
            self.kubelet = Kubelet(self.admin)
            stack.callback(self.kubelet.stop)
            self.webhooks = stack.enter_context(closing(Tunnel()))
            self._start(stack, port)
            self.kubelet.start()
            self.push(stack.pop_all())

    @property
    def kubeconfig_file(self) -> Path:
        return self._folder / "kubeconfig"

    def kubeconfig(self, user: Json | None = None) -> Json:
        return kubeconfig("real", self.url, self.authority.cert_pem.bytes(), user or {"token": self._token})

    def _write_credentials(self, groups: dict[str, str]) -> None:
        serving = self.authority.issue_cert("127.0.0.1")
        self.authority.cert_pem.write_to_path(self._folder / "ca.pem")
        serving.cert_chain_pems[0].write_to_path(self._folder / "server.pem")
        serving.private_key_pem.write_to_path(self._folder / "server.key")
        rows = [f"{token},user-{index},{index},{group}\n" for index, (token, group) in enumerate(groups.items())]
        (self._folder / "tokens.csv").write_text("".join(rows))
        self.kubeconfig_file.write_text(json.dumps(self.kubeconfig()))

    def _start(self, stack: ExitStack, port: int) -> None:
        folder = self._folder
        client, peer = (f"http://127.0.0.1:{number}" for number in self._etcd_ports)

        def run(name: str, flags: dict[str, object]) -> subprocess.Popen[bytes]:
            return stack.enter_context(programs.running(name, flags, folder / f"{name}.log"))

        etcd = {"data-dir": folder / "etcd", "initial-cluster": f"default={peer}", "initial-advertise-peer-urls": peer}
        run("etcd", etcd | {"listen-client-urls": client, "advertise-client-urls": client, "listen-peer-urls": peer})
        api_server = {
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": port,
            "etcd-servers": client,
            "endpoint-reconciler-type": "none",
            # This etcd cannot answer the cache's progress requests, and watches would end in 504.
            "watch-cache": "false",
            # Even a webhook's Service then resolves to loopback.
            "service-cluster-ip-range": "127.96.0.0/16",
            "tls-cert-file": folder / "server.pem",
            "tls-private-key-file": folder / "server.key",
            "cert-dir": folder,
            "client-ca-file": folder / "ca.pem",
            "token-auth-file": folder / "tokens.csv",
            "authorization-mode": "RBAC",
            "service-account-issuer": self.url,
            "service-account-key-file": folder / "server.key",
            "service-account-signing-key-file": folder / "server.key",
            "egress-selector-config-file": self.webhooks.configuration_file,
            "allow-privileged": "true",
            # The controllers that go with these have nothing to do without real machines and disks.
            "disable-admission-plugins": "ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection",
        }
        self._await_ready(run("kube-apiserver", api_server))
        client_flags: dict[str, object] = {
            "kubeconfig": self.kubeconfig_file,
            "leader-elect": "false",
            "secure-port": 0,
        }
        client_flags |= {"kube-api-qps": 200, "kube-api-burst": 400}
        self._controller_flags = client_flags | {"controllers": _CONTROLLERS}
        self._controllers = stack.enter_context(ExitStack())
        self.restart_controllers()
        run("kube-scheduler", client_flags)

    def restart_controllers(self) -> None:
        """They then know only the API versions that are served now."""
        self._controllers.close()
        name = "kube-controller-manager"
        self._controllers.enter_context(programs.running(name, self._controller_flags, self._folder / f"{name}.log"))

    def _await_ready(self, process: subprocess.Popen[bytes]) -> None:
        give_up = time.monotonic() + _START_SECONDS
        while process.poll() is None and time.monotonic() < give_up:
            with suppress(ApiError, urllib3.exceptions.HTTPError):
                self.admin.request("GET", "/readyz")
                return
            time.sleep(0.1)
        last_words = (self._folder / "kube-apiserver.log").read_text()[-500:]
        raise programs.ControlPlaneUnavailable(f"kube-apiserver did not become ready: {last_words}")
