import csv
import io
import json

import pytest

from activities.kit.waivers import Waivers
from activities.runbooks.catalog import find_runbook
from aks_cutover.fleet.cluster_list import Listed
from aks_cutover.fleet.survey import Selection, run_survey
from aks_cutover.simulator.server import Simulator
from aks_cutover.simulator.wire import Response, arm_error
from aks_cutover.simulator.world import World
from benchmarks.fleet_world import fleet
from shared.clock import WallClock
from tests.support.edits import READER, add, body, converted, edited, pool, right, without
from tests.support.programs import AzureCli, cutover
from tests.support.worlds import CLUSTER, OLD_PRINCIPAL, SUBSCRIPTION, Shop

HOME, AWAY = SUBSCRIPTION.rsplit("/", 1)[1], "2c7a4d63-8e1f-4b2a-8d55-3f9b6e8a1c42"
STUCK = add("stuck_budget")
FLEET = {
    "alpha": (HOME, [body(tags={"Env": "prod"})]),
    "beta": (HOME, [body(tags={"env": "prod", "pci": ""}), STUCK, pool(count=120)]),
    "gamma": (HOME, [converted]),
    "delta": (AWAY, [body(tags={"env": "test"}), STUCK]),
    "omega": (AWAY, [without("/virtualNetworks/")]),
}
VERDICTS = {"alpha": "ready", "beta": "blocked", "gamma": "done", "delta": "blocked", "omega": "unknown"}


def world_of(clusters):
    """Copies of the shop, each under its own name: `alpha` is the cluster `alpha/alpha-prod`."""
    world = Shop()
    world.arm.clear()
    world.document["kubernetes"].clear()
    for name, (subscription, edits) in clusters.items():
        copy = json.loads(json.dumps(edited(*edits).document).replace("shop", name).replace(HOME, subscription))
        world.arm += copy["arm"]
        world.document["kubernetes"] |= copy["kubernetes"]
    return world


def id_of(name):
    return CLUSTER.replace("shop", name).replace(HOME, FLEET[name][0])


def verdicts(document):
    return {item["cluster"].rsplit("/", 1)[-1].removesuffix("-prod"): item["verdict"] for item in document["clusters"]}


def only(*names):
    return {name: VERDICTS[name] for name in names}


@pytest.fixture
def survey(command, tmp_path):
    def run(*arguments, world=None):
        path = (world or world_of(FLEET)).save(tmp_path)
        return command("survey", "vnet-integration", "--world", path, "--set", "managed_by=none", *arguments)

    return run


def surveyed(app, **selection):
    runbook, inputs = find_runbook("vnet-integration"), app.inputs(survey=True)
    result = run_survey(runbook, inputs, Selection(**selection), {"managed_by": "none"}, Waivers())
    return result.model_dump(mode="json")


@pytest.mark.parametrize(
    ("arguments", "expected", "status"),
    [
        ([], VERDICTS, 3),
        (["--subscription", AWAY.upper()], only("delta", "omega"), 3),
        (["--subscription", "simulated 1b6f3c52", "--subscription", HOME], only("alpha", "beta", "gamma"), 3),
        (["--tag", "ENV=prod"], only("alpha", "beta"), 3),
        (["--tag", "env", "--subscription", AWAY], only("delta"), 3),
        (["--tag", "env=prod", "--tag", "pci"], only("beta"), 3),
        (["--tag", "team"], only("gamma", "omega"), 4),
        (["--tag", "team", "--subscription", HOME], only("gamma"), 0),
        (["--tag", "env=test", "--waive", "pdb-blocks-drain=Scaled on the night"], {"delta": "ready"}, 0),
    ],
)
def test_the_selection_decides_the_clusters_and_the_worst_verdict_the_exit(survey, arguments, expected, status):
    result = survey("--json", *arguments)

    assert (verdicts(json.loads(result.stdout)), result.returncode) == (expected, status)


