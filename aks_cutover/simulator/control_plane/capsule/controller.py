"""Stands in for Capsule's controller while one of its pods is ready: it converts, admits, and hands out its CA.

It lists each Tenant's namespaces, and enforces nothing.
"""

import base64
import json
import re
import socket
import ssl
import threading
import time
from contextlib import suppress
from functools import partial
from http.client import parse_headers
from urllib.parse import urlencode

import trustme
import urllib3

from aks_cutover.simulator.control_plane.admin import ApiError
from aks_cutover.simulator.control_plane.capsule import conversion, reconciling
from aks_cutover.simulator.control_plane.capsule.crd_job import run_job
from aks_cutover.simulator.control_plane.capsule.reconciling import Serving
from aks_cutover.simulator.control_plane.capsule.world import GROUP, is_controller, tenant_references
from aks_cutover.simulator.control_plane.plane import ControlPlane
from aks_cutover.simulator.wire import Json, at

_SETTLE_SECONDS = 20
_RECONCILE_SECONDS = 2


class StandInCapsule:
    def __init__(self, plane: ControlPlane) -> None:
        self._admin = plane.admin
        self._tunnel = plane.webhooks
        self._authority = trustme.CA()
        self.ca_bundle = base64.b64encode(self._authority.cert_pem.bytes()).decode()
        self._contexts: dict[str, ssl.SSLContext] = {}
        self._started: set[str] = set()
        # The newest pod that has started.
        self._serving: Serving | None = None
        self._certified: set[str] | None = None
        self._has_seen_members = False
        plane.kubelet.run_job = partial(run_job, plane.admin)
        self._stuck: object = None
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._keep_reconciling, name="capsule", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stopping.set()
        self._thread.join()
        self._serving = self._tunnel.answer = None

    def settle(self) -> None:
        """Returns once its Deployment has come to rest. Real controllers do not jump with a simulated clock."""
        give_up = time.monotonic() + _SETTLE_SECONDS
        while (unsettled := self._unsettled()) and unsettled != self._stuck:
            if time.monotonic() > give_up:
                self._stuck = unsettled
            time.sleep(0.03)
        self._reconcile()

    def _unsettled(self) -> list[tuple[str, int]]:
        # With no grace left, only a finalizer holds a pod.
        deployments = self._deployments()
        pods = [pod for pod in self._pods(deployments) if pod["metadata"].get("deletionGracePeriodSeconds") != 0]
        ready = sum(map(_is_ready, pods))
        return [
            (found["metadata"]["uid"], found["metadata"]["generation"])
            for found in deployments
            if at(found, "status", "observedGeneration") != found["metadata"]["generation"]
            or {len(pods), found["status"].get("replicas", 0), found["status"].get("updatedReplicas", 0)}
            != {found["spec"]["replicas"]}
            or found["status"].get("readyReplicas", 0) != ready
            or any(pod["status"]["phase"] == "Pending" for pod in pods)
        ]

    def _deployments(self) -> list[Json]:
        return list(filter(is_controller, self._admin.items("/apis/apps/v1/deployments?labelSelector=helm.sh/chart")))

    def _pods(self, deployments: list[Json]) -> list[Json]:
        pods = []
        for found in deployments:
            labels = [f"{name}={value}" for name, value in found["spec"]["selector"].get("matchLabels", {}).items()]
            query = urlencode({"labelSelector": ",".join([*labels, "pod-template-hash"])})
            pods += self._admin.items(f"/api/v1/namespaces/{found['metadata']['namespace']}/pods?{query}")
        return pods

    def _keep_reconciling(self) -> None:
        while not self._stopping.wait(_RECONCILE_SECONDS):
            with suppress(ApiError, urllib3.exceptions.HTTPError):
                self._reconcile()

    def _reconcile(self) -> None:
        with self._lock:
            ready = [pod for pod in self._pods(self._deployments()) if _is_ready(pod)]
            self._serve([pod for pod in ready if pod["metadata"]["uid"] in self._started])
            self._serve([pod for pod in ready if self._starts(pod)])
            if serving := self._serving:
                # What fails is tried again, as a controller would.
                with suppress(ApiError):
                    settings = reconciling.configuration(self._admin, serving)
                    self._certified = reconciling.certified_names(self._admin, serving, settings)
                    reconciling.register_webhooks(self._admin, serving, settings)
                    self._hand_out_ca(settings)
                    reconciling.fill_secret(self._admin, serving, settings)
                with suppress(ApiError):
                    self._list_namespaces(serving)

    def _serve(self, pods: list[Json]) -> None:
        self._serving = max(map(_serving, pods), default=None)
        self._tunnel.answer = self._answer if self._serving else None

    def _starts(self, pod: Json) -> bool:
        """It reads its configuration before it serves anything, so one that needs converting keeps it down."""
        uid, serving = pod["metadata"]["uid"], _serving(pod)
        if uid not in self._started:
            with suppress(ApiError):
                settings = reconciling.configuration(self._admin, serving)
                if not reconciling.refuses_its_secret(self._admin, serving, settings):
                    self._started.add(uid)
        return uid in self._started

    def _hand_out_ca(self, settings: Json) -> None:
        if self._serving:
            reconciling.hand_out_ca(self._admin, self._serving, settings, self.ca_bundle)

    def _list_namespaces(self, serving: Serving) -> None:
        members = list(filter(tenant_references, self._admin.items("/api/v1/namespaces")))
        if members or self._has_seen_members:
            self._has_seen_members = True
            reconciling.list_namespaces(self._admin, serving, members)
            self._has_seen_members = bool(members)

    def _answer(self, connection: socket.socket) -> None:
        greeting = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        greeting.sni_callback = self._present_certificate
        with greeting.wrap_socket(connection, server_side=True) as tls, tls.makefile("rb") as reader:
            while reader.readline():
                review = json.loads(reader.read(int(parse_headers(reader)["Content-Length"])))
                # The API server keeps its connections, and one to a pod that has gone is cut.
                if (serving := self._serving) is None:
                    return
                request, header = review["request"], {name: review[name] for name in ("apiVersion", "kind")}
                answer = _converted(request, serving.minor) if "objects" in request else self.admit(request)
                body = json.dumps(header | {"response": {"uid": request["uid"], **answer}}).encode()
                tls.sendall(
                    b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s"
                    % (len(body), body)
                )

    def admit(self, request: Json) -> Json:
        return {"allowed": True}

    def _present_certificate(self, tls: ssl.SSLSocket | ssl.SSLObject, name: str | None, _: object) -> None:
        """For any name that its certificate does not have, the handshake fails."""
        is_near = name and (serving := self._serving) and name.endswith(f".{serving.namespace}.svc")
        if name and is_near and (self._certified is None or name in self._certified):
            if name not in self._contexts:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                self._authority.issue_cert(name).configure_cert(context)
                self._contexts[name] = context
            tls.context = self._contexts[name]


