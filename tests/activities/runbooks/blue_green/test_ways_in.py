import json

import pytest

from aks_cutover.host.routes import dispatch
from tests.support.programs import cutover, eventually, serving
from tests.support.worlds import CLUSTER

NEW_VERSION = "Microsoft.ContainerService.NewKubernetesVersionAvailable"
QUICK = [
    "--set",
    "pool=apps",
    "--set",
    "batch_size=1",
    "--set",
    "batch_soak_minutes=1",
    "--set",
    "second_approval=false",
]


def announce(harness, version, schema="grid"):
    event = {"id": f"v{version}", "subject": "shop-prod", "data": {"latestSupportedKubernetesVersion": version}}
    event |= (
        {"topic": CLUSTER, "eventType": NEW_VERSION}
        if schema == "grid"
        else {"source": CLUSTER, "type": NEW_VERSION, "specversion": "1.0"}
    )
    harness.built_in()
    url = "http://127.0.0.1/runtime/webhooks/EventGrid?functionName=cluster_events"
    assert dispatch(harness.host, "POST", url, {}, json.dumps([event]).encode()).status == 202
    harness.wait(minutes=1)
    return [(run["state"], run["parameters"]) for run in harness.call("GET", "runs").json()["value"]]


@pytest.mark.parametrize(
    ("schema", "announced", "reachable"), [("grid", "1.35.4", "1.35.4"), ("cloud", "1.37.0", "1.35.29")]
)
def test_a_new_version_opens_one_run_for_a_tagged_cluster(harness, shop, schema, announced, reachable):
    shop.objects.clear()
    shop.cluster["tags"] |= {"cutover": "blue-green", "Cutover-Pool": "apps"}
    harness = harness()

    announce(harness, announced, schema)

    assert announce(harness, announced, schema) == [
        ("awaiting_approval", {"pool": "apps", "kubernetes_version": reachable})
    ]
    assert harness.writes == []


@pytest.mark.parametrize(
    ("tag", "version"), [("vnet-integration", "1.35.4"), ("blue-green", "1.34.3"), ("blue-green", "")]
)
def test_no_tag_or_no_newer_version_opens_nothing(harness, shop, tag, version):
    shop.cluster["tags"]["cutover"] = tag

    assert announce(harness(), version) == []


def test_rehearse_starts_a_real_control_plane_on_a_snapshot_and_survives_lost_answers(shop, tmp_path):
    for index in range(4):
        shop.resident(f"web-{index}", {"app": "web"})["metadata"]["ownerReferences"] = [
            {"kind": "ReplicaSet", "name": "web-7f9"}
        ]
    snapshot = tmp_path / "snapshot.json"
    cutover("snapshot", "shop-prod", "--world", shop.save(tmp_path), "--output", snapshot)

    result = cutover(
        "rehearse", "blue-green", "shop-prod", "--world", snapshot, *QUICK, "--fault", "lost-response", "--json"
    )

    rehearsal = json.loads(result.stdout)
    pods = [found for found in rehearsal["world"]["kubernetes"][CLUSTER] if found["kind"] == "Pod"]
    assert (result.returncode, rehearsal["run"]["figures"]["pods_moved"]) == (0, 4)
    assert [(pod["metadata"]["labels"]["app"], pod["spec"]["nodeName"][:10]) for pod in pods] == [
        ("web", "aks-apps2-")
    ] * 4


def test_without_the_control_plane_a_rehearsal_says_how_to_get_it(shop, tmp_path):
    result = cutover(
        "rehearse",
        "blue-green",
        "shop-prod",
        "--world",
        shop.save(tmp_path),
        *QUICK,
        CUTOVER_KUBERNETES_BIN=str(tmp_path),
    )

    assert result.returncode == 4
    assert "make setup-tests" in " ".join(result.stdout.split())


def test_a_plan_needs_a_pool(shop, tmp_path):
    result = cutover("plan", "blue-green", "shop-prod", "--world", shop.save(tmp_path))

    assert (result.returncode, "pool is required" in result.stderr) == (2, True)


@pytest.mark.thorough
def test_serve_shows_the_figures_and_takes_its_control_plane_up_again_after_kill_9(shop, tmp_path):
    flags = ["--world", shop.save(tmp_path), "--state", tmp_path / "state"]
    with serving(tmp_path, *flags, "--speed", 30) as first:
        at = {"CUTOVER_URL": first.url}
        run = json.loads(cutover("start", "blue-green", "shop-prod", *QUICK, "--json", **at).stdout)
        cutover("approve", run["id"], "--hash", run["plan"]["hash"], "--user", "approver", **at)
        status = eventually(
            lambda: "soak pool" in (shown := cutover("status", run["id"], **at).stdout) and shown, "the soak"
        )
        first.kill()
    assert "Progress: soak pool, 4 pods moved" in status
    assert "of soak left, readiness: as before, restarts: 0" in status

    with serving(tmp_path, *flags, "--speed", 600) as second:
        watched = cutover("watch", run["id"], CUTOVER_URL=second.url)

    assert watched.returncode == 0, watched.stdout
    assert "= soak batch, batch 1 of 2, 2 pods moved" in watched.stdout
