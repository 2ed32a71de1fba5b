"""A first rollout file for the clusters that a survey found ready."""

import json
import re
from itertools import islice
from typing import Any

import yaml

from aks_cutover.fleet.rollout_file import MAX_BYTES
from aks_cutover.fleet.survey import Surveyed
from shared.models.failure import BadInput
from shared.models.requests import RunRequest
from shared.models.rollout_request import MAX_CLUSTERS

# How many clusters a wave has, and how many of them are changed at once. The first is the canary.
_WAVES = [(1, 1), (4, 2), (20, 5), (100, 10), (MAX_CLUSTERS, 20)]
_BAKE_MINUTES = 60
_PRODUCTION = re.compile(r"(?<![a-z])(?<!non.)(?<!pre.)(prod|production|prd|live)(?![a-z])")
_HEAD = "# Written by `aks-cutover survey`, from its ready clusters. Read the order and the limits before you start.\n"


def draft_rollout(request: RunRequest, ready: list[Surveyed], *, as_json: bool) -> bytes:
    """What looks like production comes last, and otherwise the quickest first."""
    waiting = iter(sorted(ready, key=lambda found: (_is_production(found), found.expected_window_seconds or 0)))
    waves: list[dict[str, Any]] = []
    for number, (size, at_once) in enumerate(_WAVES):
        if clusters := [found.cluster for found in islice(waiting, size)]:
            wave = {"name": f"wave-{number}" if number else "canary", "concurrency": at_once}
            wave |= {"window": str(request.window)} if request.window else {}
            waves.append(wave | {"bake_minutes": _BAKE_MINUTES, "clusters": clusters})
    del waves[-1]["bake_minutes"]
    chosen = request.model_dump(include={"runbook", "parameters", "waivers", "deferrals"}, exclude_defaults=True)
    document = chosen | {"waves": waves}
    if as_json:
        content = f"{json.dumps(document, indent=2)}\n".encode()
    else:
        content = f"{_HEAD}{yaml.safe_dump(document, sort_keys=False, allow_unicode=True, width=1000)}".encode()
    if len(ready) > MAX_CLUSTERS or len(content) > MAX_BYTES:
        raise BadInput(f"{len(ready):,} clusters are too many for one rollout. Narrow them by --subscription or --tag.")
    return content


def _is_production(found: Surveyed) -> bool:
    words = [found.name, *(found.tag(name) or "" for name in ("env", "environment", "stage"))]
    return _PRODUCTION.search(" ".join(words).lower()) is not None
