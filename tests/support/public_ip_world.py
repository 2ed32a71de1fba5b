"""Worlds with a public Service, and the things that people do to one."""

import copy
import uuid

from aks_cutover.simulator.public_ips import PUBLIC_IPS
from shared.kube.services import path_of
from tests.support.worlds import CLUSTER, NODE_GROUP, OLD_PRINCIPAL, SUBSCRIPTION, Shop

AZURE = "service.beta.kubernetes.io/azure-"
PIP_NAME, GROUP_KEY = f"{AZURE}pip-name", f"{AZURE}load-balancer-resource-group"
KEEP = f"{SUBSCRIPTION}/resourceGroups/addresses"
IP, IPV6 = "203.0.113.80", "2001:db8::80"
UID = "7f3b1c52-90ad-4e61-8b27-5c0d9e4a1f68"
NAME = f"kubernetes-a{UID.replace('-', '')[:31]}"
PIN = {"runbook": "protect-public-ip", "service": "shop/web"}
MOVE = PIN | {"target_resource_group": "addresses"}
EVERY = MOVE | {"service": "all"}
OLD = f"{SUBSCRIPTION}/resourceGroups/old-addresses"
# The Services of `several`, and their addresses.
SEVERAL = {"blog/web": "203.0.113.82", "shop/api": "203.0.113.81", "shop/web": IP}


def address_id(group=NODE_GROUP, name=NAME):
    return f"{group}/providers/Microsoft.Network/publicIPAddresses/{name}"


class PublicIpWorld(Shop):
    """The Service shop/web on an address that the provider made for it, and an empty group of the user's."""

    def __init__(self):
        super().__init__()
        self.group = self.resource(KEEP)
        self.ip = self.address(NAME, IP, dnsSettings={"domainNameLabel": "shop"})
        self.tags = self.ip["tags"]
        self.web = self.service("shop/web", IP, uid=UID, annotations={f"{AZURE}dns-label-name": "shop"})
        self.annotations = self.web["metadata"]["annotations"]

    def address(self, name, ip, group=NODE_GROUP, owner="shop/web", **properties):
        body = self.resource(address_id(group, name), ipAddress=ip, **properties)
        body["etag"] = 'W/"1"'
        body["tags"] = {"team": "checkout", "k8s-azure-service": owner, "k8s-azure-cluster-name": "kubernetes"}
        return body

    def service(self, name, *ips, **metadata):
        spec = {"type": "LoadBalancer", "ipFamilies": ["IPv6" if ":" in ip else "IPv4" for ip in ips]}
        status = {"loadBalancer": {"ingress": [{"ip": ip} for ip in ips]}}
        return self.manifest("v1", "Service", name, metadata, spec=spec, status=status)

    def dual_stack(self):
        self.annotations.clear()
        self.web["spec"]["ipFamilies"].append("IPv6")
        self.web["status"]["loadBalancer"]["ingress"].append({"ip": IPV6})
        self.address(f"{NAME}-IPv6", IPV6)
        return self

    def shared(self):
        self.tags["k8s-azure-service"] = "shop/web,mail/smtp"
        self.service("mail/smtp", IP, annotations={f"{AZURE}load-balancer-ipv4": IP})
        return self

    def public(self, name, ip, group=NODE_GROUP, safe=False):
        """Another Service on an address of its own, which is named after it."""
        short = name.replace("/", "-")
        address = self.address(short, ip, group, owner=name)
        if safe:
            address["tags"] = {}
        # The provider finds an address whose name it has not made up only if the Service asks for it.
        asks = {PIP_NAME: short} if safe else {f"{AZURE}load-balancer-ipv4": ip}
        where = {} if group == NODE_GROUP else {GROUP_KEY: group.rsplit("/", 1)[1]}
        return self.service(name, ip, uid=str(uuid.uuid5(uuid.NAMESPACE_URL, name)), annotations=asks | where)

    def several(self):
        """Two addresses in the node group, and one that is still tagged in a group of the user's."""
        self.resource(OLD)
        self.grant(OLD_PRINCIPAL, OLD)
        self.public("shop/api", SEVERAL["shop/api"])
        self.public("blog/web", SEVERAL["blog/web"], OLD)
        return self

    def kept_outside(self):
        """In the user's group and pinned, but still tagged."""
        self.ip["id"] = address_id(KEEP)
        self.annotations |= {PIP_NAME: NAME, GROUP_KEY: "addresses"}
        return self


class Operator:
    """Works on a night's world by hand, through the same APIs as the app, and gives the provider time to react."""

    def __init__(self, harness):
        self.harness, self.arm = harness, harness.services.arm

    def service(self, name="shop/web"):
        namespace, short = name.split("/")
        return self.harness.world.objects(CLUSTER).find("", "services", short, namespace)

    def served_on(self, name="shop/web"):
        return [entry["ip"] for entry in self.service(name)["status"]["loadBalancer"]["ingress"]]

    def address(self, ip=IP):
        return next(
            (body for body in self.harness.world.all(PUBLIC_IPS) if body["properties"]["ipAddress"] == ip), None
        )

    def sync_fails(self):
        events = self.harness.world.objects(CLUSTER).all("", "events")
        return max(events, key=lambda event: event["lastTimestamp"])["reason"] == "SyncLoadBalancerFailed"

    def annotate(self, annotations, name="shop/web"):
        with self._kube() as kube:
            kube.patch(path_of(name), {"metadata": {"annotations": annotations}})
        self.wait()

    def untag(self, seconds=180):
        self.harness.cloud.catch_up()
        self.arm.send("PATCH", self.address()["id"], {"tags": {}})
        self.wait(seconds)

    def move(self):
        body = {"resources": [address_id()], "targetResourceGroup": KEEP}
        self.arm.send("POST", f"{NODE_GROUP}/moveResources", body)
        self.wait()

    def lock(self):
        lock = f"{self.address()['id']}/providers/Microsoft.Authorization/locks/by-hand"
        self.arm.send("PUT", lock, {"properties": {"level": "CanNotDelete"}})
        return lock

    def unlock(self, lock):
        self.arm.send("DELETE", lock)
        self.wait()

    def delete_service(self):
        manifest = copy.deepcopy(self.service())
        with self._kube() as kube:
            kube.delete("/api/v1/namespaces/shop/services/web", manifest["metadata"]["uid"])
        self.wait(10)
        return manifest

    def recreate_service(self):
        manifest = self.delete_service()
        manifest["metadata"]["uid"] = str(uuid.uuid5(uuid.NAMESPACE_URL, manifest["metadata"]["uid"]))
        self.harness.world.objects(CLUSTER).put(manifest | {"status": {}})
        self.wait()

    def delete_cluster(self):
        self.arm.send("DELETE", CLUSTER)
        self.wait()

    def wait(self, seconds=180):
        self.harness.clock.sleep(seconds)
        self.harness.cloud.catch_up()

    def _kube(self):
        return self.harness.services.kube.connect(self.harness.inputs().arm_cache.cluster(CLUSTER))