def test_a_selection_that_matches_nothing_says_so(survey):
    result = survey("--json", "--tag", "env=prd")

    assert json.loads(result.stdout)["clusters"] == []
    assert "No cluster was found" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--subscription", "Production"], "named 'Production'"),
        (["--waive", "nothing=Why"], "no check 'nothing'"),
        (["--set", "settle_minutes=soon"], "settle_minutes"),
        (["--clusters", "no-such-list.txt"], "no-such-list.txt"),
        (["--csv", "no-such-folder/out.csv"], "existing"),
    ],
)
def test_bad_input_is_refused_with_its_cause(survey, arguments, cause):
    result = survey("--json", *arguments)

    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr


def test_a_list_names_clusters_in_any_form_and_each_is_surveyed_once(survey, tmp_path):
    listed = tmp_path / "wave.txt"
    listed.write_text(f"ALPHA-PROD\nalpha/alpha-prod\n{id_of('alpha').upper()}\n{id_of('gamma')}\ntypo\n")

    result = survey("--json", "--clusters", listed)

    document = json.loads(result.stdout)
    assert (len(document["clusters"]), result.returncode) == (3, 4)
    assert verdicts(document) == only("alpha", "gamma") | {"typo": "unknown"}


def test_an_export_with_an_unknown_subscription_name_still_finds_its_clusters(survey, tmp_path):
    listed = tmp_path / "portal.csv"
    listed.write_text("NAME,RESOURCE GROUP,SUBSCRIPTION\nalpha-prod,alpha,Shop Production\n")

    result = survey("--json", "--clusters", listed)

    assert verdicts(json.loads(result.stdout)) == only("alpha")
    assert "No subscription is named 'Shop Production'" in result.stderr


def test_a_name_that_two_subscriptions_share_is_never_guessed(harness):
    world = world_of({"alpha": (HOME, [])})
    world.arm += world_of({"alpha": (AWAY, [])}).arm
    app = harness(world)

    [either] = surveyed(app, listed=[Listed("alpha-prod", "Renamed")])["clusters"]
    [second] = surveyed(app, listed=[Listed("alpha-prod", AWAY)])["clusters"]

    assert "names 2 clusters" in either["findings"][0]["message"]
    assert AWAY in second["cluster"]


def test_counts_come_first_and_blockers_are_ranked_by_clusters_held_up(survey):
    result = survey()

    lines = [line.split()[:2] for line in result.stdout.splitlines()]
    expected = [["1", "ready"], ["2", "blocked"], ["1", "unknown"], ["1", "done"]]
    expected += [["2", "pdb-blocks-drain"], ["1", "too-many-nodes"]]
    assert [line for line in lines if line in expected] == expected
    assert "Simulated" in result.stdout
    assert "5/5" in result.stderr


def test_a_cluster_counts_once_however_many_findings_it_has(harness):
    second = add("budget", "shop/more", maxUnavailable=0, status={"disruptionsAllowed": 0, "expectedPods": 2})
    app = harness(edited(STUCK, second))

    result = run_survey(find_runbook("vnet-integration"), app.inputs(survey=True), Selection(), {}, Waivers())

    assert len(result.clusters[0].findings) == 2
    assert [(check, len(held)) for check, held in result.ranking("blocker")] == [("pdb-blocks-drain", 1)]


def test_the_csv_has_every_cluster_and_nothing_that_a_spreadsheet_would_run(survey, tmp_path):
    shop = Shop()
    shop.sibling("shop-test")
    for key in ("=1+1", "+1", "-1", "@SUM(1)", "\t=1", "\uff1d1", 'a;"=1', "two\r\n=lines", "é"):
        shop.pod(f"{key}/a", owner=None)
    shop.properties["securityProfile"] = {"azureKeyVaultKms": {"enabled": True, "keyId": " =HYPERLINK(1)"}}
    target = tmp_path / "findings.csv"

    survey("--csv", target, world=shop)

    assert target.read_bytes().startswith(b"\xef\xbb\xbf")
    text = target.read_text("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [row["verdict"] for row in rows] == ["blocked"] * 10 + ["ready"]
    assert (rows[0]["object"], rows[0]["source"]) == ("'=HYPERLINK(1)", "simulated")
    assert "pod é/a" in [row["object"] for row in rows]
    for delimiter in ",;":
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if cell.strip().startswith(("=", "+", "-", "@", "\uff1d"))]


