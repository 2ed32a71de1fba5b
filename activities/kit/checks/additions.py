"""What a team adds to any runbook: gates and freezes."""

from activities.kit.check import Findings, blocker, check, warning
from activities.kit.snapshot import ClusterSnapshot
from shared import probing
from shared.models.tags import in_words


@check("gate-host-not-allowed", waivable=False)
def gate_host_not_allowed(snapshot: ClusterSnapshot) -> Findings:
    """A gate names a host that CUTOVER_PROBE_HOSTS does not allow."""
    for gate in snapshot.parameters.gates:
        if not probing.is_allowed(gate.url, snapshot.inputs.settings.probe_hosts):
            yield blocker(gate.name, f"The app may not call {gate.url}.", "Add its host to CUTOVER_PROBE_HOSTS.")


@check("freeze", waivable=False)
def freeze(snapshot: ClusterSnapshot) -> Findings:
    """A freeze covers the cluster, now or later. It is a warning, and only the app knows of freezes."""
    store = snapshot.inputs.run_store
    for found in store.freezes().covering(snapshot.cluster.tags, snapshot.inputs.now) if store else []:
        covers = f"clusters tagged {in_words(found.tags)}" if found.tags else "every cluster"
        fix = "The run waits for a window that no freeze touches. An Approver can lift the freeze."
        yield warning(found.id, f"{found} It covers {covers}.", fix)
