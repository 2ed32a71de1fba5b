"""Each check. Those that only read run on the built-in Kubernetes, as a survey does."""

import json

import pytest

from activities.kit.waivers import Waivers
from activities.runbooks.capsule_upgrade.charts.archive import digest_of
from activities.runbooks.capsule_upgrade.runbook import RUNBOOK
from aks_cutover.simulator import api_server
from aks_cutover.simulator.control_plane.capsule.world import CRDS
from aks_cutover.simulator.wire import Response
from shared.kube.helm_records import encoded
from shared.models.failure import BadInput
from tests.support.charts import SOURCE, definition, own_crds
from tests.support.harness import START, found
from tests.support.tenancies import ADMISSION, NAMESPACE, OWN, RELEASE, SECRET, TENANTS, tenant
from tests.support.worlds import Shop

OWNED = {"meta.helm.sh/release-name": RELEASE, "meta.helm.sh/release-namespace": NAMESPACE}


class WithCapsule(Shop):
    """Capsule 0.1.3, with nothing to find."""

    def __init__(self):
        super().__init__()
        self.crds = [json.loads(text) for text in own_crds("0.1.3").values()]
        self.objects += [*self.crds, tenant("oil", annotations={f"{OWN}deny-wildcard": "true"})]
        self.controller = self.deployment(NAMESPACE, RELEASE)
        self.deployment(NAMESPACE, "proxy", "capsule-proxy-0.3.0")
        self.manifest("v1", "Service", f"{NAMESPACE}/hooks", {"annotations": OWNED})
        self.revision()

    def deployment(self, namespace, release, chart="capsule-0.1.12"):
        owned = dict(zip(OWNED, (release, namespace), strict=True))
        spec = {"replicas": 1, "template": {"metadata": {"labels": {"app": "capsule"}}}}
        metadata = {"labels": {"helm.sh/chart": chart}, "annotations": owned}
        return self.manifest(
            "apps/v1", "Deployment", f"{namespace}/{release}", metadata, spec=spec, status={"readyReplicas": 1}
        )

    def revision(
        self, number=1, status="deployed", app="0.1.3", at="2020-01-01T00:00:00.123456789Z", chart=None, **more
    ):
        record = {"version": number, "info": {"status": status, "last_deployed": at}, **more}
        data = {
            "release": encoded(
                record | {"chart": {"metadata": {"name": "capsule", "appVersion": app, **(chart or {})}}}
            )
        }
        labels = {"owner": "helm", "name": RELEASE, "version": str(number), "status": status}
        return self.manifest("v1", "Secret", f"{NAMESPACE}/v{number}", {"labels": labels}, data=data)

    def upgraded(self, version, *stored, **record):
        self.revision(app=version, **record)
        self.objects += [
            json.loads(text) | {"status": {"storedVersions": list(stored)}} for text in own_crds(version).values()
        ]

    def member(self, api, labels=None):
        owner = {"apiVersion": f"{OWN}{api}", "kind": "Tenant", "name": "oil"}
        labels = {f"{OWN}tenant": "oil"} if labels is None else labels
        self.manifest("v1", "Namespace", "oil-web", {"labels": labels, "ownerReferences": [owner]})

    def replicating(self, **spec):
        self.upgraded("0.13.11")
        self.manifest(f"{OWN}v1beta2", "TenantResource", "oil-web/secrets", spec=spec)

    def grouped(self, *groups):
        self.upgraded("0.11.2")
        self.manifest(f"{OWN}v1beta2", "CapsuleConfiguration", "default", spec={"userGroups": list(groups)})

    def hook(self, resource, group="", **more):
        return self.webhook(
            [group], [resource], clientConfig={"service": {"namespace": NAMESPACE, "name": "hooks"}}, **more
        )


def held(kind, **annotations):
    return json.dumps({"kind": kind, "metadata": {"name": "it", "annotations": annotations}})


def in_a_tenant(world):
    world.hook("pods", namespaceSelector=TENANTS_ONLY)
    world.manifest("v1", "Namespace", NAMESPACE, {"labels": {f"{OWN}tenant": "platform"}})


