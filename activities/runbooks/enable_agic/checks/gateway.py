"""The gateway, and who uses it now."""

from urllib.parse import urlsplit

from activities.kit.check import Findings, blocker, check, warning
from activities.kit.checks.cluster_ready import service_principal
from activities.kit.checks.owner import owner_would_revert
from activities.runbooks.enable_agic import agic_marks
from activities.runbooks.enable_agic.backup import keyless_certificates
from activities.runbooks.enable_agic.snapshot import AgicSnapshot, with_gateway
from shared.arm.agic_addon import addon_of
from shared.arm.cluster import Cluster
from shared.models.resource_id import CLUSTERS, last_segment, same
from shared.text import some_of

_NAMED = 15

owner = owner_would_revert(
    lambda snapshot: "disable the add-on again, perhaps after AGIC has erased the gateway's configuration",
    when=lambda snapshot: snapshot.enables,
    attached="enable-agic",
)
identity = service_principal(
    "AGIC would act as that, whose object id ARM does not show",
    instead="Or grant the principal Network Contributor on the gateway's group and subnet, and waive this.",
)


@check("gateway-unusable", when=lambda snapshot: snapshot.gateway_id and snapshot.has_work, waivable=False)
def gateway_unusable(snapshot: AgicSnapshot) -> Findings:
    """The gateway is missing, is neither Standard_v2 nor WAF_v2, or is stopped, busy or failed."""
    name = last_segment(snapshot.gateway_id)
    if not snapshot.has_gateway:
        yield blocker(name, "It does not exist, or has no subnet.", "Create it, or correct gateway_id.")
        return
    gateway = snapshot.gateway
    tier = gateway.sku.tier or gateway.sku.name
    if tier.lower() not in {"standard_v2", "waf_v2"}:
        yield blocker(name, f"Its tier is {tier or 'not set'}, on which AGIC exits.", "Use Standard_v2 or WAF_v2.")
    if not same(gateway.operational_state, "Running"):
        yield blocker(name, f"It is {gateway.operational_state}, and AGIC needs a running gateway.", "Start it.")
    # Once the add-on is on, an update in progress is AGIC's own.
    settled = {"succeeded"} if snapshot.enables else {"succeeded", "updating"}
    if gateway.provisioning_state.lower() not in settled:
        message = f"Its provisioning state is {gateway.provisioning_state}."
        yield blocker(name, message, "Wait for its operation, or repair it.")


@check("gateway-config-overwritten", when=with_gateway)
def gateway_config_overwritten(snapshot: AgicSnapshot) -> Findings:
    """The gateway has listeners, rules, pools, path maps or redirects that AGIC would erase."""
    gateway = snapshot.gateway
    if erased := agic_marks.erased(gateway):
        listed = "; ".join(f"{noun} {some_of(names, _NAMED)}" for noun, names in erased.items())
        yield blocker(
            gateway.name,
            f"AGIC erases what it did not make, and whatever that serves goes down: {listed}.",
            "Use a gateway of its own, or write an Ingress for each of these and waive this.",
        )
    uploaded = [name for name in keyless_certificates(gateway) if name.startswith(agic_marks.CERTIFICATE_PREFIX)]
    if uploaded and snapshot.enables:
        yield blocker(
            gateway.name,
            f"AGIC takes the certificates {some_of(uploaded, _NAMED)} for its own and removes them. "
            "No backup has their keys.",
            "Make sure that you can upload them again, then waive this.",
        )


@check("gateway-owned-elsewhere", when=with_gateway)
def gateway_owned_elsewhere(snapshot: AgicSnapshot) -> Findings:
    """Another cluster's AGIC writes the gateway, has written it, or is about to."""
    gateway, cluster = snapshot.gateway, snapshot.cluster
    fight = "Two controllers would erase each other's routes in turn."
    for subscription in sorted({cluster.ref.subscription, gateway.ref.subscription}):
        for other in snapshot.arm.all(Cluster, f"/subscriptions/{subscription}/providers/{CLUSTERS}"):
            if addon_of(other).serves(gateway.id) and not same(other.id, cluster.id):
                message = f"The add-on of {other.name} uses it. {fight}"
                yield blocker(gateway.name, message, "Disable it there, or use another gateway.", waivable=False)
    if snapshot.inputs.claimed_by_others(gateway.id):
        message = f"Another open run is giving it to a cluster. {fight}"
        yield blocker(gateway.name, message, "Abort that run, or use another gateway.", waivable=False)
    owner = gateway.tag(agic_marks.CLUSTER_TAG)
    if owner and not same(owner, cluster.id):
        fix = f"If that cluster has let go of it, remove the tag {agic_marks.CLUSTER_TAG}."
        yield blocker(gateway.name, f"It is tagged as the gateway of {owner}. {fight}", fix)
    elif not owner and snapshot.enables and gateway.tag(agic_marks.MARK) is not None:
        message = f"Its tag {agic_marks.MARK} shows that some AGIC, perhaps one from Helm, has written it. {fight}"
        yield blocker(gateway.name, message, "Make sure that no AGIC runs for it any more, then waive this.")


@check("addon-on-another-gateway", waivable=False)
def addon_on_another_gateway(snapshot: AgicSnapshot) -> Findings:
    """The cluster's add-on is enabled for another gateway."""
    if snapshot.addon.enabled and snapshot.enables:
        yield blocker(
            snapshot.cluster.name,
            f"Its add-on uses {snapshot.addon.gateway_id or 'a gateway of its own'}, and can have only one.",
            "Disable the add-on first. That deletes the gateway if AGIC created it.",
        )


@check("gateway-deleted-with-addon", when=lambda snapshot: with_gateway(snapshot) and snapshot.enables, waivable=False)
def gateway_deleted_with_addon(snapshot: AgicSnapshot) -> Findings:
    """AKS would delete the gateway if an abort disabled the add-on."""
    if agic_marks.goes_with_the_addon(snapshot.gateway, snapshot.cluster):
        message = "It is in the node group and tagged created-by=ingress-appgw, so disabling the add-on deletes it."
        yield blocker(snapshot.gateway.name, message, "Remove that tag, or use a gateway in another group.")


@check("gateway-in-another-subscription", when=with_gateway)
def gateway_in_another_subscription(snapshot: AgicSnapshot) -> Findings:
    """The gateway is outside the cluster's subscription. That is a blocker on kubenet only."""
    if snapshot.gateway.ref.subscription == snapshot.cluster.ref.subscription:
        return
    name, fix = snapshot.gateway.name, "Use a gateway in the cluster's subscription."
    if snapshot.is_kubenet:
        yield blocker(
            name, "Its subnet cannot take a route table from the cluster's subscription.", fix, waivable=False
        )
    else:
        yield warning(name, "AGIC may log errors as it looks for the cluster's network in the wrong subscription.", fix)


@check("probe-not-allowed", when=lambda snapshot: snapshot.parameters.probe_url and snapshot.has_work)
def probe_not_allowed(snapshot: AgicSnapshot) -> Findings:
    """The host of probe_url is not one that the app may dial."""
    if snapshot.probe_url is None:
        yield blocker(
            urlsplit(snapshot.parameters.probe_url or "").hostname or "",
            "CUTOVER_PROBE_HOSTS does not allow this host. On a simulated world only loopback can be allowed.",
            "Add it to that setting, or waive this to run without the probe.",
        )
