"""Replays the recorded requests that the product also makes, at their recorded times, and compares the answers."""

import json
from datetime import datetime, timedelta
from email.utils import parsedate_to_datetime
from urllib.parse import urlsplit

import pytest
import requests

from aks_cutover.simulator.tokens import SimulatedCredential
from aks_cutover.simulator.world_file import parse_world

LINKS = {"azure-asyncoperation", "location"}


class Replay:
    def __init__(self, harness):
        self.harness = harness
        token = SimulatedCredential().get_token(f"{harness.simulator.url}/.default").token
        self.options = {"headers": {"Authorization": f"Bearer {token}"}, "verify": harness.simulator.ca_file}
        # Our URL for each recorded operation URL.
        self.links = {}

    def send(self, entry, body=None):
        self.harness.clock.jump_to(parsedate_to_datetime(entry["date"]))
        url = self.links.get(urlsplit(entry["path"]).path, self.harness.simulator.url + entry["path"])
        answer = requests.request(entry["method"], url, json=body or entry.get("request"), **self.options)
        where = f"{entry['date']} {entry['method']} {entry['path']}"
        assert answer.status_code == entry["status"], f"{where} {answer.text}"
        ours = {name.lower() for name in answer.headers}
        assert set(entry["headers"]) <= ours, where
        assert LINKS & ours == LINKS & set(entry["headers"]), where
        for name in LINKS & ours:
            self.links[urlsplit(entry["headers"][name]).path] = answer.headers[name]
        return answer.json() if answer.content else None


def seconds_of(operation):
    """Until the first poll that saw it finished: the recorded times of requests are whole seconds."""
    return (
        datetime.fromisoformat(operation["endTime"]) - datetime.fromisoformat(operation["startTime"])
    ).total_seconds()


@pytest.mark.parametrize("name", ["seq_stop_start", "seq_stop_start_private", "seq_update"])
def test_stop_start_and_update(harness, recorded, name):
    sequence = json.loads((recorded / f"{name}.json").read_text())
    entries = [entry for entry in sequence if entry["az"] in {"aks stop", "aks start", "aks update"}]
    created = sequence[1]["request"] | {"id": urlsplit(entries[0]["path"]).path}
    # The create left the version and the kubelet's identity to Azure, and an update shows which it chose.
    for update in (entry["request"]["properties"] for entry in entries if entry["method"] == "PUT"):
        created["properties"] |= {name: update.get(name) for name in ("kubernetesVersion", "identityProfile")}
    ends = {e["az"].split()[1]: e["response"] for e in entries if "endTime" in (e.get("response") or {})}
    world = {
        "version": 1,
        "arm": [created],
        "simulation": {"seconds": {kind: seconds_of(end) for kind, end in ends.items()}},
    }
    replay = Replay(harness(parse_world(world), start=parsedate_to_datetime(entries[0]["date"])))

    for entry in entries:
        abridged = entry["method"] == "PUT" and "agentPoolProfiles" not in entry["request"]["properties"]
        ours, theirs = replay.send(entry, created if abridged else None), entry.get("response")
        if not theirs:
            assert ours is None
        elif "status" in theirs:
            assert (ours["status"], ours.keys() - {"error"}) == (theirs["status"], theirs.keys() - {"error"})
        else:
            for field in ("provisioningState", "powerState"):
                assert ours["properties"][field] == theirs["properties"][field]
    assert len(entries) > 10


def test_the_default_durations_are_recorded_ones(recorded, shop):
    ends = [
        e["response"]
        for e in json.loads((recorded / "seq_stop_start.json").read_text())
        if "endTime" in (e.get("response") or {})
    ]
    durations = shop.file().simulation.seconds

    assert [round(seconds_of(end)) for end in ends[1:]] == [durations.stop, durations.start]


def test_a_missing_cluster(harness, recorded):
    entry = json.loads((recorded / "seq_stop_start.json").read_text())[0]
    world = parse_world({"version": 1, "arm": [{"id": entry["path"].split("/providers/")[0]}]})

    assert Replay(harness(world)).send(entry)["error"]["code"] == entry["response"]["error"]["code"]


def test_a_new_identity_and_its_role_assignment(harness, recorded):
    entries = json.loads((recorded / "seq_role_assignment_retry.json").read_text())[:6]
    world = parse_world({"version": 1, "arm": [{"id": entries[0]["path"].split("/providers/")[0]}]})
    replay = Replay(harness(world, start=parsedate_to_datetime(entries[0]["date"]) - timedelta(seconds=1)))
    principal = None

    for entry in entries:
        theirs, body = entry["response"], entry["request"]
        if "roleAssignments" in entry["path"]:
            body = {"properties": body["properties"] | {"principalId": principal}}
        ours = replay.send(entry, body)
        principal = principal or ours["properties"]["principalId"]
        assert ours.keys() == theirs.keys()
        assert ours.get("error", {}).get("code") == theirs.get("error", {}).get("code")
        assert ours.get("id", "").split("/")[3:4] == theirs.get("id", "").split("/")[3:4]