def test_the_csv_never_overwrites_the_list(survey, tmp_path):
    listed = tmp_path / "wave.csv"
    listed.write_text("alpha-prod\n")

    assert survey("--clusters", listed, "--csv", listed).returncode == 2
    assert listed.read_text() == "alpha-prod\n"


@pytest.mark.parametrize("code", [403, 500])
@pytest.mark.parametrize("listed", [None, [Listed("alpha-prod"), Listed("beta/beta-prod"), Listed("gamma-prod")]])
def test_a_bad_subscription_is_reported_and_sinks_no_other(harness, code, listed):
    app = harness(world_of(FLEET))
    app.cloud.before = lambda request: arm_error(code, "Broken", "No.").response if AWAY in request.path else None

    document = surveyed(app, listed=listed)

    assert verdicts(document) == only("alpha", "beta", "gamma")
    assert document["unread_subscriptions"] == {AWAY: "Broken: No."}


def test_a_subscription_that_cannot_be_read_is_not_a_clean_survey(survey, tmp_path):
    world = world_of({"alpha": (HOME, []), "delta": (AWAY, [])})
    right(SUBSCRIPTION, *READER)(world)

    result = survey("--csv", tmp_path / "out.csv", world=world)

    assert result.returncode == 4
    assert AWAY in result.stdout
    assert AWAY in (tmp_path / "out.csv").read_text()


def test_a_bad_cluster_sinks_none_of_its_neighbours(harness):
    made = add("subnet", "shop-vnet-apiserver", "10.20.4.64/28")
    clusters = {"alpha": [made], "garbled": [body(tags=["a"])], "silent": [], "babbling": []}
    app = harness(world_of({name: (HOME, edits) for name, edits in clusters.items()}))

    def misbehave(request):
        if "silent-prod" in request.path:
            return Response(503, lost=True)
        return Response(200, {"kubeconfigs": 7}) if "babbling-prod" in request.path else None

    app.cloud.before = misbehave

    assert verdicts(surveyed(app)) == dict.fromkeys(clusters, "unknown") | {"alpha": "ready"}


def test_a_survey_finds_what_a_plan_finds(harness):
    app = harness(world_of(FLEET))

    for result in surveyed(app)["clusters"]:
        plan = app.plan(cluster=result["cluster"], managed_by="none").model_dump(mode="json")
        assert (result["verdict"], result["findings"]) == (plan["verdict"], plan["findings"])


def test_a_cluster_without_a_declared_owner_is_not_ready(command, tmp_path):
    world = world_of({"alpha": FLEET["alpha"], "gamma": (HOME, [converted, body(tags={})]), "owned": (HOME, [])})

    document = json.loads(command("survey", "vnet-integration", "--json", "--world", world.save(tmp_path)).stdout)

    assert verdicts(document) == {"alpha": "blocked", "gamma": "done", "owned": "ready"}
    assert [finding["check"] for finding in document["clusters"][0]["findings"]] == ["owner-not-declared"]


def test_a_grant_in_a_subscription_that_the_cluster_does_not_name_blocks_a_survey_as_it_does_a_plan(harness, shop):
    hub = f"/subscriptions/{AWAY}/resourceGroups/hub"
    shop.grant(OLD_PRINCIPAL, hub)
    shop.lock(hub, "ReadOnly")
    app = harness()

    assert (verdicts(surveyed(app, subscriptions=[HOME])), app.plan().verdict) == ({"shop": "blocked"}, "blocked")


