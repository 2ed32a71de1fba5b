"""A first rollout file for the clusters that a survey found ready."""

import json
import re
from datetime import datetime, timedelta
from itertools import batched, islice
from typing import Any

import yaml

from aks_cutover.fleet.rollout_file import MAX_BYTES
from aks_cutover.fleet.survey import Surveyed
from shared.models.failure import BadInput
from shared.models.requests import RunRequest
from shared.models.rollout_request import MAX_CLUSTERS
from shared.models.window import Window
from shared.text import roughly

# How many clusters a wave has, and how many of them are changed at once. The first is the canary.
_WAVES = [(1, 1), (4, 2), (20, 5), (100, 10), (MAX_CLUSTERS, 20)]
_BAKE_MINUTES = 60
_PRODUCTION = re.compile(r"(?<!\bnon.)(?<!\bpre.)((?<!non)(?<!pre)(prod|production|prd)|(?<![a-z])live)(?![a-z])")
_HEAD = "# Written by `aks-cutover survey`, from its ready clusters. Read the order and the limits before you start.\n"


def draft_rollout(request: RunRequest, ready: list[Surveyed], *, as_json: bool) -> bytes:
    waves: list[dict[str, Any]] = []
    for number, (members, at_once) in enumerate(_in_waves(ready)):
        wave = {"name": f"wave-{number}" if number else "canary", "concurrency": at_once}
        wave |= {"window": str(request.window)} if request.window else {}
        waves.append(wave | {"bake_minutes": _BAKE_MINUTES, "clusters": [found.cluster for found in members]})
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


def window_shortage(window: Window | None, ready: list[Surveyed], now: datetime) -> str | None:
    """A window that does not come again has to hold every wave, and the bakes between them."""
    waves = _in_waves(ready)
    turns = (turn for members, at_once in waves for turn in batched(members, at_once, strict=False))
    seconds = sum(max(map(_seconds, turn)) for turn in turns) + 60 * _BAKE_MINUTES * (len(waves) - 1)
    if window is None or window.days or window.next_span(now, timedelta(seconds=seconds)):
        return None
    return f"The waves need about {roughly(seconds)}, which the window does not have. Give the later ones their own."


def _in_waves(ready: list[Surveyed]) -> list[tuple[list[Surveyed], int]]:
    """What looks like production comes last, and otherwise the quickest first."""
    waiting = iter(sorted(ready, key=lambda found: (_is_production(found), _seconds(found))))
    return [(members, at_once) for size, at_once in _WAVES if (members := list(islice(waiting, size)))]


def _seconds(found: Surveyed) -> int:
    return found.expected_window_seconds or 0


def _is_production(found: Surveyed) -> bool:
    words = [found.name, *(found.tag(name) or "" for name in ("env", "environment", "stage"))]
    return any(_PRODUCTION.search(word.lower().replace("_", "-")) for word in words)
