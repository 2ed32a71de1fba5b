from activities.kit.context import StepContext
from activities.kit.results import Done, StepResult
from activities.kit.step import PartStep
from activities.kit.steps.update_cluster import UpdateCluster
from shared.arm.client import Json
from shared.arm.cluster import Cluster
from shared.arm.versions import is_behind


class UpgradeControlPlane(UpdateCluster, PartStep, frozen=True):
    kind = "upgrade_control_plane"
    title = "Upgrade the control plane alone to {self.version}; a rollback of the pools does not take this back"
    by_hand = "Clear the cause and resume, which sends the upgrade again."
    seconds = 600

    version: str

    def look(self, context: StepContext) -> StepResult:
        cluster = context.cluster()
        pending = self.pending(context, cluster, f"Upgrade the control plane to {self.version}")
        return pending or Done(f"The control plane is at {cluster.version}")

    def is_applied(self, cluster: Cluster) -> bool:
        return not is_behind(cluster.version, self.version)

    def edit(self, body: Json) -> None:
        properties = body["properties"]
        # A pool with no version of its own would be upgraded in place, along with the control plane.
        for pool in properties.get("agentPoolProfiles") or []:
            present = pool.get("currentOrchestratorVersion") or properties["kubernetesVersion"]
            pool["orchestratorVersion"] = pool.get("orchestratorVersion") or present
        properties["kubernetesVersion"] = self.version
