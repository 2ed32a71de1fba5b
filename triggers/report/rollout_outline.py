"""A rollout's report as plain text, so that Markdown and HTML say the same."""

from collections import defaultdict
from collections.abc import Sequence

from shared.text import Document, counted, duration, moment, short_name, tally, wave_rules
from triggers.report.outline import Outline, Table, asked, author_of, parameter_texts, table_of


def rollout_outline_of(report: Document) -> Outline:
    rollout, clusters, runs = report["rollout"], report["clusters"], report["runs"]
    facts = {
        "Runbook": rollout["runbook"],
        "Clusters": tally(rollout["counts"]),
        "State": f"{rollout['state']}. {rollout['reason']}",
        **({"What to do": rollout["account"]["advice"]} if rollout["account"]["advice"] else {}),
        **{f"Down: {short_name(r['cluster'])}": _told(r["account"]) for r in runs if r["account"]["down_since"]},
        **asked(rollout),
        "As of": moment(report["as_of"]),
    }
    tables = [
        table_of(
            "Waves",
            ["Wave", "Rules", "Began", "Ended", "Clusters"],
            (
                (w["name"], wave_rules(w), _at(w["started_at"]), _at(w["ended_at"]), tally(w["counts"]))
                for w in rollout["waves"]
            ),
        ),
        table_of(
            "Decisions",
            ["At", "By", "Decision", "Wave", "Hash", "Comment", "Caller's id"],
            (
                (
                    moment(d["at"]),
                    d["by"]["name"],
                    d["decision"],
                    d["gate"],
                    d["plan_hash"],
                    d["comment"],
                    d["by"]["id"],
                )
                for d in rollout["decisions"]
            ),
        ),
        table_of(
            "Clusters",
            ["Wave", "Cluster", "State", "Reason", "Run", "Findings"],
            ((c["wave"], c["cluster"], c["state"], c["reason"], c["run"], ", ".join(c["warnings"])) for c in clusters),
        ),
        table_of(
            "Runs",
            ["Run", "Cluster", "State", "Plan", "Decided by", "Downtime", "Changes"],
            map(_run_row, runs),
            "Each run's own report has its findings, its steps and its writes.",
        ),
        table_of(
            "Waivers",
            ["Cluster", "Check", "Reason", "Waived under this check"],
            (
                (short_name(c["cluster"]), check, reason, _covered(c, check))
                for c in clusters
                for check, reason in c["waivers"].items()
            ),
        ),
        table_of(
            "Deferrals",
            ["Cluster", "Check", "Reason"],
            ((short_name(c["cluster"]), *deferral) for c in clusters for deferral in c["deferrals"].items()),
        ),
        _parameters(clusters),
        table_of(
            "Journal",
            ["At", "State", "Cluster", "Entry", "By"],
            (
                (moment(e["at"]), e["state"], short_name(e["cluster"] or ""), e["message"], author_of(e))
                for e in report["journal"]
            ),
        ),
    ]
    subject = f"{rollout['runbook']} on {counted(rollout['size'], 'cluster')}"
    return Outline(f"Rollout {rollout['id']}", subject, report["notice"], facts, [it for it in tables if it.rows])


def _told(account: Document) -> str:
    return " ".join(filter(None, [account["condition"], account["doing"], account["advice"]]))


def _at(at: str | None) -> str:
    return moment(at) if at else ""


def _run_row(run: Document) -> Sequence[object]:
    down = run["downtime"]
    downtime = (
        f"{duration(down['seconds'])}{'' if down['ended_at'] else ', and not ended'}" if down else "none measured"
    )
    deciders = ", ".join(dict.fromkeys(decision["by"]["name"] for decision in run["decisions"]))
    changes = "; ".join(f"{row['what']}: from {row['before']} to {row['after']}" for row in run["changes"])
    return run["id"], short_name(run["cluster"]), run["state"], run["plan_hash"], deciders, downtime, changes


def _covered(cluster: Document, check: str) -> str:
    objects = cluster["waived_objects"].get(check.partition("@")[0], ["nothing"])
    return ", ".join(objects) if cluster["plan_hash"] else "not planned"


def _parameters(clusters: Sequence[Document]) -> Table:
    """Most clusters share most values, so each value is one row."""
    having = defaultdict(list)
    for cluster in clusters:
        for parameter in parameter_texts(cluster["parameters"]).items():
            having[parameter].append(short_name(cluster["cluster"]))
    rows = ((*given, "all" if len(names) == len(clusters) else ", ".join(names)) for given, names in having.items())
    return table_of("Parameters", ["Name", "Value", "Clusters"], sorted(rows))
