"""Azure's list of the operations that a role may name.

It follows Microsoft's pages of permissions of 2026, for the types that lie around a cluster, and owes nothing to the
role files: like those pages it lacks `identityBindings` and `natGateways/read`. A world replaces a provider's list
with a resource whose id is this route's path.
"""

from aks_cutover.simulator.wire import Json, Request, Response, arm_error
from aks_cutover.simulator.world import World

PATH = "/providers/microsoft.authorization/provideroperations/"

_ALL = "read write delete"
# By provider and type. A word that is not one of those three is an action.
_ACTIONS = {
    "Microsoft.Authorization": {
        **dict.fromkeys(["locks", "roleAssignments", "roleDefinitions", "denyAssignments"], _ALL),
        **dict.fromkeys(["policyAssignments", "policyDefinitions", "policyExemptions", "policySetDefinitions"], _ALL),
        **dict.fromkeys(["permissions", "providerOperations"], "read"),
    },
    "Microsoft.Compute": {
        **dict.fromkeys(["diskEncryptionSets", "disks", "proximityPlacementGroups", "virtualMachineScaleSets"], _ALL),
        **dict.fromkeys(["locations/usages", "locations/vmSizes", "skus"], "read"),
    },
    "Microsoft.ContainerRegistry": {"registries": f"{_ALL} listCredentials"},
    "Microsoft.ContainerService": {
        **dict.fromkeys(["locations/operationresults", "locations/operations"], "read"),
        **dict.fromkeys(["locations/kubernetesversions", "locations/meshRevisionProfiles"], "read"),
        "managedClusters": f"{_ALL} start stop abort listClusterAdminCredential listClusterUserCredential runCommand",
        "managedClusters/accessProfiles": "read listCredential",
        "managedClusters/agentPools": f"{_ALL} abort deleteMachines upgradeNodeImageVersion",
        "managedClusters/agentPools/upgradeProfiles": "read",
        "managedClusters/availableAgentPoolVersions": "read",
        "managedClusters/commandResults": "read",
        "managedClusters/maintenanceConfigurations": _ALL,
        "managedClusters/privateEndpointConnections": _ALL,
        "managedClusters/upgradeProfiles": "read",
    },
    "Microsoft.KeyVault": {"vaults": _ALL, "vaults/keys": "read write", "vaults/keys/versions": "read"},
    "Microsoft.ManagedIdentity": {"userAssignedIdentities": f"{_ALL} assign"},
    "Microsoft.Network": {
        **dict.fromkeys(["networkSecurityGroups", "privateDnsZones", "routeTables"], f"{_ALL} join"),
        **dict.fromkeys(["publicIPAddresses", "publicIPPrefixes"], f"{_ALL} join"),
        **dict.fromkeys(["virtualNetworks", "virtualNetworks/subnets"], f"{_ALL} join joinLoadBalancer"),
        **dict.fromkeys(["locations/operationResults", "locations/operations", "locations/usages"], "read"),
        **dict.fromkeys(["loadBalancers", "privateEndpoints", "virtualNetworks/virtualNetworkPeerings"], _ALL),
        "applicationGateways": f"{_ALL} backendhealth start stop",
        "ApplicationGatewayWebApplicationFirewallPolicies": f"{_ALL} join",
        "natGateways": "join",
    },
    "Microsoft.OperationalInsights": {"workspaces": _ALL, "workspaces/sharedkeys": "read"},
    "Microsoft.OperationsManagement": {"solutions": _ALL},
    "Microsoft.Resources": {
        **dict.fromkeys(["subscriptions", "subscriptions/operationresults"], "read"),
        "subscriptions/resourceGroups": f"{_ALL} moveResources validateMoveResources",
        "tags": _ALL,
    },
}
# By API group.
_KUBERNETES = {
    "": "configmaps customresources endpoints events limitranges namespaces nodes persistentvolumeclaims "
    "persistentvolumes pods replicationcontrollers resourcequotas secrets serviceaccounts services",
    "admissionregistration.k8s.io/": "mutatingwebhookconfigurations validatingwebhookconfigurations",
    "apiextensions.k8s.io/": "customresourcedefinitions",
    "apiregistration.k8s.io/": "apiservices",
    "apps/": "controllerrevisions daemonsets deployments replicasets statefulsets",
    "autoscaling/": "horizontalpodautoscalers",
    "batch/": "cronjobs jobs",
    "coordination.k8s.io/": "leases",
    "discovery.k8s.io/": "endpointslices",
    "events.k8s.io/": "events",
    "flowcontrol.apiserver.k8s.io/": "flowschemas prioritylevelconfigurations",
    "networking.k8s.io/": "ingressclasses ingresses networkpolicies",
    "node.k8s.io/": "runtimeclasses",
    "policy/": "poddisruptionbudgets",
    "rbac.authorization.k8s.io/": "clusterrolebindings rolebindings",
    "scheduling.k8s.io/": "priorityclasses",
    "storage.k8s.io/": "csidrivers csinodes csistoragecapacities storageclasses volumeattachments",
}
_DATA_ACTIONS = {
    "Microsoft.ContainerService": {
        **{f"managedClusters/{group}{kind}": _ALL for group, kinds in _KUBERNETES.items() for kind in kinds.split()},
        "managedClusters/metrics": "read",
        "managedClusters/pods": f"{_ALL} exec",
        "managedClusters/rbac.authorization.k8s.io/clusterroles": f"{_ALL} bind escalate",
        "managedClusters/rbac.authorization.k8s.io/roles": f"{_ALL} bind escalate",
    }
}


def answer(world: World, request: Request) -> Response:
    """Documented: the types' operations come only with `$expand=resourceTypes`."""
    body = world.find(request.path) or listed(request.path.rsplit("/", 1)[1])
    return Response(200, body if request.query.get("$expand") == "resourceTypes" else body | {"resourceTypes": []})


def listed(name: str) -> Json:
    provider = next((known for known in _ACTIONS if known.lower() == name.lower()), None)
    if provider is None:
        raise arm_error(404, "ProviderNotFound", f"The simulator lists no operations of {name}.")
    types = [
        {"name": kind, "operations": [_operation(f"{provider}/{kind}", verb, is_data) for verb in verbs.split()]}
        for is_data, table in ((False, _ACTIONS), (True, _DATA_ACTIONS))
        for kind, verbs in table.get(provider, {}).items()
    ]
    identity = {"id": f"/providers/Microsoft.Authorization/providerOperations/{provider}", "name": provider}
    return identity | {"operations": [_operation(provider, "register", False)], "resourceTypes": types}


def _operation(owner: str, verb: str, is_data: bool) -> Json:
    return {"name": f"{owner}/{verb if verb in _ALL.split() else f'{verb}/action'}", "isDataAction": is_data}