def test_the_csv_and_the_json_say_where_a_cluster_is_after_what_they_have_always_said(survey, tmp_path):
    other = {"replaces": id_of("beta")}
    world, target = world_of({"alpha": (HOME, [body(tags=other)]), "beta": FLEET["beta"]}), tmp_path / "out.csv"

    [found] = json.loads(survey("--json", "--csv", target, "--tag", "replaces", world=world).stdout)["clusters"]

    [row] = csv.DictReader(target.read_text("utf-8-sig").splitlines())
    about = {"name": "alpha-prod", "subscription": HOME, "region": "westeurope"}
    assert list(row)[:8] == ["cluster", "verdict", "check", "severity", "object", "message", "fix", "source"]
    assert list(found)[:3] == ["cluster", "verdict", "findings"]
    assert (row | about | {"tags": f"replaces={id_of('beta')}"}, found | about | {"tags": other}) == (row, found)
    assert 0 < found["expected_downtime_seconds"] < int(row["expected_window_seconds"])
    assert verdicts(json.loads(survey("--json", "--clusters", target, world=world).stdout)) == only("alpha")


def test_a_reader_surveys_within_five_requests_a_cluster_and_writes_nothing(harness):
    app = harness(fleet(40, in_each_subscription=20))

    document = surveyed(app)

    assert sorted(verdicts(document).values()) == ["blocked"] * 12 + ["ready"] * 28
    assert sum(call.is_arm for call in app.cloud.calls) <= 5 * 40
    assert sum(call.path.endswith("/virtualNetworks") for call in app.cloud.calls) == 2
    assert app.writes == []


@pytest.mark.parametrize("is_rotated", [False, True])
def test_keys_of_its_own_for_disks_and_secrets_keep_a_cluster_within_six_requests(harness, is_rotated):
    world = fleet(20, in_each_subscription=20)
    for cluster in [found for found in world.arm if "/managedClusters/" in found["id"]]:
        group, name = cluster["id"].split("/providers/")[0], cluster["id"].rpartition("/")[2]
        disks = f"{group}/providers/Microsoft.Compute/diskEncryptionSets/disks"
        urls = {use: f"https://{name}-{use}.vault.example/keys/main/1" for use in ("disks", "etcd")}
        kms = {"azureKeyVaultKms": {"enabled": True, "keyId": urls["etcd"]}}
        cluster["properties"] |= {"diskEncryptionSetID": disks, "securityProfile": kms}
        world.arm.append({"id": disks, "properties": {"activeKey": {"keyUrl": urls["disks"]}}})
        for vault in (f"{group}/providers/Microsoft.KeyVault/vaults/{name}-{use}" for use in urls):
            rotated = {"id": f"{vault}/keys/main", "properties": {"keyUriWithVersion": "https://a.example/keys/main/2"}}
            keys = [rotated, {"id": f"{vault}/keys/main/versions/1"}] if is_rotated else [{"id": rotated["id"]}]
            world.arm += [{"id": vault}, *keys]
    app = harness(world)

    surveyed(app)

    assert sum(call.path.endswith("/keys/main/versions/1") for call in app.cloud.calls) == 2 * 20
    assert sum(call.is_arm for call in app.cloud.calls) <= 6 * 20


def test_a_large_subscription_is_paced_and_never_throttled(harness):
    app = harness(fleet(60, in_each_subscription=60))

    document = surveyed(app)

    assert len(document["clusters"]) == 60
    assert [call for call in app.cloud.calls if call.status == 429] == []


def test_azures_throttling_changes_no_verdict(harness):
    assert verdicts(surveyed(harness(world_of({"alpha": FLEET["alpha"]}), faults="throttle"))) == only("alpha")


def test_az_login_is_all_that_the_installed_command_needs(tmp_path):
    with Simulator(World(fleet(10, in_each_subscription=10), WallClock().now)) as simulator:
        az = AzureCli(simulator, tmp_path / "az")
        result = cutover("survey", "vnet-integration", "--json", CUTOVER_ARM_ENDPOINT=simulator.url, **az.environment)

    document = json.loads(result.stdout)
    assert (result.returncode, "simulated" in document) == (3, False)
    assert sorted(verdicts(document).values()) == ["blocked"] * 3 + ["ready"] * 7
