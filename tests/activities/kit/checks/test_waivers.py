import re

import pytest

from activities.kit.check import MAX_FINDINGS_PER_CHECK
from activities.kit.planning import make_plan
from activities.kit.waivers import MOST_WAIVED, Waivers
from activities.runbooks.catalog import RUNBOOKS
from shared.models.failure import BadInput
from shared.models.requests import RunRequest
from shared.models.window import Window
from tests.support.edits import NODE_NSG, add, body, edited, may_not, node_nsg, pool, without
from tests.support.harness import found
from tests.support.manifests import workload
from tests.support.programs import cutover
from tests.support.worlds import CLUSTER, NODE_GROUP, Shop


def test_a_waived_blocker_stays_in_the_plan_with_its_reason(shop, harness):
    shop.stuck_budget()
    app = harness()

    plan = app.plan(waivers={"pdb-blocks-drain": "Scaled up on the night"})

    assert plan.verdict == "ready"
    assert [(finding.severity, finding.waived) for finding in plan.findings] == [("warning", "Scaled up on the night")]
    assert plan.hash != app.plan().hash


def test_a_waiver_covers_only_the_check_that_it_names(shop, harness):
    shop.stuck_budget()
    shop.lock(NODE_GROUP)

    plan = harness().plan(waivers={"resource-lock": "Lifted on the night"})

    assert (plan.verdict, found(plan)) == ("blocked", {"pdb-blocks-drain": "blocker", "resource-lock": "warning"})


@pytest.mark.parametrize(
    ("check", "edits"),
    [
        ("webhook-blocks-stop", [add("webhook", [""], clientConfig={"url": "https://gate.example"})]),
        ("cannot-stop", [pool(type="VirtualMachines")]),
        ("too-many-nodes", [pool(count=120)]),
        ("nsg-blocks-api-server", [node_nsg(), without(NODE_NSG)]),
    ],
)
def test_a_doubt_can_be_waived(harness, check, edits):
    app = harness(edited(*edits))

    assert app.plan().verdict != "ready"
    checks = {finding.check for finding in app.plan().obstacles()}
    assert check in checks
    assert app.plan(waivers=dict.fromkeys(checks, "Confirmed with Azure")).verdict == "ready"


@pytest.mark.parametrize(
    ("check", "edit"),
    [
        ("webhook-blocks-stop", add("webhook")),
        ("cannot-stop", pool(type="AvailabilitySet")),
        ("resource-lock", add("lock", CLUSTER, "ReadOnly")),
        ("missing-permission", may_not("*/stop/action")),
        ("unsupported-region", body(location="qatarcentral")),
    ],
)
def test_what_azure_is_certain_to_refuse_cannot_be_waived(harness, check, edit):
    plan = harness(edited(edit)).plan(waivers={check: "Please"})

    assert (plan.verdict, found(plan)[check]) == ("blocked", "blocker")
    assert "cannot be waived" in plan.findings[0].message


def test_a_certain_refusal_is_not_lost_among_many_waivable_ones(shop, harness):
    for index in range(MAX_FINDINGS_PER_CHECK + 5):
        shop.webhook([""])["metadata"]["name"] = f"core-{index}"
    shop.webhook()

    plan = harness().plan(waivers={"webhook-blocks-stop": "Confirmed with Azure"})

    assert plan.verdict == "blocked"
    assert plan.findings[-1].message.startswith("6 more like these: ValidatingWebhookConfiguration core-")


@pytest.mark.parametrize(
    ("waivers", "cause"),
    [
        ({"pdb-blocks-drian": "A typo"}, "no check 'pdb-blocks-drian'"),
        ({"*": "Everything"}, "no check"),
        ({"unreadable": "Never mind"}, "no check"),
        ({"pdb-blocks-drain": "  "}, "needs a reason"),
    ],
)
def test_a_waiver_needs_a_known_name_and_a_reason(harness, waivers, cause):
    with pytest.raises(BadInput, match=cause):
        harness().plan(waivers=waivers)


def test_a_window_too_short_for_the_steps_blocks(harness):
    app = harness()

    assert found(app.plan(window=Window.model_validate("Sat 01:00-01:30 UTC"))) == {"window-too-short": "blocker"}
    assert found(app.plan(window=Window.model_validate("Sat 01:00-05:00 UTC"))) == {}


WINDOW = "Mon 15:00-19:00 UTC"
BUDGETS = "pdb-blocks-drain"


def stuck(shop, *names):
    for name in names:
        namespace, short = name.split("/")
        shop.stuck_budget()["metadata"] |= {"namespace": namespace, "name": short}
    return shop


def appears(app, name):
    app.world.objects(CLUSTER).put(stuck(Shop(), name).objects[-1])


def outcomes(plan):
    return {
        finding.object.split()[-1]: "waived" if finding.waived else "deferred" if finding.deferred else finding.severity
        for finding in plan.findings
    }


