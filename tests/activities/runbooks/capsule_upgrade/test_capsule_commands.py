"""From a snapshot of a cluster to a survey, a plan and a rehearsal, through the installed command."""

import base64
import gzip
import json

from tests.support.programs import cutover
from tests.support.tenancies import SECRET, assert_varied, tenant, varied


def unpacked(document):
    """With what Helm has packed in it."""
    secrets = [item for items in document["kubernetes"].values() for item in items if item["kind"] == "Secret"]
    records = [gzip.decompress(base64.b64decode(base64.b64decode(item["data"]["release"]))) for item in secrets]
    return json.dumps(document) + b"".join(records).decode()


def test_a_snapshot_is_surveyed_planned_and_rehearsed(installed, tenancy, charts, tmp_path):
    metadata = {"namespaceOptions": {"additionalMetadata": {"annotations": {"key": SECRET}}}}
    harness, warnings = installed(tenants=[*varied(3), tenant("wary", metadata, {"key": SECRET})]), []
    tenancy.join("t000-web", "t000", "v1beta1")
    document = harness.snapshot(warnings.append)
    assert SECRET not in unpacked(document)
    assert any("Helm values are left out" in warning for warning in warnings)
    world = tmp_path / "world.json"
    world.write_text(json.dumps(document))
    request = ["capsule-upgrade", "shop-prod", "--world", world, "--json", "--set", "to_version=v0.2.1"]
    request += ["--set", f"chart={charts.folder}"]
    allowed = {"CUTOVER_CHART_SOURCES": str(charts.folder)}

    survey = cutover("survey", "capsule-upgrade", "--world", world, "--json", CUTOVER_KUBERNETES_BIN=str(tmp_path))
    nowhere = cutover("plan", *request, CUTOVER_KUBERNETES_BIN=str(tmp_path))
    plan = cutover("plan", *request, **allowed)
    rehearsal = cutover("rehearse", *request, **allowed)

    assert [result.returncode for result in (survey, nowhere, plan, rehearsal)] == [0, 4, 0, 0], (
        plan.stdout + rehearsal.stdout[:6000]
    )
    assert ("silent-changes" in survey.stdout, "etcd is missing" in nowhere.stdout) == (True, True)
    ended = json.loads(rehearsal.stdout)
    assert ended["run"]["plan"]["hash"] == json.loads(plan.stdout)["hash"]
    [objects] = ended["world"]["kubernetes"].values()
    tenants = {item["metadata"]["name"]: item for item in objects if item["kind"] == "Tenant"}
    del tenants["wary"]
    assert tenants["t000"]["status"]["namespaces"] == ["t000-web"]
    assert_varied(tenants, 3)
    assert [item["spec"]["forceTenantPrefix"] for item in objects if item["kind"] == "CapsuleConfiguration"] == [True]
