"""Capsule installed by the real Helm, on a real control plane that many tests take turns on."""

import base64
import gzip
import json
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import urllib3

from activities.runbooks.capsule_upgrade.charts.archive import read_chart
from aks_cutover.simulator import api_server
from aks_cutover.simulator.control_plane.admin import path_of
from aks_cutover.simulator.control_plane.capsule.world import CERT_MANAGER, CRDS, WEBHOOKS
from aks_cutover.simulator.wire import at
from tests.support.charts import GROUP, definition
from tests.support.programs import PROGRAMS, eventually
from tests.support.sweeps import holds_nothing

NAMESPACE, RELEASE = "tenancy-operations", "tenancy"
SECRET = "licence-7f3a9c-secret"
VALUES = {
    "licence": SECRET,
    "manager": {"options": {"forceTenantPrefix": True, "capsuleUserGroups": ["developers"]}},
    "odd": ["1e3", "no", "é\u0085😀", 12345678901, None],
}
OWN = f"{GROUP}/"
TENANTS, CONFIGURATIONS = f"tenants.{GROUP}", f"capsuleconfigurations.{GROUP}"
DEPLOYMENT = f"/apis/apps/v1/namespaces/{NAMESPACE}/deployments/{RELEASE}-controller"
SECRETS = f"/api/v1/namespaces/{NAMESPACE}/secrets"
ADMISSION = f"{WEBHOOKS[1]}/capsule-validating-webhook-configuration"
BY_CERT_MANAGER = {"certManager": {"generateCertificates": True}, "tls": {"enableController": False, "create": False}}
_QUOTAS = [{"hard": {"limits.cpu": "8", "pods": "10"}}]
_POLICIES = [{"podSelector": {}, "policyTypes": ["Ingress"], "ingress": [{"from": [{"podSelector": {}}]}]}]


def tenant(name, spec=None, annotations=None, labels=None, api="v1beta1"):
    owner = {"kind": "User", "name": f"{name}@example.com"}
    return {
        "apiVersion": f"{GROUP}/{api}",
        "kind": "Tenant",
        "metadata": {"name": name, "labels": labels or {}, "annotations": annotations or {}},
        "spec": ({"owner": owner} if api == "v1alpha1" else {"owners": [owner]}) | (spec or {}),
    }


def varied(count):
    """Every second is cordoned, every third denies wildcards, every fifth forbids a label, and so on."""
    for number in range(count):
        annotations = {f"{OWN}deny-wildcard": "true"} if number % 3 == 0 else {}
        annotations |= {f"{OWN}forbidden-namespace-labels": "tier,zone"} if number % 5 == 0 else {}
        annotations |= {f"{OWN}protected": "", f"clusterrolenames.{OWN}0": "view"} if number % 7 == 0 else {}
        spec = {"resourceQuotas": {"items": _QUOTAS}, "networkPolicies": {"items": _POLICIES}}
        spec |= {"namespaceOptions": {"quota": number}} if number % 4 == 1 else {}
        yield tenant(f"t{number:03}", spec, annotations, {f"{OWN}cordon": "enabled"} if number % 2 == 0 else {})


def assert_varied(tenants, count):
    """Against v1beta2 as it should be, written out: the app's own idea of meaning is not asked."""
    assert list(tenants) == [f"t{number:03}" for number in range(count)]
    for number, spec in enumerate(found["spec"] for found in tenants.values()):
        roles = ["view"] if number % 7 == 0 else ["admin", "capsule-namespace-deleter"]
        assert spec["owners"] == [{"kind": "User", "name": f"t{number:03}@example.com", "clusterRoles": roles}]
        assert bool(spec.get("cordoned")) == (number % 2 == 0)
        assert bool(at(spec, "ingressOptions", "allowWildcardHostnames")) == (number % 3 != 0)
        denied = at(spec, "namespaceOptions", "forbiddenLabels", "denied")
        assert denied == (["tier", "zone"] if number % 5 == 0 else None)
        assert bool(spec.get("preventDeletion")) == (number % 7 == 0)
        assert at(spec, "namespaceOptions", "quota") == (number if number % 4 == 1 else None)
        assert (spec["resourceQuotas"]["items"], spec["networkPolicies"]["items"]) == (_QUOTAS, _POLICIES)


