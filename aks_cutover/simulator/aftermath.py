"""How a cluster's objects read once its nodes have been replaced. Each cause is reported, and its extent is a guess.

The store keeps what the world said. This is worked out again for each request, so a repair shows at once.
"""

import re
from collections import defaultdict
from functools import cached_property

from aks_cutover.simulator import direct_path, node_labels, webhooks, workloads
from aks_cutover.simulator.label_selectors import Labels, labels_of, meets, node_terms, selects, terms_of
from aks_cutover.simulator.node_labels import HOSTNAME
from aks_cutover.simulator.pool_bodies import outside_pools, pool_of_node, pools, taints_of
from aks_cutover.simulator.wire import Json, at, merged
from aks_cutover.simulator.workloads import READY_COUNTS, key_of, template_of
from aks_cutover.simulator.world import World

_ON_NODES_DISKS = re.compile(r"longhorn|openebs|topolvm|linstor|directpv|local\.csi|localdisk")
_THE_NODES_OWN = re.compile(
    r"/?$|/(s?bin|boot|dev|lib(64)?|proc|run|sys|opt/cni|usr/share/(ca-certificates|zoneinfo)"
    r"|etc/(cni|kubernetes|localtime|pki|ssl|timezone)"
    r"|var/(crash|log|run|lib/(calico|cni|containerd|docker|kubelet|waagent)))(/|$)"
)
# Where no node image has a folder.
_MADE_BY_HAND = re.compile(r"/(?!mnt/aks/)(data|(mnt|srv)/[^/]+)(/|$)")
_NAMES_A_NODE = re.compile(r"/(hostname|node|nodename)$")