def _converted(request: Json, minor: int) -> Json:
    wanted = request["desiredAPIVersion"]
    involved = {wanted, *(item["apiVersion"] for item in request["objects"])}
    if minor == 0 or (minor == 1 and f"{GROUP}/v1beta2" in involved):
        return {"result": {"status": "Failure", "message": f"Capsule 0.{minor} does not know {max(involved)}"}}
    objects = [conversion.convert(item, wanted) for item in request["objects"]]
    return {"result": {"status": "Success"}, "convertedObjects": objects}


def _is_ready(pod: Json) -> bool:
    conditions = {found["type"]: found["status"] for found in pod["status"].get("conditions") or []}
    return conditions.get("Ready") == "True" and not pod["metadata"].get("deletionTimestamp")


def _serving(pod: Json) -> Serving:
    mounted = [at(volume, "secret", "secretName") for volume in pod["spec"].get("volumes") or []]
    return Serving(*_version(pod), pod["metadata"]["namespace"], next(filter(None, mounted), ""))


def _version(pod: Json) -> tuple[int, int]:
    """From the image or, since a snapshot has no containers, from the label."""
    images = [container["image"].rpartition(":")[2] for container in pod["spec"]["containers"]]
    tags = [*images, pod["metadata"]["labels"].get("app.kubernetes.io/version", "")]
    matches = filter(None, (re.match(r"v?0\.(\d+)\.(\d+)", tag) for tag in tags))
    return next(((int(found[1]), int(found[2])) for found in matches), (0, 0))
