"""An AGIC that the cluster runs already."""

from activities.kit.check import Findings, blocker, can_be_asked, check
from activities.kit.checks.pod_network import helm_agics
from activities.runbooks.enable_agic.snapshot import AgicSnapshot
from shared.kube import kinds
from shared.kube.client import Json
from shared.kube.health import is_managed_by_aks, qualified_name
from shared.text import some_of

_CONTROLLER = "azure/application-gateway"


@check("another-agic", when=lambda snapshot: can_be_asked(snapshot) and not snapshot.addon.enabled)
def another_agic(snapshot: AgicSnapshot) -> Findings:
    """An AGIC from Helm answers to the add-on's controller name, so its Ingresses would show on this gateway too."""
    listed = snapshot.kubernetes.read(kinds.INGRESS_CLASS, dict)
    agics = {qualified_name(found): found for found in listed if "gateway" in _controller(found)}
    shared = {name: found for name, found in agics.items() if _controller(found) == _CONTROLLER}
    running = helm_agics(snapshot)
    # The add-on's own class may have been left behind, or made ahead of it.
    is_theirs = any(
        name != "azure-application-gateway" or "helm" in str(found["metadata"]).lower()
        for name, found in shared.items()
        if not is_managed_by_aks(found["metadata"])
    )
    # A release that has a controller name of its own has a class that says so.
    if is_theirs or (running and (shared or not agics)):
        ingresses = [
            name for name, kind in snapshot.kubernetes.read(kinds.INGRESS, _class) if kind in {*shared, _CONTROLLER}
        ]
        yield blocker(
            running[0] if running else f"IngressClass {min(shared)}",
            f"It shows that an AGIC answers to {_CONTROLLER} already. The add-on would publish the same Ingresses on "
            f"its own gateway: {some_of(ingresses, 10) or 'none so far'}.",
            "Give that release another ingressClassResource.controllerValue and ingressClass, or uninstall it. "
            "If the add-on is to take over, waive this.",
        )


def _controller(ingress_class: Json) -> str:
    return str((ingress_class.get("spec") or {}).get("controller") or "")


def _class(ingress: Json) -> tuple[str, str | None]:
    annotated = (ingress["metadata"].get("annotations") or {}).get("kubernetes.io/ingress.class")
    return qualified_name(ingress), (ingress.get("spec") or {}).get("ingressClassName") or annotated
