"""Reads a list of clusters: one a line, or a CSV as the Azure portal or Excel saves it."""

import csv
import io
import re
from dataclasses import dataclass
from pathlib import Path

from shared.files import ENCODINGS, BadFile, read_text
from shared.models.resource_id import CLUSTERS, GUID, SEGMENT

MAX_BYTES = 10_000_000
_HEADER_WITHIN = 50
# In Latin-1 the ASCII of any code page reads, and other text stands mostly in columns that are of no use here.
_ENCODINGS = (*ENCODINGS, "latin_1")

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
    # Lines that were taken for titles, totals or other kinds of resource, for the user to see.
    passed_over: list[str]


def read_cluster_list(path: Path) -> ClusterList:
    rows = _rows(path, read_text(path, MAX_BYTES, _ENCODINGS))
    header = _header(rows)
    columns = _columns_of(rows)
    clusters: dict[tuple[str, str], Listed] = {}
    passed_over = []
    for index, (line, cells) in enumerate(rows):
        # Exports that were joined end to end repeat their header.
        if header is not None and _columns(cells) == columns:
            continue
        text = ", ".join(filter(None, cells))[:120]
        above_header = header is not None and index < header and not _CLUSTER_ID.search(" ".join(cells))
        furniture = above_header or _is_total(cells, columns)
        found = [] if furniture else _clusters_in(cells, columns)
        if not found and (furniture or _is_another_type(cells, columns) or (header is None and not clusters)):
            passed_over.append(f"line {line}: {text}")
        elif not found:
            raise BadFile(f"{path}, line {line}: {text!r} names no cluster. Use a resource id, group/name or a name.")
        for listed in found:
            clusters.setdefault((listed.reference.lower(), listed.subscription.lower()), listed)
    if not clusters:
        raise BadFile(f"{path} names no cluster. Give one a line, or a CSV with a Name or Resource ID column.")
    return ClusterList(list(clusters.values()), passed_over)


def _rows(path: Path, text: str) -> list[tuple[int, list[str]]]:
    # UTF-8's mark, as it reads where rows in a code page have been added to the file.
    text = text.removeprefix("ï»¿")
    declared = re.match(r'\s*"?sep=(.)"?[^\r\n]*', text, re.IGNORECASE)
    body = text[declared.end() :] if declared else text
    readings = [_split(path, body, delimiter) for delimiter in (declared[1] if declared else ",;\t")]
    # The right delimiter is the one that uncovers most of a header.
    return max(readings, key=lambda rows: (len(_columns_of(rows)), _cells(rows)))


def _split(path: Path, text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip().strip("\ufeff\u200b\x1a").strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise BadFile(f"{path}, line {reader.line_num}: {error}.") from None
    return [(line, cells) for line, cells in rows if any(cells) and not cells[0].startswith("#")]


def _cells(rows: list[tuple[int, list[str]]]) -> int:
    return sum(len(cells) for _, cells in rows)


def _header(rows: list[tuple[int, list[str]]]) -> int | None:
    """The row that names most columns: a title, a cluster or a group may be called `clusters` too."""
    named = [_columns(cells) for _, cells in rows[:_HEADER_WITHIN]]
    best = max(named, key=len, default={})
    if not best.keys() & {"id", "name"}:
        return None
    index = named.index(best)
    in_plain_list = len(rows[index][1]) == 1 and any(_clusters_in(cells, {}) for _, cells in rows[:index])
    return None if in_plain_list else index


def _columns(cells: list[str]) -> dict[str, int]:
    """Which column holds what, if this row is a header."""
    names = [re.sub(r"[\s_-]", "", cell.lower()) for cell in cells]
    found = {role: names.index(name) for role, known in _COLUMNS.items() for name in reversed(known) if name in names}
    # A cluster may be called `cluster`, but then its row has a subscription's id or a resource id too.
    is_data = any(re.search(GUID, cell, re.IGNORECASE) for cell in cells)
    return {} if is_data else found


def _columns_of(rows: list[tuple[int, list[str]]]) -> dict[str, int]:
    header = _header(rows)
    return {} if header is None else _columns(rows[header][1])


def _cell(cells: list[str], columns: dict[str, int], role: str) -> str:
    index = columns.get(role, len(cells))
    return cells[index] if index < len(cells) else ""


def _is_total(cells: list[str], columns: dict[str, int]) -> bool:
    """The last row of an Excel table. A cluster of that name would have a group or a subscription."""
    places = [_cell(cells, columns, role) for role in ("id", "group", "subscription") if role in columns]
    return bool(places) and not any(places) and cells[0].lower().rstrip(":") in {"total", "totals", "grand total"}


def _is_another_type(cells: list[str], columns: dict[str, int]) -> bool:
    kind = _cell(cells, columns, "type").lower()
    is_aks = re.search(r"kubernetes|managedclusters$|\baks\b", kind) and not re.search(r"\barc\b|fleet|connected", kind)
    return bool(kind) and not is_aks


def _clusters_in(cells: list[str], columns: dict[str, int]) -> list[Listed]:
    # A tag or a remark in another column may name another cluster.
    places = (_cell(cells, columns, "id"), _cell(cells, columns, "name"), " ".join(cells))
    ids = next(filter(None, map(_CLUSTER_ID.findall, places)), list[str]())
    if ids or _is_another_type(cells, columns):
        return [Listed(found) for found in ids]
    if columns:
        name, group = _cell(cells, columns, "name"), _cell(cells, columns, "group")
        reference = f"{group}/{name}" if group and "/" not in name else name
    else:
        reference = re.sub(r"\s+#.*", "", ", ".join(filter(None, cells)))
    return [Listed(reference, _cell(cells, columns, "subscription"))] if _REFERENCE.fullmatch(reference) else []
