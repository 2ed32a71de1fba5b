"""What a team adds to any runbook: gates, the site file and freezes."""

from activities.kit.check import Findings, blocker, check, unknown, warning
from activities.kit.snapshot import ClusterSnapshot
from shared import probing
from shared.models.site import WrongSite
from shared.models.tags import in_words


@check("gate-host-not-allowed", waivable=False)
def gate_host_not_allowed(snapshot: ClusterSnapshot) -> Findings:
    """A gate names a host that CUTOVER_PROBE_HOSTS does not allow."""
    for gate in snapshot.parameters.gates:
        if not probing.is_allowed(gate.url, snapshot.inputs.settings.probe_hosts):
            yield blocker(gate.name, f"The app may not call {gate.url}.", "Add its host to CUTOVER_PROBE_HOSTS.")


@check("site-file-refused", waivable=False)
def site_file_refused(snapshot: ClusterSnapshot) -> Findings:
    """The app has refused its site file, so a new plan would lack its hooks. A plan that was made before stands."""
    if isinstance(site := snapshot.inputs.site, WrongSite) and not snapshot.inputs.approved:
        yield unknown("CUTOVER_SITE", site.mistake, "Put the file right, deploy it, and plan again.")


@check("freeze", waivable=False)
def freeze(snapshot: ClusterSnapshot) -> Findings:
    """A freeze covers the cluster, now or later. It is a warning, and only the app knows of freezes."""
    store = snapshot.inputs.run_store
    for found in store.freezes().covering(snapshot.cluster.tags, snapshot.inputs.now) if store else []:
        covers = f"clusters tagged {in_words(found.tags)}" if found.tags else "every cluster"
        fix = "The run waits for a window that no freeze touches. An Approver can lift the freeze."
        yield warning(found.id, f"{found} It covers {covers}.", fix)
