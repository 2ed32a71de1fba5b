"""`serve` and the run clients, as separate processes."""

import json
import math
import re
import socket
from datetime import datetime, timedelta
from pathlib import Path

import pytest
import requests

from tests.support.programs import cutover, eventually, serving
from tests.support.worlds import CLUSTER


def saved_world(state):
    return json.loads((state / "simulator.json").read_text())


def happened(state):
    return [happening["what"] for happening in saved_world(state)["memory"]["happenings"]]


def run_of(server, run_id):
    return requests.get(f"{server.url}/api/runs/{run_id}", headers={"X-Cutover-User": "test"}).json()


def start_and_approve(server, *arguments):
    run = json.loads(
        cutover("start", "vnet-integration", "shop-prod", *arguments, "--json", CUTOVER_URL=server.url).stdout
    )
    approval = cutover("approve", run["id"], "--hash", run["plan"]["hash"], "--user", "Zo\u00eb", "--url", server.url)
    assert approval.returncode == 0, approval.stderr
    return run["id"]


@pytest.mark.parametrize("store", [pytest.param("sqlite", marks=pytest.mark.thorough), "azurite"])
def test_kill_9_while_the_cluster_is_stopped_and_a_new_serve_finishes_the_run(shop, tmp_path, request, store):
    state = tmp_path / "state"
    flags = ["--world", shop.save(tmp_path), "--state", state]
    environment = {}
    if store == "azurite":
        environment["AzureWebJobsStorage"] = request.getfixturevalue("azurite")
    with serving(tmp_path, *flags, "--speed", 600, **environment) as first:
        run_id = start_and_approve(first, "--set", "settle_minutes=240")
        eventually(lambda: "stop ended" in happened(state), "the stop")
        first.kill()
    assert "start" not in happened(state)

    with serving(tmp_path, *flags, "--speed", 6000, **environment) as second:
        watched = cutover("watch", run_id, CUTOVER_URL=second.url)
        report = cutover("report", run_id, CUTOVER_URL=second.url).stdout

    assert (watched.returncode, "Adopted from the record" in watched.stdout) == (0, True)
    assert watched.stdout.startswith("Simulated")
    assert [happened(state).count(what) for what in ("conversion", "stop", "start ended")] == [1, 1, 1]
    assert saved_world(state)["world"]["arm"][0]["properties"]["powerState"] == {"code": "Running"}
    assert (state / "runs.sqlite").exists() == (store == "sqlite")
    assert "| Zo\u00eb | approve |" in report
    # On so fast a clock, a busy machine adds hours to the four of settling.
    at = {it["what"]: datetime.fromisoformat(it["at"]) for it in saved_world(state)["memory"]["happenings"]}
    hours = int(re.search(r"\*\*Downtime:\*\* (\d+) h", report)[1])
    assert 4 <= hours <= math.ceil((at["start ended"] - at["stop"]) / timedelta(hours=1))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("serve")
    with serving(folder, "--world", "demo", "--state", folder / "state", "--speed", 60) as process:
        process.state = folder / "state"
        yield process


def test_the_clients_drive_a_run(server):
    def client(*arguments):
        return cutover(*arguments, CUTOVER_URL=server.url, CUTOVER_USER="requester")

    started = client("start", "vnet-integration", "shop/shop-prod", "--window", "2199-01-01T01:00/2199-01-01T05:00 UTC")
    (run,) = json.loads(client("list", "--json").stdout)["value"]
    run_id, plan_hash = run["id"], run["plan"]["hash"]
    assert "POINT OF NO RETURN" in started.stdout
    assert f"aks-cutover approve {run_id} --hash {plan_hash}" in started.stdout

    own, blind = client("approve", run_id, "--hash", plan_hash), client("approve", run_id, "--user", "approver")
    assert (own.returncode, "a second person" in own.stderr) == (2, True)
    assert (blind.returncode, "--hash" in blind.stderr) == (2, True)
    client("approve", run_id, "--hash", plan_hash, "--user", "approver", "--comment", "[bold]<b>|ok")
    assert json.loads(client("pause", run_id, "--json").stdout)["state"] == "paused"
    assert "paused" in client("status", run_id).stdout
    assert client("resume", run_id).returncode == client("abort", run_id).returncode == 0

    watched = client("watch", run_id)
    assert (watched.returncode, run_of(server, run_id)["state"]) == (1, "rolled_back")
    assert "[bold]<b>|ok" in watched.stdout
    assert r"\[bold\]\<b\>\|ok" in client("report", run_id).stdout

    second = json.loads(client("start", "vnet-integration", CLUSTER, "--json").stdout)["id"]
    client("reject", second, "--user", "approver")
    assert json.loads(client("watch", second, "--json").stdout)["state"] == "rejected"
    assert client("status", "no-such-run").returncode == 2


def test_a_large_body_is_refused_over_a_real_connection(server):
    answer = requests.post(f"{server.url}/api/runs", data=b"x" * 3_000_000, headers={"X-Cutover-User": "test"})

    assert (answer.status_code, answer.headers["Content-Type"]) == (413, "application/problem+json")


def test_another_host_name_is_refused(server):
    statuses = [
        requests.get(f"{server.url}/api/health", headers={"Host": name}).status_code
        for name in ("localhost:1", "a.example")
    ]

    assert statuses == [200, 403]


def test_it_listens_on_loopback_only(server):
    sockets = {link.readlink().name for link in Path(f"/proc/{server.pid}/fd").iterdir() if link.exists()}
    rows = [
        line.split() for table in ("tcp", "tcp6") for line in Path(f"/proc/net/{table}").read_text().splitlines()[1:]
    ]
    listening = [row[1].split(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets]

    assert len(listening) == 3, "the API, the engine and the simulator"
    assert all(address.endswith("0100007F") for address in listening)


def test_a_state_folder_or_a_port_that_is_in_use_is_refused(server):
    folder = cutover("serve", "--world", "demo", "--state", server.state, "--port", 0)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = cutover("serve", "--world", "demo", "--port", taken.getsockname()[1])

    assert (folder.returncode, "Another `serve`" in folder.stderr) == (2, True)
    assert (port.returncode, "Address already in use" in port.stderr) == (2, True)