class Tenancy:
    def __init__(self, plane, stand_in):
        self.plane, self.admin, self.stand_in = plane, plane.admin, stand_in
        self._was_downgraded = False

    def install(self, archive, tenants=(), values=VALUES):
        self._was_downgraded = self.crd() is not None
        self._empty()
        chart = read_chart(archive.read_bytes())
        service = f"{RELEASE}-hooks" if b"stand-in:" in gzip.decompress(chart.archive) else "capsule-webhook-service"
        others = CERT_MANAGER if at(values, "certManager", "generateCertificates") else []
        # No server takes the CRD of the real 0.0.x chart any longer. One that has it has converted it.
        crds = {TENANTS: definition("Tenant", ["v1alpha1"])} if chart.app_version.startswith("0.0.") else chart.crds
        self._define(crds | {crd["metadata"]["name"]: crd for crd in others}, service)
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(self.admin.create, tenants))
        flags = ["--create-namespace", "--skip-crds", "--server-side=false", "--disable-openapi-validation"]
        self.helm("install", archive, *flags, "--values=-", values=values)
        self.stand_in.settle()
        return self

    def join(self, name, owner, api, others=()):
        """Makes a namespace as Capsule's webhook would have."""
        stored = self.crd()["spec"]["versions"][-1]["name"]
        if stored != "v1beta2" and self._was_downgraded:
            # The garbage collector remembers the last test's versions, and would take a reference in one for dangling.
            self.plane.restart_controllers()
            self._was_downgraded = False
        uid = self.get(f"/apis/{GROUP}/{stored}/tenants/{owner}")["metadata"]["uid"]
        reference = {"apiVersion": f"{GROUP}/{api}", "kind": "Tenant", "name": owner, "uid": uid}
        references = [*others, reference | {"controller": True, "blockOwnerDeletion": True}]
        metadata = {"labels": {f"{OWN}tenant": owner}, "ownerReferences": references}
        self.admin.request("POST", "/api/v1/namespaces", {"metadata": {"name": name}}, ignore=(409,))
        self.patch(f"/api/v1/namespaces/{name}", metadata=metadata)
        self.stand_in.settle()
        return references

    def references(self, namespace):
        return self.get(f"/api/v1/namespaces/{namespace}")["metadata"].get("ownerReferences")

    def members(self, api="v1beta2"):
        self.stand_in.settle()
        return {
            name: listed for name, found in self.tenants(api).items() if (listed := at(found, "status", "namespaces"))
        }

    def values(self):
        return json.loads(self.helm("get values", "-ojson"))

    def helm(self, action, *arguments, values=None):
        command = [PROGRAMS / "helm", *action.split(), RELEASE, *arguments, "-n", NAMESPACE]
        given = json.dumps(values, ensure_ascii=False).replace("\x85", "\\u0085")
        command += ["--kubeconfig", self.plane.kubeconfig_file]
        ended = subprocess.run(command, input=given, capture_output=True, text=True, timeout=120)
        assert ended.returncode == 0, ended.stderr
        return ended.stdout

    def get(self, path):
        return self.admin.request("GET", path, ignore=(404,))

    def patch(self, path, **changes):
        self.admin.request("PATCH", path, changes)

    def tenants(self, api="v1beta2"):
        return {found["metadata"]["name"]: found for found in self.admin.items(f"/apis/{GROUP}/{api}/tenants")}

    def configuration(self, api="v1beta2"):
        return self.get(f"/apis/{GROUP}/{api}/capsuleconfigurations/default")

    def crd(self, name=TENANTS):
        return self.get(f"{CRDS}/{name}")

    def replicas(self):
        self.stand_in.settle()
        deployment = self.get(DEPLOYMENT)
        return deployment["spec"]["replicas"], deployment["status"].get("readyReplicas", 0)

    def history(self):
        return [(found["app_version"], found["status"]) for found in json.loads(self.helm("history", "-ojson"))]

    def revise(self, number, **changes):
        """Writes Helm's record of a revision, from that of the first."""
        secret = self.get(f"{SECRETS}/sh.helm.release.v1.{RELEASE}.v1")
        record = json.loads(gzip.decompress(base64.b64decode(base64.b64decode(secret["data"]["release"]))))
        record |= {"version": number, **changes}
        data = base64.b64encode(base64.b64encode(gzip.compress(json.dumps(record).encode()))).decode()
        labels = secret["metadata"]["labels"] | {"version": str(number), "status": record["info"]["status"]}
        metadata = {"name": f"sh.helm.release.v1.{RELEASE}.v{number}", "labels": labels}
        self.admin.request("DELETE", f"{SECRETS}/{metadata['name']}", ignore=(404,))
        self.admin.request("POST", SECRETS, secret | {"metadata": metadata, "data": {"release": data}})

    def in_etcd(self):
        """The API versions that Capsule's objects are really stored in."""
        return {json.loads(base64.b64decode(found["value"]))["apiVersion"] for found in self._etcd("range")["kvs"]}

    def _etcd(self, call):
        bounds = {"key": f"/registry/{GROUP}/", "range_end": f"/registry/{GROUP}0"}
        body = {name: base64.b64encode(key.encode()).decode() for name, key in bounds.items()}
        answer = urllib3.request("POST", f"{self.plane.etcd_url}/v3/kv/{call}", json=body)
        assert answer.status == 200, answer.data
        return answer.json()

    def _empty(self):
        here = f"namespaces/{NAMESPACE}"
        paths = [*WEBHOOKS, *(f"/apis/apps/v1/{here}/{kind}" for kind in ("deployments", "replicasets"))]
        paths += [f"/apis/batch/v1/{here}/jobs"]
        paths += [f"/api/v1/{here}/{kind}" for kind in ("pods", "services", "secrets", "configmaps")]

        def emptied():
            found = [item for path in paths for item in self.admin.items(path)]
            for item in found:
                self.admin.request("DELETE", path_of(item), {"gracePeriodSeconds": 0}, ignore=(404, 409))
            return not found

        eventually(emptied, "an empty cluster")
        # To delete a namespace takes five seconds, so they are only let go.
        for namespace in self.admin.items(f"/api/v1/namespaces?labelSelector={OWN}tenant"):
            self.patch(path_of(namespace), metadata={"labels": {f"{OWN}tenant": None}, "ownerReferences": None})
        # Through the API, an object in an old version cannot be deleted once its converter has gone.
        self._etcd("deleterange")

    def _define(self, crds, service):
        """Writes over the CRDs that are there: the server holds every create for two seconds while a CRD is new."""
        for name in {found["metadata"]["name"] for found in self.admin.items(CRDS)} - crds.keys():
            self.admin.request("DELETE", f"{CRDS}/{name}")
            eventually(lambda: self.crd(name) is None, "a CRD to go")  # noqa: B023
        for name, published in crds.items():
            text = json.dumps(published["spec"]).replace("capsule-system", NAMESPACE)
            spec = json.loads(text.replace("capsule-webhook-service", service))
            crd = published | {"metadata": {"name": name}, "spec": spec}
            if (live := self.crd(name)) is None:
                self.admin.create(crd)
                # A CRD has its conditions a moment before it is served.
                served = f"/apis/{spec['group']}/{spec['versions'][-1]['name']}/{spec['names']['plural']}"
                eventually(lambda: self.get(served), "a CRD")  # noqa: B023
                continue
            names = [version["name"] for version in spec["versions"]]
            others = [found | {"storage": False} for found in live["spec"]["versions"] if found["name"] not in names]
            self._put(crd | {"spec": spec | {"versions": spec["versions"] + others}})
            self.patch(f"{CRDS}/{name}/status", status={"storedVersions": names[-1:]})
            self._put(crd)

    def _put(self, crd):
        def written():
            version = {"resourceVersion": self.crd(crd["metadata"]["name"])["metadata"]["resourceVersion"]}
            return self.admin.request("PUT", path_of(crd), crd | {"metadata": crd["metadata"] | version}, ignore=(409,))

        eventually(written, "a CRD to be written")