TENANTS_ONLY = {"matchExpressions": [{"key": f"{OWN}tenant", "operator": "Exists"}]}
DEFINITION = "CustomResourceDefinition"
AS_CAPSULE = {"manager": {"options": {"impersonation": {"tenantDefaultServiceAccount": None}}}}
CLOSED = {"webhook-fails-closed": "warning"}
READ_ONLY = {
    "nothing is wrong": (lambda world: None, "ready", {}),
    "no Capsule": (lambda world: world.objects.remove(world.crds[0]), "done", {"capsule-not-found": "warning"}),
    "not by Helm": (lambda world: world.controller["metadata"].pop("annotations"), "blocked", "capsule-not-found"),
    "two releases": (lambda world: world.deployment("other", "other"), "blocked", "capsule-not-found"),
    "0.1.2": (lambda world: world.revision(app="0.1.2"), "blocked", "version-unsupported"),
    "a release candidate": (lambda world: world.revision(app="0.14.0-rc.1"), "blocked", "version-unsupported"),
    "0.7.0": (lambda world: world.upgraded("v0.7.0"), "ready", {}),
    "the newest": (lambda world: world.upgraded("0.14.0"), "done", {}),
    "newer than the table": (lambda world: world.upgraded("0.15.2"), "done", {}),
    "a namespace to carry": (lambda world: world.member("v1beta1"), "ready", {"tenant-namespaces": "warning"}),
    "one that an upgrade by the guide has dropped": (
        lambda world: (world.upgraded("0.3.3"), world.member("v1beta1")),
        "ready",
        {"tenant-namespaces": "warning"},
    ),
    "one that 0.12 has taken back": (lambda world: (world.upgraded("0.12.4"), world.member("v1beta1")), "ready", {}),
    "one that is where it should be": (lambda world: (world.upgraded("0.3.3"), world.member("v1beta2")), "ready", {}),
    "one with no label": (
        lambda world: (world.upgraded("0.12.4"), world.member("v1beta2", {})),
        "ready",
        {"tenant-namespaces": "warning"},
    ),
    "a TenantResource": (lambda world: world.replicating(), "blocked", "replication-loses-rights"),
    "one with a service account": (lambda world: world.replicating(serviceAccount={"name": "copier"}), "ready", {}),
    "one that is to keep Capsule's rights": (
        lambda world: (world.replicating(), world.upgraded("0.13.11", config=AS_CAPSULE)),
        "ready",
        {},
    ),
    "CRDs of another release": (
        lambda world: world.upgraded("0.7.4", config={"crds": {"install": False}}),
        "blocked",
        "values-defeat-upgrade",
    ),
    "a configuration of one's own": (
        lambda world: world.upgraded("0.12.4", config={"manager": {"options": {"createConfiguration": False}}}),
        "blocked",
        "values-defeat-upgrade",
    ),
    "capsule-proxy in the release": (
        lambda world: world.upgraded("0.12.4", config={"proxy": {"enabled": True}}),
        "blocked",
        "release-holds-proxy",
    ),
    "one that has its new selector": (
        lambda world: world.upgraded("0.13.11", config={"proxy": {"enabled": True}}),
        "ready",
        {},
    ),
    "a group taken out by hand": (lambda world: world.grouped("developers"), "ready", {"groups-edited": "warning"}),
    "a group added by hand": (lambda world: world.grouped("developers", "projectcapsule.dev"), "ready", {}),
    "CRDs that the chart has inline": (
        lambda world: world.upgraded("0.12.4", config={"crds": {"inline": True}}, manifest=held(DEFINITION)),
        "ready",
        {},
    ),
    "cert-manager beside Capsule's own TLS": (
        lambda world: world.revision(config={"certManager": {"generateCertificates": True}}),
        "blocked",
        "values-defeat-upgrade",
    ),
    "upgraded by the guide, and never pruned": (
        lambda world: world.upgraded("0.3.0", "v1alpha1"),
        "ready",
        {"stored-versions": "warning"},
    ),
    "an umbrella chart": (lambda world: world.revision(chart={"name": "platform"}), "blocked", "release-wraps-capsule"),
    "one of the same name": (
        lambda world: world.revision(chart={"dependencies": [{"name": "capsule"}]}),
        "blocked",
        "release-wraps-capsule",
    ),
    "only a failed install": (lambda world: world.revision(status="failed"), "blocked", "release-not-deployed"),
    "a failed upgrade": (
        lambda world: world.revision(10, "failed", "0.2.1"),
        "ready",
        {"release-not-deployed": "warning"},
    ),
    "Helm is at work": (
        lambda world: world.revision(2, "pending-upgrade", at=START.isoformat()),
        "blocked",
        "release-not-deployed",
    ),
    "a garbled record": (
        lambda world: world.revision(2).update(data={"release": "AAAA"}),
        "unknown",
        {"capsule-not-found": "unknown"},
    ),
    "Flux": (
        lambda world: world.controller["metadata"]["labels"].update({"helm.toolkit.fluxcd.io/name": "x"}),
        "blocked",
        "release-deployed-by-tool",
    ),
    "a CRD in the templates": (
        lambda world: world.revision(manifest=held("CustomResourceDefinition")),
        "blocked",
        "release-holds-tenants",
    ),
    "one that is kept": (
        lambda world: world.revision(manifest=held("Tenant", **{"helm.sh/resource-policy": "keep"})),
        "ready",
        {},
    ),
    "a pinned image": (
        lambda world: world.revision(config={"manager": {"image": {"tag": SECRET}}}),
        "blocked",
        "values-defeat-upgrade",
    ),
    "switched off in the values": (
        lambda world: world.revision(config={"replicaCount": 0}),
        "blocked",
        "values-defeat-upgrade",
    ),
    "CRDs of the next version": (
        lambda world: world.objects.append(definition("Tenant", ["v1beta1", "v1beta2"])),
        "blocked",
        "stored-versions",
    ),
    "never pruned": (
        lambda world: world.crds[0].update(status={"storedVersions": ["v1alpha1", "v1beta1"]}),
        "ready",
        {"stored-versions": "warning"},
    ),
    "wildcards": (lambda world: world.objects.append(tenant("gas")), "ready", {"silent-changes": "warning"}),
    "unready": (lambda world: world.controller.update(status={}), "blocked", "controller-not-ready"),
    "a DaemonSet": (lambda world: world.controller.update(kind="DaemonSet"), "blocked", "controller-not-ready"),
    "upgraded by the guide, and off": (
        lambda world: (world.upgraded("0.3.0"), world.controller["spec"].update(replicas=0)),
        "blocked",
        "controller-not-ready",
    ),
    "a webhook on nodes": (lambda world: world.hook("nodes"), "ready", CLOSED),
    "one that fails open": (lambda world: world.hook("pods", failurePolicy="Ignore"), "ready", {}),
    "somebody else's": (lambda world: world.webhook(), "ready", {}),
    "one on tenants' pods": (lambda world: world.hook("pods", namespaceSelector=TENANTS_ONLY), "ready", CLOSED),
    "Capsule is in a tenant": (
        in_a_tenant,
        "blocked",
        CLOSED | {"webhook-blocks-upgrade": "blocker", "tenant-namespaces": "warning"},
    ),
    "stopped": (lambda world: world.properties.update(powerState={"code": "Stopped"}), "blocked", "cluster-not-ready"),
}


