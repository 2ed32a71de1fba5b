"""Proves that AGIC works. Its pod is Ready as soon as it has read the cluster, whatever Azure lets it do."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from activities.kit.checks.pod_network import overlay_not_extended
from activities.kit.context import StepContext
from activities.kit.results import Done, StepResult, Wait, needs_person
from activities.kit.step import Needs, Write, Writes
from activities.kit.steps.verify import Verification
from activities.runbooks.enable_agic import agic_marks
from shared.arm.agic_addon import addon_of
from shared.arm.client import Json
from shared.arm.gateway import GATEWAYS, BackendHealth, Gateway
from shared.arm.network import Subnet
from shared.arm.permissions import Need
from shared.kube.client import Kube
from shared.kube.events import read_events
from shared.models.documents import dig
from shared.models.resource_id import last_segment, same
from shared.text import some_of

DEPLOYMENT = "/apis/apps/v1/namespaces/kube-system/deployments/ingress-appgw-deployment"
_INGRESS_CLASS = "/apis/networking.k8s.io/v1/ingressclasses/azure-application-gateway"
_AGICS_WARNINGS = {"ARMAuthFailure", "FailedApplyingAppGwConfig", "FailedCNIConfiguration"}
# AGIC complains until its grants are in force. One that is still failing repeats itself within this time.
_QUIET_FOR = timedelta(minutes=6)
_PAUSE = timedelta(minutes=2)


class AgicVerification(Verification, frozen=True):
    by_hand = (
        "Read `kubectl -n kube-system logs -l app=ingress-appgw`. Resume verifies again, resume with done_by_hand "
        "accepts things as they are, and abort undoes the run."
    )
    seconds = 60
    time_limit = timedelta(minutes=15)


class VerifyAgic(AgicVerification, frozen=True):
    kind = "verify_agic"
    # Longer than the hour that a new grant can take to come into force.
    time_limit = timedelta(minutes=75)

    gateway_id: str
    route_table_id: str | None
    overlay: bool

    def summary(self) -> str:
        routes = ", the route table" if self.route_table_id else ""
        return f"Verify the pod, the IngressClass, the gateway's ownership tag{routes}, and that no warning recurs"

    def writes(self, snapshot: Any) -> Writes:
        """AGIC's own, which this step waits for."""
        yield Write(self.gateway_id)

    def look(self, context: StepContext) -> StepResult:
        cluster = context.cluster()
        if not addon_of(cluster).serves(self.gateway_id):
            return needs_person("VerificationFailed", "The add-on has been disabled, or given another gateway.")
        with context.services.kube.connect(cluster) as kube:
            wrong = [*self._wrong_in_azure(context), *self._wrong_in_kubernetes(context, kube)]
        if wrong:
            return Wait(f"AGIC is not working: {some_of(wrong, 10, '; ')}", context.now + _PAUSE)
        return Done(f"Verified: AGIC has configured {last_segment(self.gateway_id)}, and reports no trouble")

    def _wrong_in_azure(self, context: StepContext) -> Iterator[str]:
        gateway = context.read(Gateway, self.gateway_id)
        if not gateway.succeeded or not same(gateway.operational_state, "Running"):
            yield f"the gateway is {gateway.provisioning_state}/{gateway.operational_state}"
        if gateway.tag(agic_marks.MARK) is None:
            yield f"the gateway lacks the tag {agic_marks.MARK}, so AGIC has never written it"
        elif erased := agic_marks.erased(gateway):
            yield f"the gateway still has {' and '.join(erased)} that are not AGIC's"
        if (owner := gateway.tag(agic_marks.CLUSTER_TAG)) and not same(owner, context.run.cluster):
            yield f"the gateway is tagged as that of {owner}"
        if self.route_table_id:
            attached = context.read(Subnet, gateway.subnet_id).route_table.id
            if not same(attached, self.route_table_id):
                yield f"the gateway's subnet has {last_segment(attached) or 'no route table'}, not the cluster's"

    def _wrong_in_kubernetes(self, context: StepContext, kube: Kube) -> Iterator[str]:
        if not ((kube.find(DEPLOYMENT) or {}).get("status") or {}).get("readyReplicas"):
            yield "its pod is not Ready"
        if dig(kube.find(_INGRESS_CLASS), "spec", "controller") != "azure/application-gateway":
            yield "the IngressClass azure-application-gateway is missing, or another controller's"
        yield from overlay_not_extended(kube) if self.overlay else []
        for event in read_events(kube, "kube-system"):
            if event.is_warning and event.reason in _AGICS_WARNINGS and context.now - event.at < _QUIET_FOR:
                yield f"it reports {event.reason}: {event.message}"


class VerifyBackends(AgicVerification, frozen=True):
    kind = "verify_backends"
    title = "Verify that the gateway finds its backends healthy"

    gateway_id: str

    def rights(self, snapshot: Any) -> Needs:
        yield Need(f"{GATEWAYS}/backendhealth/action", self.gateway_id, "read the backends' health")

    def look(self, context: StepContext) -> StepResult:
        report = self._report(context)
        if report is None:
            return Wait(context.progress.memo.get("finding", "The gateway is probing its backends"))
        servers = BackendHealth.of(report).servers
        if sick := [f"{server.address} is {server.health}" for server in servers if not server.is_healthy]:
            finding = f"{len(sick)} of {len(servers)} backends are not healthy: {some_of(sick, 10)}"
            context.progress.memo["finding"] = finding
            return Wait(finding, context.now + _PAUSE)
        if not servers:
            return Done("No Ingress gives the gateway a backend yet, so its path to the pods is unproven")
        return Done(f"Healthy backends: {len(servers)} of {len(servers)}")

    def _report(self, context: StepContext) -> Json | None:
        """Asking is a POST that changes nothing, and the answer comes later, at a URL of its own."""
        location, report = context.progress.memo.pop("location", None), None
        if location is None:
            accepted = context.arm.send("POST", f"{self.gateway_id}/backendhealth")
            location, report = accepted.operation_url, accepted.body
        else:
            report = context.arm.result(location)
        if report is None:
            context.progress.memo["location"] = location
        return report
