import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote
from urllib.request import urlopen

import pytest

from activities.kit.steps.health_gates import is_managed
from aks_cutover.simulator.control_plane.kubelet import RESTARTS_ON, UNREADY_ON
from tests.support.pools import UPGRADE, assert_rolled_back, assert_upgraded
from tests.support.programs import PROGRAMS, eventually, free_port, is_listening, running
from tests.support.worlds import manifest

ALLOWED = {"probe_hosts": "127.0.0.1"}


class Site(BaseHTTPRequestHandler):
    """The shop's health page, and its metrics."""

    def do_GET(self):
        server = self.server
        self.send_response(
            200 if self.path == "/metrics" else server.statuses.pop(0) if server.statuses else server.status
        )
        self.send_header("Content-Type", "text/plain; version=0.0.4")
        self.send_header("Location", "/metrics")
        self.end_headers()
        self.wfile.write(server.metrics.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.statuses, server.status, server.metrics = [], 200, ""
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def prometheus(site, tmp_path_factory):
    """A real one that scrapes the site. Returns its URL, and a way to set the errors that it sees."""
    folder, port = tmp_path_factory.mktemp("prometheus"), free_port()
    job = {"job_name": "shop", "scrape_interval": "100ms", "static_configs": [{"targets": [site.url.split("/")[2]]}]}
    (folder / "config.yml").write_text(json.dumps({"scrape_configs": [job]}))
    flags = [
        f"--config.file={folder}/config.yml",
        f"--storage.tsdb.path={folder}/data",
        f"--web.listen-address=127.0.0.1:{port}",
    ]
    url = f"http://127.0.0.1:{port}"

    def scraped(values):
        try:
            with urlopen(f"{url}/api/v1/query?query={quote('sort(errors)')}") as answer:
                return [float(found["value"][1]) for found in json.load(answer)["data"]["result"]] == values
        except OSError:
            return False

    def errors(*values):
        site.metrics = "".join(f'errors{{pod="{index}"}} {value}\n' for index, value in enumerate(values))
        eventually(lambda: scraped(sorted(values)), "a scrape")

    with running(folder / "log", PROGRAMS / "prometheus", *flags):
        eventually(lambda: is_listening(port), "Prometheus")
        yield url, errors


def promql(url, query="errors", **limits):
    return json.dumps([{"type": "promql", "name": "errors", "url": url, "query": query, **(limits or {"max": 0.05})}])


def test_a_failing_promql_gate_rolls_back_by_itself(real, prometheus):
    url, errors = prometheus
    errors(0.01, 0.02)
    harness = real(**ALLOWED)
    harness.approved(**UPGRADE, gates=promql(url))
    assert harness.until_step("soak-2").figures["gates"]["errors"] == "0.02"

    errors(0.01, 0.4)

    assert "A gate failed: errors reads 0.4, above 0.05" in harness.finish().reason
    assert_rolled_back(harness)


def test_a_gate_without_data_pauses(real, prometheus):
    url, errors = prometheus
    errors(0.01)
    harness = real(**ALLOWED)
    harness.approved(**UPGRADE, gates=promql(url))
    harness.until_step("soak-1")
    errors()

    assert "has no data: errors reads the query matches no series" in harness.until_state("paused").reason

    errors(0)
    harness.command("resume")
    harness.finish()
    assert_upgraded(harness)


@pytest.mark.parametrize(
    ("query", "limits", "said"),
    [
        ("errors", {"min": 1}, "0.5, below 1"),
        ("scalar(sum(errors))", {"max": 0.1}, "0.5, above 0.1"),
        ("(errors - errors) / 0", {"max": 1}, "matches no series"),
        ("errors{pod=~'a&b#'", {"max": 1}, "Prometheus answered 400"),
        ("errors[1m]", {"max": 1}, "not an instant query"),
    ],
)
def test_a_gate_that_does_not_pass_at_the_start_stops_the_run_before_any_change(real, prometheus, query, limits, said):
    url, errors = prometheus
    errors(0.5)
    harness = real(**ALLOWED)

    assert said in harness.migrate(**UPGRADE, gates=promql(url, query, **limits)).attention.message
    assert harness.writes == []


@pytest.mark.parametrize(("statuses", "then", "survives"), [([503] * 4, 200, True), ([], 503, False), ([], 302, False)])
def test_an_http_probe_rolls_back_unless_it_soon_recovers(real, site, statuses, then, survives):
    site.statuses, site.status = [], 200
    harness = real(**ALLOWED)
    harness.approved(**UPGRADE, gates=[{"type": "http", "url": f"{site.url}/healthz"}])
    harness.until_step("soak-1")
    site.statuses, site.status = list(statuses), then

    harness.finish()

    (assert_upgraded if survives else assert_rolled_back)(harness)


def test_pods_that_never_get_ready_on_green_are_moved_back(real, shop):
    shop.web["spec"]["template"]["metadata"]["annotations"] = {UNREADY_ON: "apps2"}
    harness = real()

    run = harness.migrate(**UPGRADE, drain_timeout_minutes=5)

    assert "The readiness gate failed: shop/web-" in run.reason
    assert_rolled_back(harness)


@pytest.mark.parametrize(("where", "survives"), [("apps2", False), ("*", True)])
def test_restarts_count_against_the_baseline(real, shop, where, survives):
    shop.workload("agent", kind="DaemonSet", annotations={RESTARTS_ON: where})
    harness = real()

    harness.migrate(**UPGRADE)

    (assert_upgraded if survives else assert_rolled_back)(harness)


def test_a_workload_that_loses_readiness_in_the_soak_rolls_back_but_one_that_is_deleted_does_not(real, shop):
    shop.workload("preview")
    shop.workload("api")
    harness = real()
    harness.approved(**UPGRADE | {"batch_soak_minutes": 5})
    harness.until_step("soak-1")
    harness.admin.request("DELETE", "/apis/apps/v1/namespaces/shop/deployments/preview")
    harness.until_step("soak-2")
    (pod,) = harness.admin.items("/api/v1/pods?labelSelector=app%3Dapi")
    unready = {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
    harness.admin.request("PATCH", f"/api/v1/namespaces/shop/pods/{pod['metadata']['name']}/status", unready)
    api = "/apis/apps/v1/namespaces/shop/deployments/api"
    eventually(lambda: not harness.admin.request("GET", api)["status"].get("readyReplicas"), "the controller")

    assert "readiness reads Deployment shop/api has 0 of 1 ready" in harness.finish().reason
    assert_rolled_back(harness)


@pytest.mark.parametrize(
    ("url", "gets_the_token"),
    [
        ("https://shop-ab12.westeurope.prometheus.monitor.azure.com", True),
        ("http://shop-ab12.westeurope.prometheus.monitor.azure.com", False),
        ("https://shop.prometheus.monitor.azure.com.example", False),
        ("https://metrics.example/.prometheus.monitor.azure.com", False),
    ],
)
def test_only_azures_own_prometheus_gets_the_apps_token(url, gets_the_token):
    assert is_managed(url) == gets_the_token


def test_a_service_that_loses_its_address_rolls_back_before_blue_is_deleted(real):
    harness = real()
    services = "/api/v1/namespaces/shop/services"
    spec = {"type": "LoadBalancer", "ports": [{"port": 80}], "allocateLoadBalancerNodePorts": False}
    harness.admin.create(manifest("v1", "Service", "shop/door", spec=spec))

    def serve_at(address):
        harness.admin.request(
            "PATCH", f"{services}/door/status", {"status": {"loadBalancer": {"ingress": [{"ip": address}]}}}
        )

    try:
        serve_at("203.0.113.1")
        harness.approved(**UPGRADE)
        harness.until_step("soak-1")
        serve_at("203.0.113.2")

        assert "serving reads Service shop/door is at 203.0.113.2, not 203.0.113.1" in harness.finish().reason
        assert_rolled_back(harness)
    finally:
        harness.admin.request("DELETE", f"{services}/door")
