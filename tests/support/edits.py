"""Changes to a Shop as values, so that a table can hold them."""

from operator import methodcaller

from tests.support.worlds import API_SUBNET, CLUSTER, DELEGATED, NETWORK, SUBSCRIPTION, Shop

NODE_NSG = f"{NETWORK}/networkSecurityGroups/nodes"
API_NSG = f"{NETWORK}/networkSecurityGroups/api"
ROUTE_TABLE = f"{NETWORK}/routeTables/egress"
READER = ["*/read", "Microsoft.ContainerService/managedClusters/listClusterUserCredential/action"]

# `add("lock", GROUP)` is `shop.lock(GROUP)`, later.
add = methodcaller
converted = Shop.converted


def edited(*edits):
    shop = Shop()
    for edit in edits:
        edit(shop)
    return shop


def body(**fields):
    return lambda shop: shop.cluster.update(fields)


def properties(**fields):
    return lambda shop: shop.properties.update(fields)


def pool(**fields):
    """The pool `apps`: six nodes of 8 vCPUs, beside three system nodes of 4."""
    return lambda shop: shop.pools[1].update(fields)


def network(**fields):
    return lambda shop: shop.network.update(fields)


def access(**fields):
    return lambda shop: shop.access.update(fields)


def vnet(**fields):
    return lambda shop: shop.vnet["properties"].update(fields)


def node_subnet(**fields):
    return lambda shop: shop.node_subnet.update(fields)


def simulation(**fields):
    return lambda shop: shop.simulation.update(fields)


def without(fragment):
    def edit(shop):
        shop.arm[:] = [resource for resource in shop.arm if fragment not in resource["id"]]

    return edit


def private(shop):
    shop.properties["apiServerAccessProfile"] = shop.access = {"enablePrivateCluster": True}


def right(scope, *actions, but=()):
    granted = {"scope": scope, "actions": list(actions), "notActions": list(but)}
    return lambda shop: shop.simulation.setdefault("rights", []).append(granted)


def may_not(*actions):
    return right(SUBSCRIPTION, "*", but=actions)


def rule(priority, access, direction="Outbound", source="*", to="*", port="*", **more):
    def one_or_many(name, plural, value):
        return {f"{name}{plural}": value} if isinstance(value, list) else {name: value}

    settings = {"priority": priority, "access": access, "direction": direction, "protocol": "*"}
    settings |= one_or_many("sourceAddressPrefix", "es", source) | one_or_many("destinationAddressPrefix", "es", to)
    settings |= one_or_many("destinationPortRange", "s", port) | {"sourcePortRange": "*"}
    return {"name": f"{access.lower()}-{priority}", "properties": settings | more}


def node_nsg(*rules):
    def edit(shop):
        shop.resource(NODE_NSG, securityRules=list(rules))
        shop.node_subnet["networkSecurityGroup"] = {"id": NODE_NSG}

    return edit


def api_nsg(*rules):
    def edit(shop):
        shop.resource(API_NSG, securityRules=list(rules))
        name = API_SUBNET.rsplit("/", 1)[1]
        shop.subnet(name, "10.20.4.64/28", delegations=DELEGATED, networkSecurityGroup={"id": API_NSG})

    return edit


def routes(*hops):
    def edit(shop):
        listed = [
            {"name": f"route-{index}", "properties": {"addressPrefix": prefix, "nextHopType": hop}}
            for index, (prefix, hop) in enumerate(hops)
        ]
        shop.resource(ROUTE_TABLE, routes=listed)
        shop.node_subnet["routeTable"] = {"id": ROUTE_TABLE}

    return edit


def private_endpoint(group):
    endpoint = {"id": f"{group}/providers/Microsoft.Network/privateEndpoints/way-in"}
    return add("resource", f"{CLUSTER}/privateEndpointConnections/way-in", privateEndpoint=endpoint)


def schedule(name, recurrence, start, hours=4, **more):
    window = {"schedule": recurrence, "startTime": start, "durationHours": hours, **more}
    return add("resource", f"{CLUSTER}/maintenanceConfigurations/{name}", maintenanceWindow=window)


def kms(**more):
    key = {"enabled": True, "keyId": "https://shop.vault.example/keys/etcd/1", **more}
    return properties(securityProfile={"azureKeyVaultKms": key})


def pods(count, name="db", labels=None, **options):
    def edit(shop):
        for index in range(count):
            shop.pod(f"shop/{name}-{index}", labels or {"app": "db"}, **options)

    return edit


workspace = add("manifest", "kaito.sh/v1beta1", "Workspace", "models/chat")