def versions(body):
    """What a cluster, a pool or a pool's offers show of an upgrade. Of an image, its system."""
    properties = body["properties"]
    names = ("provisioningState", "osSKU", "orchestratorVersion", "currentOrchestratorVersion")
    shown = {name: properties.get(name) for name in (*names, "kubernetesVersion", "currentKubernetesVersion")}
    parts = [*(properties.get("agentPoolProfiles") or []), *properties.get("recentlyUsedVersions", [])]
    image = properties.get("nodeImageVersion", "").split("-")[:2]
    return shown | {"image": image, "parts": [versions({"properties": part}) for part in parts]}


@pytest.mark.parametrize(
    ("name", "seconds"),
    [
        ("seq_cluster_upgrade", {"update": 6, "poolUpgrade": 455}),
        ("seq_pool_upgrade_rollback", {"poolUpgrade": 287}),
        ("seq_os_sku", {"poolUpgrade": 434}),
        ("seq_force_upgrade", {"update": 80}),
        ("seq_lts", {"update": 80}),
    ],
)
def test_an_upgrade(harness, recorded, name, seconds):
    entries = json.loads((recorded.parent / "arm-changes" / f"{name}.json").read_text())
    cluster = entries[0]["response"]
    if "/agentPools/" in cluster["id"]:
        pool = cluster["properties"] | {"name": cluster["name"]}
        newest = max(
            entry["request"]["properties"]["orchestratorVersion"] for entry in entries if entry["method"] == "PUT"
        )
        newest = max(newest, pool["currentOrchestratorVersion"])
        cluster = {
            "id": cluster["id"].split("/agentPools/")[0],
            "properties": {"kubernetesVersion": newest, "agentPoolProfiles": [pool]},
        }
    world = parse_world({"version": 1, "arm": [cluster], "simulation": {"seconds": seconds}})
    replay = Replay(harness(world, start=parsedate_to_datetime(entries[0]["date"])).built_in())

    for entry in entries:
        theirs = entry["response"]
        is_under_way = theirs.get("status", "Succeeded") != "Succeeded"
        since = is_under_way and parsedate_to_datetime(entry["date"]) - datetime.fromisoformat(theirs["startTime"])
        # One duration stands for all of a sequence's operations, so only their first moments and ends compare.
        if since and since > timedelta(minutes=1):
            continue
        ours = replay.send(entry)
        if "status" in theirs:
            assert (ours["status"] == "Succeeded") == (theirs["status"] == "Succeeded"), entry["date"]
        else:
            assert versions(ours) == versions(theirs), entry["date"]
            assert ours["properties"].get("supportPlan") == theirs["properties"].get("supportPlan")


@pytest.mark.parametrize(
    "name", ["seq_overlay_from_kubenet", "seq_overlay_from_azure", "seq_cilium", "seq_policy_removal"]
)
def test_a_change_of_the_network(harness, recorded, name):
    entries = json.loads((recorded.parent / "arm-changes" / f"{name}.json").read_text())
    cluster, seconds = entries[0]["response"], seconds_of(entries[-2]["response"])
    cluster.setdefault("id", entries[0]["path"].partition("?")[0])
    # AKS has since allowed the removal only from 1.30.
    cluster["properties"] |= {"currentKubernetesVersion": "1.30.1"} if "removal" in name else {}
    kubelet = cluster["properties"].get("identityProfile", {}).get("kubeletidentity", {})
    arm = [cluster, *([{"id": kubelet["resourceId"]}] if kubelet else [])]
    world = parse_world({"version": 1, "arm": arm, "simulation": {"seconds": {"convert": seconds}}})
    replay = Replay(harness(world, start=parsedate_to_datetime(entries[0]["date"])))

    def shown(body):
        network = {
            key: value for key, value in body["properties"]["networkProfile"].items() if key.startswith(("net", "pod"))
        }
        return [
            part["provisioningState"] for part in (body["properties"], *body["properties"]["agentPoolProfiles"])
        ], network

    for entry in entries:
        sent = entry.get("request")
        if sent and "agentPoolProfiles" not in sent["properties"]:
            given = {"networkProfile": sent["properties"]["networkProfile"], "kubernetesVersion": "1.30.1"}
            sent = cluster | {"properties": cluster["properties"] | given}
        ours, theirs = replay.send(entry, sent), entry["response"]
        assert ours["status"] == theirs["status"] if "status" in theirs else shown(ours) == shown(theirs), entry["date"]