@pytest.mark.parametrize("case", READ_ONLY)
def test_a_survey(harness, case):
    edit, verdict, findings = READ_ONLY[case]
    world = WithCapsule()
    edit(world)
    harness = harness(world)
    harness.cloud.api_backends.clear()

    plan = harness.plan("capsule-upgrade", survey=True)

    assert (plan.verdict, found(plan)) == (verdict, {findings: "blocker"} if isinstance(findings, str) else findings)
    assert SECRET not in plan.model_dump_json()
    sent = [call for call in harness.cloud.calls if not call.is_arm and call.method != "GET"]
    assert all(call.path.endswith("/selfsubjectaccessreviews") for call in sent)


def test_a_survey_knows_the_downtime_and_window_of_the_plan(installed):
    harness = installed()

    plans = [harness.plan(**harness.upgrade, survey=survey) for survey in (True, False)]

    [(downtime, window)] = {(plan.expected_downtime_seconds, plan.expected_window_seconds) for plan in plans}
    assert 0 < downtime <= window


@pytest.mark.parametrize(("version", "target"), [("0.15.2", "0.14.0"), ("0.4.2", "0.3.0"), ("0.3.3", "0.3.0")])
def test_a_plan_does_not_downgrade(harness, version, target):
    world = WithCapsule()
    world.upgraded(version)
    harness = harness(world)
    harness.cloud.api_backends.clear()

    [finding] = harness.plan("capsule-upgrade", to_version=target, chart="/srv/charts").obstacles()

    assert finding.message == f"Capsule {version} is newer than {target}, and this runbook does not downgrade."
    assert harness.plan("capsule-upgrade", to_version=target, survey=True).verdict == "done"


