"""Puts an existing application gateway in front of a cluster, with the AGIC add-on."""

from collections.abc import Iterator

from activities.kit.check import checks_in
from activities.kit.checks.sets import ALWAYS, UPDATE
from activities.kit.phases import Phases
from activities.kit.runbook import Runbook
from activities.kit.step import Step
from activities.kit.steps.grants import SettleGrants
from activities.runbooks.enable_agic.addon import AwaitIdentity, EnableAddon, GrantAddon
from activities.runbooks.enable_agic.backup import BackUpGateway
from activities.runbooks.enable_agic.checks import controllers, gateway, kubenet, network
from activities.runbooks.enable_agic.parameters import AgicParameters
from activities.runbooks.enable_agic.plan_details import details_of
from activities.runbooks.enable_agic.probe import Probe
from activities.runbooks.enable_agic.route_table import AttachRouteTable
from activities.runbooks.enable_agic.snapshot import AgicSnapshot
from activities.runbooks.enable_agic.verification import VerifyAgic, VerifyBackends


def phases(snapshot: AgicSnapshot) -> Phases | None:
    if not snapshot.gateway_id:
        # A survey: only the cluster's side can be checked until a gateway is chosen.
        return Phases()
    if not snapshot.has_gateway:
        return None
    gateway_id = snapshot.gateway.id
    verify = [
        VerifyAgic(gateway_id=gateway_id, route_table_id=snapshot.wanted_table_id, overlay=snapshot.is_overlay),
        VerifyBackends(gateway_id=gateway_id),
        *([Probe(url=snapshot.probe_url)] if snapshot.probe_url else []),
    ]
    return Phases(change=list(_enabling(snapshot)), verify=verify)


def _enabling(snapshot: AgicSnapshot) -> Iterator[Step]:
    gateway = snapshot.gateway
    yield BackUpGateway(gateway_id=gateway.id)
    # Before the add-on: if Azure refuses the table, nothing has been erased yet. On the way back it then comes
    # after AGIC has gone, which would otherwise attach it again.
    if snapshot.attaches:
        yield AttachRouteTable(subnet_id=gateway.subnet_id, route_table_id=snapshot.route_table.id)
    if snapshot.enables:
        yield EnableAddon(gateway_id=gateway.id)
    if not snapshot.cluster.uses_service_principal:
        yield AwaitIdentity()
        yield from (GrantAddon(identity_id=snapshot.cluster.id, grant=grant) for grant in snapshot.missing_grants)
        yield SettleGrants()


RUNBOOK = Runbook(
    name="enable-agic",
    version=1,
    summary="Enable the Application Gateway ingress add-on with its roles and routes, and verify that it works.",
    parameters=AgicParameters,
    snapshot=AgicSnapshot,
    checks=[*ALWAYS, *UPDATE, *checks_in(gateway, controllers, kubenet, network)],
    phases=phases,
    details=details_of,
)
