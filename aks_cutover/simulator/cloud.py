"""The whole simulated Azure: one request in, one answer out."""

import base64
import hashlib
import json
import threading
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from aks_cutover.simulator import api_server, arm, cluster_rules, data_actions, entra, kubelets, offers, tokens
from aks_cutover.simulator.faults import Faults
from aks_cutover.simulator.provider import Context
from aks_cutover.simulator.providers import ENDINGS, PROVIDERS
from aks_cutover.simulator.throttles import Throttles
from aks_cutover.simulator.wire import Json, Refusal, Request, Response, arm_error, at, cannot_work_with
from aks_cutover.simulator.world import World, guid

KUBERNETES = "/kubernetes"
TOPIC = "/topic/api/events"
CLUSTER_TOKEN = "simulated-cluster-user-token"


@dataclass(frozen=True)
class Call:
    at: timedelta
    method: str
    path: str
    status: int
    caller: str | None
    lost: bool
    is_write: bool

    @property
    def is_arm(self) -> bool:
        return not self.path.startswith(KUBERNETES)


class Cloud:
    def __init__(self, world: World, faults: Faults, origin: str, ca_pem: bytes) -> None:
        self.world = world
        self.faults = faults
        self.origin = origin
        self.lock = threading.RLock()
        self.calls: list[Call] = []
        self.published: list[Json] = []
        # Kubeconfigs of real API servers, by the lower-cased id of the cluster that each stands behind.
        self.real_api_servers: dict[str, Json] = {}
        # What answers a cluster's Kubernetes requests instead of the built-in store, by its lower-cased id.
        self.api_backends: dict[str, Callable[[Request, str], Response]] = {}
        # What gives a pool its new nodes, where they are real, by the cluster's lower-cased id.
        self.node_upgrades: dict[str, Callable[[Json], Json | None]] = {}
        self.on_pool_request: Callable[[str], None] = lambda cluster_id: None
        self.controllers = [found for provider in PROVIDERS for found in provider.controllers(world, faults)]
        # Sees every request before it is answered, and may answer or raise a Refusal instead.
        self.before: Callable[[Request], Response | None] = lambda request: None
        # The same for a scenario, and only for ARM's requests.
        self.scripted: Callable[[Request], Response | None] = lambda request: None
        # Sees every answer before it is sent, and may change or lose it.
        self.after: Callable[[Request, Response], None] = lambda request, response: None
        self.is_kubernetes_down: Callable[[], bool] = lambda: False
        self.changed: Callable[[], None] = lambda: None
        self._ca_pem = ca_pem
        self._context = Context(world, faults, origin, self._kubeconfig, self._replace_nodes)
        self._throttles = Throttles()

    def answer(self, request: Request) -> Response:
        with self.lock:
            self.catch_up()
            if signing_in := tokens.answer(request, self.origin):
                return signing_in
            try:
                response = self.before(request) or self._route(request)
            except Refusal as refusal:
                response = refusal.response
            if request.path == TOPIC:
                return response
            response.headers["x-ms-correlation-request-id"] = guid()
            wrote = request.is_write and response.status < 300
            if wrote and self.faults.lose_answers:
                sent = hashlib.sha256(json.dumps([request.method, request.path.lower(), request.body]).encode())
                response.lost = self.world.count(f"answers {sent.hexdigest()}") == 1
            self.after(request, response)
            caller = tokens.holder(request.bearer, self.origin)
            elapsed = self.world.now() - self.world.began
            call = Call(elapsed, request.method, request.path, response.status, caller, response.lost, request.is_write)
            self.calls.append(call)
            if wrote:
                self.changed()
            return response

    def answer_outsider(self, request: Request) -> Response:
        """Somebody else's ARM request. It has every right, meets no throttle and loses no answer, and is no call."""
        with self.lock:
            self.catch_up()
            simulation = self.world.simulation
            self.world.simulation = simulation.model_copy(update={"rights": None})
            try:
                return self._arm(request)
            finally:
                self.world.simulation = simulation
                self.catch_up()
                self.changed()

    def catch_up(self) -> None:
        """Time passes only between requests, so this is where operations end."""
        with self.lock:
            now = self.world.now()
            due = [found for found in self.world.under_way.values() if found.ends <= now]
            for operation in sorted(due, key=lambda operation: operation.ends):
                operation.finished = True
                del self.world.under_way[operation.id]
                if self.world.find(operation.resource):
                    ENDINGS[operation.kind](self._context, operation)
            reconciled = [controller.tick(now) for controller in self.controllers]
            if due or any(reconciled):
                self.changed()

    def _route(self, request: Request) -> Response:
        if request.path.startswith(KUBERNETES):
            return self._kubernetes(request)
        if request.path == TOPIC:
            if not (request.headers.get("aeg-sas-key") or tokens.holder(request.bearer, "https://eventgrid.azure.net")):
                raise arm_error(401, "Unauthorized", "The topic needs a key or a token.")
            self.published += request.body
            return Response(200)
        if tokens.holder(request.bearer, self.origin) is None:
            raise arm_error(401, "InvalidAuthenticationToken", "The token is missing, or for another audience.")
        if request.path.startswith("/v1.0/"):
            return entra.answer(self.world, request)
        if scripted := self.scripted(request):
            return scripted
        if self.faults.throttle:
            self._throttles.force(request, self.world.now())
        left = self._throttles.take(request, self.world.now())
        response = self._arm(request)
        bucket = {"GET": "reads", "DELETE": "deletes"}.get(request.method, "writes")
        response.headers[f"x-ms-ratelimit-remaining-subscription-{bucket}"] = str(left)
        return response

    def _arm(self, request: Request) -> Response:
        cluster_id, about_a_pool, _ = request.path.lower().partition("/agentpools/")
        try:
            if about_a_pool:
                self.on_pool_request(cluster_id)
            response = arm.answer(self._context, request)
            if about_a_pool and self.faults.pools_skip_no_minor and at(response.body, "properties", "upgrades"):
                response.body = offers.to_the_next_minor(response.body)
        except Refusal as refusal:
            response = refusal.response
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            response = cannot_work_with(error)
        error_body = at(response.body, "error") or response.body
        if self.faults.other_error_codes and at(error_body, "code") in cluster_rules.GUESSED_CODES:
            error_body["code"] = "UnheardOfCode"
        return response

    def _kubernetes(self, request: Request) -> Response:
        parts = request.path.removeprefix(KUBERNETES).split("/")
        cluster = self.world.find("/".join(parts[:9]))
        stopped = cluster is None or at(cluster, "properties", "powerState", "code") == "Stopped"
        if (
            cluster is None
            or stopped
            or self.faults.kubernetes_unreachable
            or self.is_kubernetes_down()
            or self.world.life(cluster["id"]).api_server_down
        ):
            return Response(503, lost=True)
        entra = at(cluster, "properties", "aadProfile")
        if not (tokens.holder(request.bearer, tokens.AKS_AUDIENCE) if entra else request.bearer == CLUSTER_TOKEN):
            return api_server.status(401, "Unauthorized", "Unauthorized")
        path, backend = "/".join(["", *parts[9:]]), self.api_backends.get(cluster["id"].lower())
        if action := data_actions.lacking(self.world, cluster, request, path):
            return api_server.status(403, "Forbidden", f"The caller has no role in Azure that allows {action}.")
        serve = backend or partial(api_server.answer, self.world, cluster)
        passed_on = kubelets.answer(self.world, cluster, request, path, lambda read: serve(Request("GET", read), read))
        return passed_on or serve(request, path)

    def _replace_nodes(self, cluster: Json, pool: Json) -> Json | None:
        real = self.node_upgrades.get(cluster["id"].lower())
        return real(pool) if real else cluster_rules.budget_in_the_way(self.world, cluster, pool)

    def _kubeconfig(self, cluster: Json) -> str:
        """A guess in its details: no real answer has been recorded."""
        entra = {"exec": {"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "kubelogin"}}
        user = entra if at(cluster, "properties", "aadProfile") else {"token": CLUSTER_TOKEN}
        own = api_server.kubeconfig(cluster["name"], f"{self.origin}{KUBERNETES}{cluster['id']}", self._ca_pem, user)
        kubeconfig = self.real_api_servers.get(cluster["id"].lower()) or own
        return base64.b64encode(json.dumps(kubeconfig).encode()).decode()
