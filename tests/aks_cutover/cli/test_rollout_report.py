import re
from itertools import batched

from shared.store import records
from shared.store.interface import MAX_WRITES, Write
from tests.support.fleets import Fleet, RolloutHarness, wave


def test_it_tells_of_every_cluster_and_every_attempt(connected, tmp_path):
    fleet = Fleet(2)
    fleet.block("c1")
    app, cutover = connected(fleet)
    own = {"c0": {"parameters": {"settle_minutes": 2}, "waivers": {"standalone-pods": "Agreed <i>"}}}
    rollout = RolloutHarness(app, wave("<b>all"), overrides=own)
    rollout.until_state("awaiting_approval")
    assert cutover("report", rollout.id, "--json").json()["runs"][0]["downtime"] is None
    rollout.decide(comment="Go | now")
    rollout.play()
    rollout.command("retry")
    rollout.play()

    report, markdown = cutover("report", rollout.id, "--json").json(), cutover("report", rollout.id).out
    cutover("report", rollout.id, "--output", tmp_path / "report.html")

    assert [(run["cluster"][-2:], run["state"]) for run in report["runs"]] == [
        ("c0", "succeeded"),
        *[("c1", "blocked")] * 2,
    ]
    done = rollout.run("c0")
    assert report["runs"][0]["downtime"] == app.call("GET", f"runs/{done.id}/report").json()["downtime"]
    assert [entry["sequence"] for entry in report["journal"]] == list(range(1, rollout.rollout.journal_length + 1))
    assert re.search(
        rf"\| fleet/c0 \| succeeded \| {done.plan.hash} \| stand-in approver \| \d+ min.*from off to on", markdown
    )
    for said in (
        "> Simulated",
        "- **Clusters:** 1 succeeded, 1 blocked",
        rf"| approve | \<b\>all | {rollout.rollout.decisions[0].plan_hash} | Go \| now |",
        r"| fleet/c0 | standalone-pods | Agreed \<i\> | nothing |",
        r"| managed\_by | none | all |",
        r"| settle\_minutes | 2 | fleet/c0 |",
    ):
        assert said in markdown
    html = (tmp_path / "report.html").read_text()
    assert ("&lt;b&gt;all" in html, "<b>" in html, "<i>" in html) == (True, False, False)
    assert cutover("report", "rollout-20300101-000000-abcdef").status == 2


def test_the_console_links_to_reports_that_have_file_names(connected):
    app, _ = connected(Fleet(1))
    rollout = RolloutHarness(app)

    for kind, name in {"rollouts": rollout.id, "runs": rollout.member("c0")["run"]}.items():
        links = re.findall(r'href="/api/([^"]+/report[^"]*)"', app.call("GET", f"console/{kind}/{name}").body.decode())
        assert [app.call("GET", link).headers["content-disposition"] for link in links] == [
            f'inline; filename="aks-cutover-{name}.html"',
            f'attachment; filename="aks-cutover-{name}.md"',
            f'attachment; filename="aks-cutover-{name}.json"',
        ]
    assert app.call("GET", f"rollouts/{rollout.id}/report?format=pdf").status == 400


def test_it_holds_a_thousand_clusters(connected):
    app, cutover = connected(Fleet(1))
    rollout = RolloutHarness(app)
    rollout.play()
    # Copies of one real run, since a thousand would take minutes.
    run, member, writes = rollout.run("c0"), app.services.rollouts.transaction(rollout.id).member("00-0000"), []
    for index in range(1, 1000):
        run_id, cluster = f"20300107-110000-{index:06}", f"{run.cluster[:-1]}{index}"
        copy = member.model_copy(update={"index": index, "run": run_id, "cluster": cluster})
        writes.append(Write(records.member_key(rollout.id, copy.seat), records.encode(copy)))
        writes.append(
            Write(records.run_key(run_id), records.encode(run.model_copy(update={"id": run_id, "cluster": cluster})))
        )
    for batch in batched(writes, MAX_WRITES, strict=False):
        app.services.run_store.store.commit(batch)

    markdown = cutover("report", rollout.id).out

    assert re.findall(r"\| fleet/c(\d+) \| succeeded \| \w{64} \|", markdown) == [str(it) for it in range(1000)]
    assert len(markdown) < 2_000_000