class Aftermath:
    def __init__(self, world: World, cluster: Json) -> None:
        self._world, self._cluster = world, cluster
        self._objects, self._life = world.objects(cluster["id"]), world.life(cluster["id"])

    def shown(self, plural: str, manifest: Json) -> Json:
        patch = self._patch(plural, manifest)
        changed: Json = merged(manifest, patch) if patch else manifest
        return self._without_sidecars(changed) if plural == "pods" and self._life.uninjected else changed

    def _patch(self, plural: str, manifest: Json) -> Json | None:
        life = self._life
        match plural:
            case "nodes":
                is_gone = manifest["metadata"]["name"] in self._strays
                since = {"lastTransitionTime": f"{life.nodes_since:%FT%TZ}"} if life.nodes_since else {}
                conditions = [entry | since for entry in at(manifest, "status", "conditions") or []]
                gone = [{"type": "Ready", "status": "Unknown"} | since]
                return {"status": {"conditions": gone if is_gone else conditions}}
            case "pods" if workloads.is_live(manifest) and self._is_pod_stuck(manifest):
                return {"status": {"phase": "Pending", "conditions": [{"type": "Ready", "status": "False"}]}}
            case "deployments" | "statefulsets" | "daemonsets":
                is_early = life.workloads_back_at and self._world.now() < life.workloads_back_at
                return {"status": {READY_COUNTS[plural]: 0}} if is_early or self._is_workload_stuck(manifest) else None
            case "endpointslices" if self._is_down(
                manifest["metadata"]["namespace"], labels_of(manifest).get("kubernetes.io/service-name")
            ):
                unready = {"conditions": {"ready": False, "serving": False}}
                return {"endpoints": [merged(endpoint, unready) for endpoint in manifest.get("endpoints") or []]}
            case "apiservices" if (service := at(manifest, "spec", "service")) and (
                self._is_down(service.get("namespace"), service.get("name")) or not self._is_reached(service)
            ):
                failed = {"type": "Available", "status": "False", "reason": "FailedDiscoveryCheck"}
                return {"status": {"conditions": [failed]}}
            case "volumeattachments" if at(manifest, "spec", "source", "persistentVolumeName") in self._lost_volumes:
                return {"status": {"attached": False}}
        return None

    def _is_pod_stuck(self, pod: Json) -> bool:
        """Its successor is made from its workload's template, where the world has one."""
        owner = workloads.owner_of(self._objects, pod)
        spec = at(owner, "spec", "template", "spec")
        is_agent = any(found.get("kind") == "DaemonSet" for found in pod["metadata"].get("ownerReferences") or [])
        placement = (pod.get("spec") or {}) | {"nodeName": None} if spec is None else spec
        return self._cannot_run(pod) or (not is_agent and self._has_no_node(placement))

    def _is_workload_stuck(self, workload: Json) -> bool:
        template, metadata = template_of(workload), workload["metadata"]
        claims = (
            f"{at(claim, 'metadata', 'name')}-{metadata['name']}-{ordinal}"
            for claim in at(workload, "spec", "volumeClaimTemplates") or []
            for ordinal in range(at(workload, "spec", "replicas") or 1)
        )
        return (
            self._cannot_run(template)
            # A DaemonSet that fits no node wants no pod.
            or (workload["kind"] != "DaemonSet" and self._has_no_node(template["spec"]))
            or any((metadata["namespace"], claim) in self._lost_claims for claim in claims)
            or key_of(workload) in self._stuck_owners
        )

    def _is_down(self, namespace: str, service: str | None) -> bool:
        if self._life.without_nodes:
            return True
        labels = at(self._objects.find("", "services", service or "", namespace), "spec", "selector")
        stuck = (*self._stuck_pods[namespace], *self._stuck_templates[namespace])
        return bool(labels) and any(selects({"matchLabels": labels}, labels_of(pod)) for pod in stuck)

    def _is_reached(self, service: Json) -> bool:
        return direct_path.reaches_service(self._world, self._cluster, service)

    def _cannot_run(self, pod: Json) -> bool:
        volumes = at(pod, "spec", "volumes") or []
        claims = (at(volume, "persistentVolumeClaim", "claimName") for volume in volumes)
        # Documented: the kubelet makes no folder of this type, and does not start the pod without it.
        folders = filter(_MADE_BY_HAND.match, _host_paths(pod, "Directory"))
        return (
            self._life.without_nodes
            or any((pod["metadata"]["namespace"], claim) in self._lost_claims for claim in claims)
            or not all(self._is_made(folder, pod) for folder in folders)
            or any(gate.covers_pod(pod) for gate in self._shut_gates)
        )

    def _is_made(self, folder: str, pod: Json) -> bool:
        """By a DaemonSet, on every kind of node that the pod may run on."""
        agents = map(template_of, self._objects.all("apps", "daemonsets"))
        makers = [agent for agent in agents if folder in _host_paths(agent, "DirectoryOrCreate")]
        nodes = (labels for labels in self._new_nodes if self._fits(pod, labels))
        return bool(makers) and all(any(self._fits(maker, labels) for maker in makers) for labels in nodes)

    def _fits(self, pod: Json, labels: Labels) -> bool:
        spec, pool = pod.get("spec") or {}, pool_of_node(self._cluster, {"metadata": {"name": "", "labels": labels}})
        barring = (taint for taint in taints_of(pool or {}) if taint["effect"] != "PreferNoSchedule")
        is_let_in = all(any(_tolerates(it, taint) for it in spec.get("tolerations") or []) for taint in barring)
        return is_let_in and any(meets(term, labels) for term in node_terms(spec))

    def _has_no_node(self, spec: Json) -> bool:
        """Only for what was lost. A terse world's workload may select a label that none of its nodes shows."""
        terms = node_terms(spec)
        if any(found["key"] == HOSTNAME or found["key"] in self._life.lost_labels for term in terms for found in term):
            return not any(meets(term, labels) for term in terms for labels in self._new_nodes)
        return bool(spec.get("nodeName"))

    def _without_sidecars(self, pod: Json) -> Json:
        owner = workloads.owner_of(self._objects, pod)
        template = at(owner, "spec", "template", "spec")
        if owner is None or key_of(owner) not in self._life.uninjected or not at(template, "containers"):
            return pod
        own = {entry.get("name") for kind in ("containers", "initContainers") for entry in template.get(kind) or []}
        lists = {"spec": ("containers", "initContainers"), "status": ("containerStatuses", "initContainerStatuses")}
        for part, names in lists.items():
            for name in (name for name in names if at(pod, part, name)):
                pod = merged(pod, {part: {name: [entry for entry in pod[part][name] if entry.get("name") in own]}})
        return pod

    @cached_property
    def _stuck_pods(self) -> defaultdict[str, list[Json]]:
        stuck = defaultdict(list)
        for pod in self._objects.all("", "pods"):
            if workloads.is_live(pod) and self._is_pod_stuck(pod):
                stuck[pod["metadata"]["namespace"]].append(pod)
        return stuck

    @cached_property
    def _stuck_owners(self) -> set[str]:
        owners = (workloads.owner_of(self._objects, pod) for pods in self._stuck_pods.values() for pod in pods)
        return {key_of(owner) for owner in owners if owner}

    @cached_property
    def _stuck_templates(self) -> defaultdict[str, list[Json]]:
        stuck = defaultdict(list)
        for workload in (found for plural in READY_COUNTS for found in self._objects.all("apps", plural)):
            if self._is_workload_stuck(workload):
                stuck[workload["metadata"]["namespace"]].append(template_of(workload))
        return stuck

    @cached_property
    def _shut_gates(self) -> list[webhooks.Webhook]:
        return [
            hook
            for hook in webhooks.of(self._objects)
            if hook.is_dead()
            or (hook.name in self._life.locked_out and hook.locks_itself_out())
            or (hook.is_gate and not self._is_reached(hook.service))
        ]

    @cached_property
    def _strays(self) -> set[str]:
        return outside_pools(self._cluster, self._objects.all("", "nodes"))

    @cached_property
    def _new_nodes(self) -> list[Labels]:
        """The labels of each kind of node that there is now. None has a name that anything knew."""
        cluster = self._cluster
        found = [labels for pool in pools(cluster) for labels in node_labels.of_zones(cluster, pool)]
        for node in self._objects.all("", "nodes"):
            if node["metadata"]["name"] not in self._strays:
                pool = pool_of_node(cluster, node)
                found.append((node_labels.of_pool(cluster, pool) if pool else {}) | labels_of(node))
        return [dict(pairs) for pairs in {frozenset((labels | {HOSTNAME: "new"}).items()) for labels in found}]

    @cached_property
    def _lost_volumes(self) -> set[str]:
        return {
            found["metadata"]["name"] for found in self._objects.all("", "persistentvolumes") if _is_on_nodes(found)
        }

    @cached_property
    def _lost_claims(self) -> set[tuple[str, str]]:
        return {
            (claim["metadata"]["namespace"], claim["metadata"]["name"])
            for claim in self._objects.all("", "persistentvolumeclaims")
            if at(claim, "spec", "volumeName") in self._lost_volumes
        }


def _tolerates(toleration: Json, taint: Json) -> bool:
    if any(toleration.get(field) not in {None, "", taint[field]} for field in ("key", "effect")):
        return False
    return bool(toleration.get("operator") == "Exists" or toleration.get("value", "") == taint["value"])


def _host_paths(pod: Json, kind: str) -> list[str]:
    sources = (volume.get("hostPath") for volume in at(pod, "spec", "volumes") or [])
    return [str(source.get("path")) for source in sources if at(source, "type") == kind]


def _is_on_nodes(volume: Json) -> bool:
    spec = volume.get("spec") or {}
    keys = (found["key"] for term in terms_of(at(spec, "nodeAffinity", "required")) for found in term)
    is_pinned = any(_NAMES_A_NODE.search(key) for key in keys)
    is_replicated = _ON_NODES_DISKS.search(at(spec, "csi", "driver") or "")
    has_folder = "hostPath" in spec and not _THE_NODES_OWN.match(at(spec, "hostPath", "path") or "")
    return is_pinned or bool(is_replicated or has_folder or "local" in spec)
