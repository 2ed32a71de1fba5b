"""How the console, the report and the command put figures into words. The command imports this before it starts."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

Document = Mapping[str, Any]

# Comes with each page of the API, so that the command can give ages by the app's clock.
TIME_HEADER = "X-Cutover-Time"
# An Idempotency-Key that starts so holds only while what it opened is open.
WHILE_OPEN = "while-open-"
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(value: object) -> str:
    """Without what would steer a terminal, or turn the text around it backwards."""
    return _CONTROLS.sub("\ufffd", str(value))


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    parts = [(hours, "h"), (minutes, "min"), (0 if hours else rest, "s")]
    return " ".join(f"{amount} {unit}" for amount, unit in parts if amount) or "0 s"


def roughly(seconds: float) -> str:
    """For an estimate or a wait, where seconds would be false precision."""
    if seconds >= 2 * 86_400:
        return f"{round(seconds / 86_400)} days"
    return duration(seconds if seconds < 60 else 60 * round(seconds / 60))


def moment(at: str | datetime, form: str = "%Y-%m-%d %H:%M:%S UTC") -> str:
    return format((datetime.fromisoformat(at) if isinstance(at, str) else at).astimezone(UTC), form)


def short_name(cluster_id: str) -> str:
    """`group/name`, which the command takes too."""
    return "/".join(cluster_id.split("/")[4::4]) or cluster_id


def distinct_names(cluster_ids: Iterable[str], *, shortest: bool = False) -> dict[str, str]:
    """`group/name`, or with `shortest` the name alone, and as much more as it takes to tell them apart."""
    ids = set(cluster_ids)
    names = {found: f"{short_name(found)} in {found.split('/')[2]}" for found in ids}
    for start in (4, 8) if shortest else (4,):
        shorter = {found: "/".join(found.split("/")[start::4]) for found in ids}
        uses = Counter({found.lower(): name.lower() for found, name in shorter.items()}.values())
        names |= {found: name for found, name in shorter.items() if uses[name.lower()] == 1}
    return names


def rollout_title(rollout: Document) -> str:
    """Two rollouts are often alike in all but their ticket, or else the end of their id."""
    return f"Rollout {rollout.get('ticket') or rollout['id'][-6:]} to {counted(rollout['size'], 'cluster')}"


def ways_back(steps: Sequence[Document]) -> dict[int, str]:
    """By the number of each step that is a point of no return, what an abort undoes up to there."""
    found, ids = {}, [step["id"] for step in steps]
    way_back: str | None = "everything"
    since = 0
    for number, step in enumerate(steps, 1):
        if step["effect"] == "permanent" and way_back:
            # No abort is taken while something is owed, and a debt may begin before the permanent step.
            owing = [at for at, earlier in enumerate(steps[: number - 1], 1) if earlier["owes"] in ids[number - 1 :]]
            if left := [earlier["undo_leaves"] for earlier in steps[since : number - 1] if earlier.get("undo_leaves")]:
                way_back += f", except that {', and '.join(left)}"
            found[number] = f"{way_back}, but is refused once step {owing[0]} has begun" if owing else way_back
            way_back, since = None, number
        elif step["effect"] == "undoable":
            way_back = way_back or f"steps {number} onwards"
    return found


def figures_text(figures: Document) -> str:
    parts = [figures["phase"]] if figures.get("phase") else []
    if figures.get("batch"):
        parts.append(f"batch {figures['batch']} of {figures['batches']}")
    if "pods_moved" in figures:
        parts.append(f"{figures['pods_moved']} pods moved")
    if figures.get("soak_seconds_left"):
        parts.append(f"{duration(figures['soak_seconds_left'])} of soak left")
    parts += [f"{name}: {value}" for name, value in figures.get("gates", {}).items()]
    return ", ".join(parts)


def figures_of(run: Document, now: datetime | None = None) -> str:
    """With the age of the gates' values, which are not read while the run waits for a person."""
    text, read_at = figures_text(run["figures"]), run.get("gates_read_at")
    if not run["figures"].get("gates"):
        return text
    ago = f", {roughly(max(0, (now - datetime.fromisoformat(read_at)).total_seconds()))} ago" if now and read_at else ""
    return f"{text}. The gates were last read {f'at {moment(read_at)}' if read_at else 'during the soak'}{ago}."


def window_text(window: Document) -> str:
    days = ",".join(day.title() for day in window["days"])
    return f"{days} {window['start']} to {window['end']} {window['zone'] or ''}".strip()


def wave_rules(wave: Document) -> str:
    parts = [
        f"{wave['concurrency']} at once",
        wave["per_region"] and f"{wave['per_region']} a region",
        wave["per_subscription"] < wave["concurrency"] and f"{wave['per_subscription']} a subscription",
        f"window {window_text(wave['window'])}" if wave["window"] else "no window",
        wave["bake_minutes"] and f"bakes for {duration(60 * wave['bake_minutes'])}",
        f"failure budget {wave['failure_budget']}",
    ]
    return ", ".join(filter(None, parts))


def frozen_clusters(tags: Mapping[str, str | None]) -> str:
    pairs = (name if value is None else f"{name}={value}" for name, value in tags.items())
    return f"the clusters tagged {' and '.join(pairs)}" if tags else "every cluster"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def counts_of(counted_in: Document, standings: Iterable[Document]) -> dict[str, int]:
    """A rollout's or a wave's clusters by state, with those apart that are down or kept back."""
    counts = Counter[str](counted_in["counts"])
    for standing in standings:
        if counted_in.get("name") in {None, standing["wave"]}:
            counts.update({standing["state"]: -1, standing["label"]: 1})
    return dict(+counts)


def tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {state}" for state, count in counts.items() if count) or "no clusters"


def some_of(names: Sequence[str], most: int = 3, between: str = ", ") -> str:
    return between.join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
