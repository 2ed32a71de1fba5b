"""What the pools really run. Azure shows a version before it is true, and after its upgrade has failed."""

from collections import Counter

from activities.kit.context import StepContext
from activities.kit.reading import attempt
from shared.arm.cluster import Pool
from shared.arm.versions import is_behind
from shared.kube.client import Json
from shared.kube.health import NODES
from shared.kube.nodes import is_cordoned, labels_of, name_of, running_nodes, version_of
from shared.text import counted, some_of

_IMAGE = "kubernetes.azure.com/node-image-version"


def is_old(node: Json, pool: Pool, version: str) -> bool:
    """Or does not say what it is. An image's name ends with its date, which a patch changes."""
    system = [
        "-".join(image.lower().split("-")[:2]) for image in (labels_of(node).get(_IMAGE, ""), pool.node_image_version)
    ]
    return not version_of(node) or is_behind(version_of(node), version) or (all(system) and system[0] != system[1])


def old_nodes(nodes: list[Json], pool: Pool, version: str) -> list[str]:
    return [name_of(node) for node in running_nodes(nodes, pool) if is_old(node, pool, version)]


def described(nodes: list[Json], pool: Pool) -> str:
    own = running_nodes(nodes, pool)
    versions = Counter(version_of(node) or "an unknown version" for node in own)
    said = " and ".join(f"{counted(count, 'node')} at {version}" for version, count in sorted(versions.items()))
    cordoned = some_of([name_of(node) for node in own if is_cordoned(node)])
    remarks = ["" if pool.succeeded else f"is {pool.provisioning_state}", cordoned and f"has {cordoned} cordoned"]
    return ", and ".join(filter(None, [f"{pool.name} has {said or f'no node, at {pool.version}'}", *remarks]))


def what_stands(context: StepContext) -> str:
    if not context.run.has_begun_disrupting():
        return ""
    read, listed = attempt(context.cluster), attempt(lambda: list(context.kube().list(NODES)))
    if read.failure:
        return f"What stands could not be read ({read.failure.code})."
    cluster = read.value
    state = "" if cluster.succeeded else f", and {cluster.provisioning_state}"
    if listed.failure:
        pools = [f"Azure shows {pool.name} at {pool.version}" for pool in cluster.agent_pool_profiles]
        pools.append("the Nodes could not be read")
    else:
        pools = [described(listed.value, pool) for pool in cluster.agent_pool_profiles]
    return f"What stands: the control plane is at {cluster.version}{state}; {'; '.join(pools)}."