def test_webhooks_that_fail_closed_are_one_warning(harness):
    world = WithCapsule()
    world.hook("nodes")
    webhooks = world.objects[-1]["webhooks"]
    for resource in ("pods", "services"):
        rules = [{"apiGroups": [""], "resources": [resource]}]
        webhooks.append(webhooks[0] | {"name": resource, "rules": rules, "namespaceSelector": TENANTS_ONLY})
    harness = harness(world)
    harness.cloud.api_backends.clear()

    [finding] = harness.plan("capsule-upgrade", survey=True).findings

    assert "nodes anywhere, and to pods, services where they select it. No node can be cordoned" in finding.message


def test_a_plan_is_blocked_without_capsule_and_unknown_without_an_api_server(harness):
    request = {"runbook": "capsule-upgrade", "to_version": "0.3.0", "chart": "/srv/charts"}

    assert found(harness().plan(**request)) == {"capsule-not-found": "blocker"}
    assert found(harness(faults="kubernetes-unreachable").plan(**request)) == {"capsule-not-found": "unknown"}


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"to_version": "0.15.0"}, "supported, one after another: 0.0.x, 0.1.3, and each minor version from 0.2.x"),
        ({"to_version": 0.3}, "in three parts"),
        ({"to_version": "0.4.0", "chart": "/srv/charts"}, "set chart_version"),
        ({"chart": "clastix/capsule"}, "https:// or oci://"),
        ({"chart": "https://user:key@charts.example"}, "user or a password"),
        ({"chart": "https://charts.example/a.tgz?sig=1"}, "no query"),
        ({"chart": "oci://registry.example/capsule:0.4.0"}, "no tag or digest"),
        ({"release": "--post-renderer=x"}, "release"),
        ({"namespace": "a/../b"}, "namespace"),
    ],
)
def test_bad_parameters(parameters, cause):
    with pytest.raises(BadInput, match=cause):
        RUNBOOK.parse(parameters, Waivers())


def obstacles(harness, waivers=None, **more):
    plan = harness.plan(**harness.upgrade | more, waivers=waivers)
    assert (harness.writes, SECRET in plan.model_dump_json()) == ([], False)
    return [f"{item.severity} {item.check} {item.object}: {item.message}" for item in plan.obstacles()]


def test_every_chart_is_fetched_pinned_and_tried_before_anything_is_touched(installed, charts, tenancy):
    harness = installed(to="0.3.0")
    plan = harness.plan(**harness.upgrade)
    assert plan.step("fetch-chart-0.3.0").change["digest"] == digest_of(charts.path("0.3.0").read_bytes())
    assert plan.step("apply-crds-0.2.1").change["digests"][TENANTS].startswith("sha256:")

    charts.path("0.3.0").unlink()
    charts.put("0.2.1", files={"templates/more.yaml": "{{ fail .Values.licence }}"})
    unrendered, missing = obstacles(harness)
    assert unrendered.startswith("blocker chart-unusable the chart for 0.2.1: helm template failed")
    assert missing.endswith("capsule-0.4.0.tgz is not a file.")
    assert "does not allow" in obstacles(harness, chart=str(charts.folder.parent))[0]
    assert "is one archive" in obstacles(harness, chart=str(charts.path("0.2.1")))[0]
    assert "the archive is chart 0.1.12" in obstacles(harness, chart=str(charts.path("0.1.3")), to_version="0.2.1")[0]
    charts.put("0.2.1", own_crds("0.1.3"))
    assert "that stores v1beta2" in obstacles(harness, to_version="0.2.1")[0]


