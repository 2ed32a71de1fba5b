"""Reads a list of clusters: one a line, or a CSV as the Azure portal or Excel saves it."""

import csv
import io
import re
from dataclasses import dataclass
from pathlib import Path

from aks_cutover.files import BadFile, read_text
from shared.models.resource_id import CLUSTERS, GUID, SEGMENT

MAX_BYTES = 10_000_000

# Also inside a longer text, such as the portal's link to the resource.
_CLUSTER_ID = re.compile(rf"/subscriptions/{GUID}/resourceGroups/{SEGMENT}/providers/{CLUSTERS}/[\w-]+", re.IGNORECASE)
_REFERENCE = re.compile(rf"({SEGMENT}/)?[A-Za-z0-9][\w-]*")
_COLUMNS = {
    "id": ("id", "resourceid", "clusterid", "resourcelink"),
    "name": ("clustername", "cluster", "clusters", "aksname", "name", "resourcename"),
    "group": ("resourcegroup", "resourcegroupname", "group", "rg"),
    "subscription": ("subscriptionid", "subscription", "subscriptionname"),
    "type": ("type", "resourcetype"),
}


@dataclass(frozen=True)
class Listed:
    reference: str
    # An id or a display name.
    subscription: str = ""


@dataclass(frozen=True)
class ClusterList:
    clusters: list[Listed]
    # Lines that were taken for titles or for other kinds of resource, for the user to see.
    passed_over: list[str]


def read_cluster_list(path: Path) -> ClusterList:
    # Excel's plain CSV is in a code page, which matters only for titles and columns that are not used.
    rows = _rows(path, read_text(path, MAX_BYTES, errors="replace"))
    header = next((index for index, (_, cells) in enumerate(rows) if _columns(cells)), None)
    columns = _columns(rows[header][1]) if header is not None else {}
    clusters: dict[tuple[str, str], Listed] = {}
    passed_over = []
    for index, (line, cells) in enumerate(rows):
        if _columns(cells):
            continue
        text = ", ".join(filter(None, cells))[:120]
        above_header = header is not None and index < header and not _CLUSTER_ID.search(" ".join(cells))
        found = [] if above_header else _clusters_in(cells, columns)
        if not found and (above_header or _is_another_type(cells, columns) or (header is None and not clusters)):
            passed_over.append(f"line {line}: {text}")
        elif not found:
            raise BadFile(f"{path}, line {line}: {text!r} names no cluster. Use a resource id, group/name or a name.")
        for listed in found:
            clusters.setdefault((listed.reference.lower(), listed.subscription.lower()), listed)
    if not clusters:
        raise BadFile(f"{path} names no cluster. Give one a line, or a CSV with a Name or Resource ID column.")
    return ClusterList(list(clusters.values()), passed_over)


def _rows(path: Path, text: str) -> list[tuple[int, list[str]]]:
    declared = re.match(r'\s*"?sep=(.)"?[^\r\n]*', text, re.IGNORECASE)
    body = text[declared.end() :] if declared else text
    readings = [_split(path, body, delimiter) for delimiter in (declared[1] if declared else ",;\t")]
    # The right delimiter is the one that uncovers most of a header.
    return max(
        readings, key=lambda rows: (max((len(_columns(cells)) for _, cells in rows[:50]), default=0), _cells(rows))
    )


def _split(path: Path, text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip().strip("\ufeff\u200b\x1a").strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise BadFile(f"{path}, line {reader.line_num}: {error}.") from None
    return [(line, cells) for line, cells in rows if any(cells) and not cells[0].startswith("#")]


def _cells(rows: list[tuple[int, list[str]]]) -> int:
    return sum(len(cells) for _, cells in rows)


def _columns(cells: list[str]) -> dict[str, int]:
    """Which column holds what, if this row is a header."""
    names = [re.sub(r"[\s_-]", "", cell.lower()) for cell in cells]
    found = {role: names.index(name) for role, known in _COLUMNS.items() for name in reversed(known) if name in names}
    # A cluster may be called `cluster`, but then its row has a subscription's id or a resource id too.
    is_data = any(re.search(GUID, cell, re.IGNORECASE) for cell in cells)
    return found if found.keys() & {"id", "name"} and not is_data else {}


def _cell(cells: list[str], columns: dict[str, int], role: str) -> str:
    index = columns.get(role, len(cells))
    return cells[index] if index < len(cells) else ""


def _is_another_type(cells: list[str], columns: dict[str, int]) -> bool:
    kind = _cell(cells, columns, "type").lower()
    return bool(kind) and not re.search("kubernetes|managedclusters|aks", kind)


def _clusters_in(cells: list[str], columns: dict[str, int]) -> list[Listed]:
    ids = _CLUSTER_ID.findall(_cell(cells, columns, "id")) or _CLUSTER_ID.findall(" ".join(cells))
    if ids or _is_another_type(cells, columns):
        return [Listed(found) for found in ids]
    if columns:
        name, group = _cell(cells, columns, "name"), _cell(cells, columns, "group")
        reference = f"{group}/{name}" if group and "/" not in name else name
    else:
        reference = re.sub(r"\s+#.*", "", ", ".join(filter(None, cells)))
    return [Listed(reference, _cell(cells, columns, "subscription"))] if _REFERENCE.fullmatch(reference) else []
