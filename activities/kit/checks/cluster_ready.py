"""Whether the cluster is in a state to be changed at all."""

from activities.kit.check import Check, Condition, Findings, blocker, check, has_work
from activities.kit.snapshot import ClusterSnapshot
from shared.models.run import CLUSTER_NOT_READY


@check(CLUSTER_NOT_READY, waivable=False)
def cluster_not_ready(snapshot: ClusterSnapshot) -> Findings:
    """The cluster is stopped, busy or failed, or one of its pools is busy or failed."""
    cluster = snapshot.cluster
    repair = "Find the cause in the activity log, then reconcile it with `az aks update`."
    if cluster.stopped:
        message = "The cluster is stopped, and takes no change but a start. What runs in it has not been checked."
        yield blocker(cluster.name, message, "Start it.")
    elif not cluster.healthy:
        fix = "Wait for the operation to end." if cluster.busy else repair
        yield blocker(cluster.name, f"The cluster's provisioning state is {cluster.provisioning_state}.", fix)
    else:
        for pool in cluster.agent_pool_profiles:
            if not pool.succeeded:
                message = f"The pool's provisioning state is {pool.provisioning_state}."
                yield blocker(f"pool {pool.name}", message, f"Wait for its operation to end. If it failed: {repair}")


def service_principal(consequence: str, *, when: Condition = has_work, instead: str = "") -> Check:
    """For a runbook that needs a managed identity. It can be waived only if something can be done `instead`."""

    @check("service-principal", when=when, waivable=bool(instead))
    def examine(snapshot: ClusterSnapshot) -> Findings:
        """The cluster signs in with a service principal, and the runbook needs a managed identity."""
        if snapshot.cluster.uses_service_principal:
            fix = (
                "First run `az aks update --enable-managed-identity`, give the new kubelet identity its registry "
                f"rights, and upgrade every pool's image. {instead}"
            )
            yield blocker(snapshot.cluster.name, f"It uses a service principal, and {consequence}.", fix.strip())

    return examine
