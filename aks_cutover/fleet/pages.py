"""A survey or advice as one HTML file that loads nothing."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aks_cutover.fleet.advice import Advice, how_soon, timeline
from aks_cutover.fleet.selection import Described
from shared.text import distinct_names
from triggers.markup import Templates

if TYPE_CHECKING:
    from aks_cutover.fleet.survey import Survey

_TEMPLATES = Templates(Path(__file__).parent / "templates", style="page.css")
_ORDER = ["blocked", "unknown", "ready", "done"]
# A list of clusters says too little for figures. A survey of the runbook has them.
_DISRUPTION = {
    "cluster-upgrade": "The cluster stays up. Every pod moves, in one long window or in several weekly ones.",
    "blue-green": "The cluster stays up. The pool's pods move in batches, in one window.",
    "cni-overlay": "Every pool is reimaged at once, in one window, and any network policies lapse for a time.",
    "vnet-integration": "The whole cluster is down for the restart, in one window.",
}


def grouped[C: Described](clusters: Iterable[C], tag: str | None) -> dict[str, list[C]]:
    """By the tag's value, and last those without one."""
    groups = defaultdict(list)
    for cluster in clusters:
        groups[(cluster.tag(tag) or "") if tag else ""].append(cluster)
    rest = f"No tag {tag}" if tag else "All clusters"
    values = sorted(groups, key=lambda value: (not value, value.casefold()))
    return {f"{tag}: {value}" if value else rest: groups[value] for value in values}


def advice_page(advice: Advice, tag: str | None, *, simulated: bool) -> bytes:
    values = {"timeline": timeline, "how_soon": how_soon, "disruption": _DISRUPTION, "day": advice.as_of}
    return _page("advice.html", advice, grouped(advice.clusters, tag), simulated=simulated, **values)


def survey_page(survey: "Survey", tag: str | None, day: date, *, simulated: bool) -> bytes:
    groups = grouped(sorted(survey.clusters, key=lambda found: (_ORDER.index(found.verdict), found.name)), tag)
    at_risk = {found.cluster for found in dict(survey.ranking("warning")).get("ip-at-risk", [])}
    return _page("survey.html", survey, groups, simulated=simulated, day=day, at_risk=at_risk)


def _page(template: str, result: "Advice | Survey", groups: dict[str, Any], **values: Any) -> bytes:
    ids = [found.cluster for found in result.clusters]
    names = dict(zip(ids, ids, strict=True)) | distinct_names([it for it in ids if it[0] == "/"], shortest=True)
    return _TEMPLATES.render(template, result=result, groups=groups, names=names, **values).encode()