class WatchedHelm:
    """The real Helm behind a script that notes its process id, its arguments and its environment."""

    def __init__(self, folder):
        self.path, self._pid, self._log = (folder / name for name in ("helm", "helm.pid", "helm.log"))
        notes = f'echo $$ > "{self._pid}"\n{{ echo "$@"; export -p; }} >> "{self._log}"'
        self.path.write_text(f'#!/bin/sh\n{notes}\nexec "{PROGRAMS / "helm"}" "$@"\n')
        self.path.chmod(0o700)

    def kill(self):
        os.kill(int(self._pid.read_text()), signal.SIGKILL)

    def log(self):
        return self._log.read_text()


def is_helms(request):
    return request.headers.get("user-agent", "").startswith("Helm/")


def refuse(harness, matches, status=403, message="it is forbidden"):
    """Until `night.cloud.before` is set again."""
    harness.cloud.before = lambda request: (
        api_server.status(status, "Refused", message) if request.is_write and matches(request) else None
    )


def changes(harness):
    return [entry.message for entry in harness.journal() if entry.kind == "change"]


def assert_upgraded(harness, tenancy, version="0.2.1", tenants=3, replicas=1):
    assert harness.run.state == "succeeded", harness.run.reason
    assert_varied(tenancy.tenants(), tenants)
    assert tenancy.replicas() == (replicas, replicas)
    assert tenancy.get(DEPLOYMENT)["spec"]["template"]["spec"]["containers"][0]["image"] == f"stand-in:v{version}"
    assert tenancy.history()[-1] == (version, "deployed")
    assert json.loads(tenancy.helm("get values", "-ojson")) == VALUES
    settings = tenancy.configuration()["spec"]
    assert (settings["forceTenantPrefix"], settings["userGroups"]) == (True, ["developers"])
    assert tenancy.in_etcd() == {f"{GROUP}/v1beta2"}
    for crd in map(tenancy.crd, (TENANTS, CONFIGURATIONS)):
        assert crd["status"]["storedVersions"] == ["v1beta2"]
        assert crd["spec"]["conversion"]["webhook"]["clientConfig"]["service"]["namespace"] == NAMESPACE
    assert holds_nothing(harness)


def assert_untouched(harness, tenancy, state="rolled_back", tenants=3):
    assert harness.run.state == state, harness.run.reason
    assert (tenancy.replicas(), tenancy.history()) == ((1, 1), [("0.1.3", "deployed")])
    assert tenancy.crd()["status"]["storedVersions"] == ["v1beta1"]
    configuration = tenancy.configuration("v1alpha1")
    assert configuration["spec"]["forceTenantPrefix"]
    assert configuration["metadata"]["annotations"][f"{OWN}tls-secret-name"] == f"{RELEASE}-tls"
    annotations = [found["metadata"].get("annotations", {}) for found in tenancy.tenants("v1beta1").values()]
    assert annotations == [found["metadata"]["annotations"] for found in varied(tenants)]
    assert holds_nothing(harness)