@pytest.mark.parametrize("subject", ["shop/db", "PodDisruptionBudget shop/db", " Shop/DB"])
def test_a_waiver_for_one_object_covers_no_other(shop, harness, subject):
    plan = harness(stuck(shop, "shop/db", "mesh/istiod", "shop/db2")).plan(waivers={f"{BUDGETS}@{subject}": "Ours"})

    assert outcomes(plan) == {"shop/db": "waived", "mesh/istiod": "blocker", "shop/db2": "blocker"}


def test_a_waiver_of_a_whole_check_names_every_object_however_many(shop, harness):
    names = [f"shop/db-{index}" for index in range(3 * MAX_FINDINGS_PER_CHECK)]

    plan = harness(stuck(shop, *names)).plan(waivers={BUDGETS: "All known"})

    shown = " ".join(f"{finding.object} {finding.message}" for finding in plan.findings)
    assert (plan.verdict, set(re.findall(r"shop/db-\d+", shown))) == ("ready", set(names))
    assert len(plan.waived_objects()[BUDGETS]) == len(names)


def test_a_waiver_covers_no_more_than_a_plan_can_name(shop, harness):
    plan = harness(stuck(shop, *(f"shop/db-{n}" for n in range(MOST_WAIVED + 1)))).plan(waivers={BUDGETS: "All"})

    assert [("at most 1,000" in finding.message) for finding in plan.obstacles()] == [True]
    assert len(plan.waived_objects()[BUDGETS]) == MOST_WAIVED


@pytest.mark.parametrize("known", [0, 1, MAX_FINDINGS_PER_CHECK + 5])
def test_a_waiver_does_not_cover_what_appears_after_the_approval(shop, harness, known):
    app = harness(stuck(shop.lean(), *(f"shop/db-{index}" for index in range(known))))
    app.approved(window=WINDOW, waivers={BUDGETS: "For the db"})
    appears(app, "mesh/istiod")

    run = app.finish()

    assert (run.state, run.attention.code, app.count("conversion")) == ("needs_attention", "ChecksFailed", 0)
    assert re.findall(r"\w+/[\w-]+", run.attention.message) == ["mesh/istiod"]
    assert "not shown" in run.attention.message


@pytest.mark.parametrize(("subject", "verdict"), [("shop/a", "blocked"), ("StatefulSet shop/a", "ready")])
def test_a_last_word_does_not_pass_to_a_namesake_after_the_approval(shop, harness, subject, verdict):
    data = {"volumes": [{"name": "data", "hostPath": {"path": "/mnt/data"}}]}
    app = harness(edited(workload("shop/a", **data)))
    plan = app.plan(waivers={"local-data@Deployment shop/a": "A cache", f"local-data@{subject}": "A cache"})
    for namesake in edited(workload("shop/a", "StatefulSet", on=(), **data)).objects:
        app.world.objects(CLUSTER).put(namesake)

    again = make_plan(RUNBOOKS[plan.runbook], app.inputs(approved=plan), CLUSTER, plan.parameters, Waivers.of(plan))

    assert (plan.verdict, again.verdict) == ("ready", verdict)


@pytest.mark.parametrize("when_planned", ["Stopped", "Running"])
def test_a_cluster_that_is_stopped_until_its_window_is_not_started_by_the_run(shop, harness, when_planned):
    shop.lean().properties["powerState"] = {"code": when_planned}
    app = harness()
    app.approved(window=WINDOW, deferrals={"cluster-not-ready": "We start it on the night"})
    app.cluster["properties"]["powerState"] = {"code": "Stopped"}

    run = app.finish()

    assert (run.attention.code, app.count("start"), run.down_since) == ("ChecksFailed", 0, None)
    app.command("abort")
    assert (app.finish().is_final, app.count("start")) == (True, 0)


def test_deferring_one_pool_leaves_a_stopped_cluster_the_runs_to_start(shop, harness):
    app = harness(shop.lean())
    app.approved(window=WINDOW, deferrals={"cluster-not-ready@apps": "It is scaling"})
    app.cluster["properties"]["powerState"] = {"code": "Stopped"}

    app.wait(hours=1)

    assert (app.alerts(), app.is_running()) == (["ClusterDown"], True)


def test_a_waiver_that_an_earlier_release_only_counted_still_covers_the_rest(shop, harness):
    app = harness(stuck(shop, *(f"shop/db-{index}" for index in range(MAX_FINDINGS_PER_CHECK + 5))))
    plan = app.plan(waivers={BUDGETS: "All"})
    plan.findings[-1] = plan.findings[-1].model_copy(update={"objects": [], "message": "5 more like these."})

    again = make_plan(RUNBOOKS[plan.runbook], app.inputs(approved=plan), CLUSTER, plan.parameters, Waivers.of(plan))

    assert again.verdict == "ready"