def test_the_server_and_the_schemas_judge_what_a_chart_would_do(installed, charts, tenancy):
    harness = installed()
    tenancy.admin.create(
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "taken", "namespace": NAMESPACE}}
    )
    tenancy.patch(f"{CRDS}/{TENANTS}/status", status={"storedVersions": ["v1alpha1", "v1beta1"]})
    tenancy.revise(1, manifest="{apiVersion: extensions/v1beta1, kind: Ingress, metadata: {name: old}}")
    strict = {"type": "object", "required": ["nodeMetadata"], "properties": {"nodeMetadata": {"type": "object"}}}
    configuration = definition("CapsuleConfiguration", ["v1alpha1", "v1beta2"], spec=strict)
    configuration["spec"]["conversion"]["strategy"] = "None"
    crds = {
        "crds/a.yaml": json.dumps(configuration),
        "crds/b.yaml": json.dumps(definition("Tenant", ["v1beta1", "v1beta2"])),
    }
    more = [
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: taken}}",
        "{apiVersion: v1, kind: Service, metadata: {name: odd}, spec: {type: {{ .Values.licence }} }}",
        "{apiVersion: policy/v1beta1, kind: PodSecurityPolicy, metadata: {name: gone}}",
    ]
    defaults = (SOURCE / "values.yaml").read_text().replace("    capsuleUserGroups: [capsule.clastix.io]\n", "")
    charts.put("0.2.1", crds, {"templates/more.yaml": "\n---\n".join(more), "values.yaml": defaults})

    said = "\n".join(obstacles(harness))

    for expected in [
        "stored-versions CustomResourceDefinition tenants.capsule.clastix.io: Its storedVersions list v1alpha1",
        "should not be set when strategy is not set to Webhook",
        "CapsuleConfiguration default: Chart 0.3.1: spec.nodeMetadata is required",
        "ConfigMap taken: Chart 0.3.1: it exists and is not this release's",
        "Service odd: Chart 0.3.1: the server refuses it (KubernetesInvalid)",
        "PodSecurityPolicy gone: Chart 0.3.1: the cluster does not serve this kind",
        "Ingress old: The release has it as extensions/v1beta1, which is no longer served",
        "values-ignored value manager.options.capsuleUserGroups",
    ]:
        assert expected in said
    left = obstacles(harness, {"dry-run-refused": "Tried by hand", "values-ignored": "Not needed"})
    assert [line.split()[2] for line in left] == ["CustomResourceDefinition", "CustomResourceDefinition", "Ingress"]


def test_a_caller_who_only_reads_a_capsule_that_does_not_answer_and_no_helm(installed, tenancy, tmp_path, monkeypatch):
    harness = installed()

    def reader(request):
        if request.path.endswith("/selfsubjectaccessreviews"):
            return Response(201, {"status": {"allowed": request.body["spec"]["resourceAttributes"]["verb"] == "list"}})
        return (
            api_server.status(403, "Forbidden", 'User "reader" cannot do that') if "dryRun" in request.query else None
        )

    harness.cloud.before = reader
    kinds = {" ".join(line.split()[:2]) for line in obstacles(harness)}
    assert kinds == {"blocker missing-permission", "unknown dry-run-refused", "unknown capsule-not-answering"}

    harness.cloud.before = lambda request: None
    harness.services.settings = harness.services.settings.model_copy(update={"helm_path": tmp_path / "none"})
    monkeypatch.setattr(tenancy.stand_in, "_hand_out_ca", lambda settings: None)
    tenancy.stand_in.settle()
    webhooks = tenancy.get(ADMISSION)["webhooks"]
    webhooks[-1]["failurePolicy"] = "Ignore"
    webhooks[-1]["clientConfig"]["caBundle"] = tenancy.plane.kubeconfig()["clusters"][0]["cluster"][
        "certificate-authority-data"
    ]
    tenancy.patch(ADMISSION, webhooks=webhooks)
    distrust, no_helm = obstacles(harness)
    assert "helm-unusable" in distrust + no_helm
    assert "tenants.capsule.clastix.io trusts another CA" in distrust + no_helm
