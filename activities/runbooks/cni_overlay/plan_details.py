"""What the approver should know, and what the cluster's owner has to be told."""

from collections.abc import Iterator

from activities.kit.hand_off import hcl
from activities.kit.hand_off.properties import to_set
from activities.kit.runbook import PlanDetails
from activities.kit.steps.update_cluster import reimage_seconds
from activities.runbooks.cni_overlay.snapshot import OverlaySnapshot
from shared.arm.agic_addon import addon_of
from shared.arm.client import Json
from shared.text import roughly

_WHEN = (
    "Apply this once the run has succeeded, and nothing until then. If it turns back after an update, take the values "
    "from networkProfile in `az aks show` instead."
)
_NAMES = {"networkPlugin": "network_plugin", "networkPluginMode": "network_plugin_mode", "podCidr": "pod_cidr"}
_NAMES |= {"networkDataplane": "network_data_plane", "networkPolicy": "network_policy"}


def details_of(snapshot: OverlaySnapshot) -> PlanDetails:
    resolved = {"pod_cidr": str(snapshot.pod_range)} if snapshot.moves else {}
    return PlanDetails(resolved, list(_notes(snapshot)), _attachments(snapshot))


def _notes(snapshot: OverlaySnapshot) -> Iterator[str]:
    each, count = reimage_seconds(snapshot.cluster, at_once=True), len(snapshot.updates)
    yield f"Every node is reimaged {['once', 'twice', 'three times'][count - 1]}, in all pools at the same time."
    if snapshot.network.engine and snapshot.gets_cilium:
        gap = roughly(each * (count if snapshot.removes_engine else 1))
        since = "the policy engine's removal" if snapshot.removes_engine else "the start of the change to Cilium"
        yield f"Network policies are not enforced for about {gap}: from {since} until Cilium is on every node."
    elif snapshot.removes_engine:
        yield "Network policies are not enforced from the first update on, and stay so after the run."
    if snapshot.moves:
        yield f"No read shows networks behind a VPN or ExpressRoute. None of them may use {snapshot.pod_range}."
        yield "Afterwards nothing outside the cluster can reach a pod's address, and outside hosts see the nodes'."
    if snapshot.moves and addon_of(snapshot.cluster).enabled:
        gap = roughly(each * (1 + (snapshot.removes_engine and snapshot.network.is_kubenet)))
        since = "it loses the route table" if snapshot.network.is_kubenet else "the move begins"
        yield f"Expect AGIC's gateway to serve no site from when {since} until the move has ended: about {gap}."
    if snapshot.moves and (
        snapshot.network.has_cilium or (snapshot.gets_cilium and snapshot.updates[-1].id != "enable-cilium")
    ):
        yield "AKS's documentation allows Overlay after Cilium, and no recording shows it. A refusal parks the run."


def _attachments(snapshot: OverlaySnapshot) -> dict[str, str]:
    """The whole network as it ends, since an earlier run may have made a part of the change."""
    present = snapshot.cluster.body["properties"].get("networkProfile") or {}
    profile = {name: present[name] for name in [*_NAMES, "podCidrs"] if present.get(name)}
    body: Json = {"properties": {"networkProfile": profile}}
    for update in snapshot.updates:
        update.edit(body)
    if snapshot.owner != "terraform":
        return to_set("cni-overlay", snapshot.owner, {"cluster": body | {"id": snapshot.cluster.id}}, [_WHEN])
    given = {_NAMES[key]: value for key, value in profile.items() if key in _NAMES and value != "none"}
    remarks = [_WHEN, "With the old HCL, Terraform would replace the cluster. `terraform plan` must show no change."]
    remarks.append("Merge this into the cluster's network_profile, in place of what it has of the same names.")
    if "podCidrs" in profile:
        remarks.append(f"If it has pod_cidrs, make that {hcl.literal(profile['podCidrs'])}.")
    if "network_policy" not in given:
        remarks.append("If it has a network_policy, delete that, or Terraform puts the engine back.")
    return {"cni-overlay.tf": hcl.document(hcl.comment(*remarks), hcl.block("network_profile", hcl.literals(**given)))}