@pytest.mark.parametrize("key", ["webhook-blocks-stop", "webhook-blocks-stop@gate.example.com"])
def test_what_cannot_be_waived_can_be_deferred_and_has_to_be_gone_in_the_window(shop, harness, key):
    shop.lean().webhook()
    app = harness()
    run = app.approved(window=WINDOW, deferrals={key: "Relaxed on the night"})
    assert [(finding.severity, finding.deferred) for finding in run.plan.findings] == [
        ("warning", "Relaxed on the night")
    ]

    run = app.finish()
    assert (run.attention.code, app.count("conversion")) == ("ChecksFailed", 0)
    assert "deferred until now" in run.attention.message

    (gate,) = app.world.objects(CLUSTER).all("admissionregistration.k8s.io", "validatingwebhookconfigurations")
    gate["webhooks"][0]["failurePolicy"] = "Ignore"
    app.command("resume")
    assert app.finish().state == "succeeded"


def test_a_deferral_is_part_of_what_is_approved(shop, harness):
    app = harness(stuck(shop, "shop/db"))

    hashes = {app.plan(**given).hash for given in ({}, {"waivers": {BUDGETS: "a"}}, {"deferrals": {BUDGETS: "a"}})}

    assert len(hashes) == 3


def test_the_narrowest_key_decides(shop, harness):
    app = harness(stuck(shop, "shop/db", "mesh/istiod"))
    whole, one = {BUDGETS: "All"}, {f"{BUDGETS}@shop/db": "One"}

    assert outcomes(app.plan(waivers=whole, deferrals=one)) == {"shop/db": "deferred", "mesh/istiod": "waived"}
    assert outcomes(app.plan(waivers=one, deferrals=whole)) == {"shop/db": "waived", "mesh/istiod": "deferred"}


def test_a_blocker_that_leaves_the_steps_unknown_is_not_deferred(harness):
    plan = harness().plan(subnet_cidr="10.20.0.0/28", deferrals={"subnet-unusable": "Later"})

    assert (plan.verdict, plan.steps) == ("blocked", [])
    assert "Nothing can be deferred" in plan.findings[0].message


def test_declaring_that_there_is_no_owner_keeps_the_plan_that_deferred_it(shop, harness):
    shop.lean().cluster["tags"].clear()
    app = harness()
    app.approved(window=WINDOW, deferrals={"owner-not-declared": "It gets its tag on Friday"})
    app.cluster["tags"]["cutover-managed-by"] = "none"

    assert app.finish().state == "succeeded"


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"deferrals": {"window-too-short": "Later"}}, "no check 'window-too-short' to defer"),
        ({"deferrals": {BUDGETS: " "}}, "deferral of pdb-blocks-drain needs a reason"),
        ({"waivers": {f"{BUDGETS}@": "Which?"}}, "comes a finding's object"),
        ({"waivers": {f"{BUDGETS}@a\x1b[2J": "Which?"}}, "on one line"),
        ({"waivers": {BUDGETS: "a"}, "deferrals": {BUDGETS: "b"}}, "both waived and deferred"),
    ],
)
def test_a_bad_key_is_refused_with_its_cause(harness, given, cause):
    with pytest.raises(BadInput, match=cause):
        harness().plan(**given)


def test_a_request_without_deferrals_reads_as_it_did_to_an_idempotency_key():
    assert "deferrals" not in RunRequest(runbook="a", cluster="b").model_dump()


def test_the_command_takes_both(shop, tmp_path):
    world = stuck(shop, "shop/db", "mesh/istiod").save(tmp_path)
    given = ["--waive", f"{BUDGETS}@shop/db=It moves by itself", "--defer", f"{BUDGETS}@mesh/istiod=A replica = soon"]

    result = cutover("plan", "vnet-integration", "shop-prod", "--world", str(world), *given)

    assert result.returncode == 0
    assert "Waived: It moves by itself" in result.stdout
    assert "Deferred to the window: A replica = soon" in result.stdout


def test_a_doubt_about_the_owner_that_an_earlier_release_let_through_does_not_park_its_run(shop, harness):
    shop.cluster["tags"]["ManagedBy"] = "Terraform"
    app = harness()
    plan = app.plan(managed_by="none")
    warned = plan.model_copy(update={"findings": [plan.findings[0].model_copy(update={"severity": "warning"})]})

    def again(approved):
        return make_plan(RUNBOOKS[plan.runbook], app.inputs(approved=approved), CLUSTER, plan.parameters, Waivers())

    assert (again(warned).verdict, again(plan.model_copy(update={"findings": []})).verdict) == ("ready", "blocked")
    assert again(warned.model_copy(update={"parameters": plan.parameters | {"managed_by": None}})).verdict == "blocked"
