"""What the checks need from the cluster's own API server, read over one connection."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

from activities.engine.check import Reading, attempt
from shared.arm.cluster import Cluster
from shared.kube import inventory
from shared.kube.access import KubeAccess
from shared.kube.client import Json, Kube
from shared.kube.health import Node, qualified_name, read_nodes
from shared.kube.pods import Census, take_census


@dataclass(frozen=True)
class Workloads:
    nodes: Reading[list[Node]]
    census: Reading[Census]
    webhooks: Reading[list[tuple[str, Json]]]
    network_policies: Reading[list[Json]]
    api_server_addresses: Reading[list[str]]
    kaito_workspaces: Reading[list[str]]


def read_workloads(access: KubeAccess, cluster: Cluster) -> Workloads:
    with ExitStack() as stack:

        def connect() -> Kube:
            kube = stack.enter_context(access.connect(cluster))
            kube.probe()
            return kube

        connection = attempt(connect)

        def read[T](reader: Callable[[Kube], T]) -> Reading[T]:
            nonlocal connection
            reading = attempt(lambda: reader(connection.value))
            # One refusal says nothing about the other lists, but one silence would repeat for each.
            if reading.failure and reading.failure.status is None:
                connection = Reading(reading.failure)
            return reading

        policies = read(lambda kube: list(kube.list(inventory.NETWORK_POLICIES)))
        needs_addresses = policies.failure is None and policies.value
        return Workloads(
            nodes=read(read_nodes),
            census=read(take_census),
            webhooks=read(inventory.read_webhooks),
            network_policies=policies,
            api_server_addresses=read(inventory.read_api_server_addresses) if needs_addresses else Reading([]),
            kaito_workspaces=read(_workspaces),
        )


def _workspaces(kube: Kube) -> list[str]:
    return [qualified_name(item) for item in inventory.list_if_installed(kube, inventory.KAITO, "workspaces")]
