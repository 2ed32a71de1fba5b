"""Reads the files that users write: text however it was saved, and JSON or YAML within stated limits."""

import json
import re
from collections import Counter
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import Any

import yaml
from charset_normalizer import from_bytes

from shared import yaml_limits
from shared.yaml_limits import MAX_DEPTH

MAX_BYTES = 200_000_000
# How many times larger a document may be with its aliases spelt out.
MAX_ALIAS_GROWTH = 100
# What Windows PowerShell and Excel write, beside UTF-8. With more to choose from, short files are misread.
ENCODINGS = ("utf_8", "utf_16", "utf_32", "cp1252")
# The YAML parser is slow over a large world.
_LONGEST_LOCATED = 1_000_000


class BadFile(ValueError):
    """The message names the file, the cause and, where there is one, the line."""


def read_text(path: Path, max_bytes: int = MAX_BYTES, encodings: tuple[str, ...] = ENCODINGS) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise BadFile(f"{path}: {error.strerror}.") from None
    if len(content) > max_bytes:
        raise BadFile(f"{path} is larger than {max_bytes // 1_000_000} MB.")
    # With no sample to judge by, the encoding in which the whole file is valid wins, and UTF-8 before the others.
    decoded = from_bytes(content, steps=1, chunk_size=0, cp_isolation=[*encodings], preemptive_behaviour=False).best()
    if decoded is None or "\0" in str(decoded):
        raise BadFile(f"{path} is not text in UTF-8. Save it so or, if it is a workbook, save it as CSV.")
    return str(decoded)


def read_document(path: Path) -> Any:
    return parse_document(path, read_text(path))


def parse_document(path: Path, text: str) -> Any:
    if not text.strip():
        raise BadFile(f"{path} is empty.")
    try:
        is_json = path.suffix.lower() == ".json" or re.match(r'\s*\{\s*"', text)
        document = json.loads(text, object_pairs_hook=_unique, parse_constant=str) if is_json else _load_yaml(text)
        _check_values(document)
    except json.JSONDecodeError as error:
        raise BadFile(f"{path}, line {error.lineno}: not valid JSON: {error.msg}.") from None
    except yaml.MarkedYAMLError as error:
        where = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise BadFile(f"{path}{where}: not valid YAML: {error.problem}.") from None
    except yaml_limits.TooLarge:
        raise BadFile(f"{path}: its aliases make it more than {MAX_ALIAS_GROWTH} times larger.") from None
    except RecursionError:
        raise BadFile(f"{path}: it is nested more than {MAX_DEPTH} deep.") from None
    except _Repeated as error:
        raise BadFile(f"{path}{_line_of_repeat(text)}: {error}.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise BadFile(f"{path}: {error}.") from None
    return document


def line_of(text: str, field: str) -> int | None:
    """The line of a field such as `waves.0.name` or, if that is missing, of the mapping that lacks it."""
    lines: dict[str, int] = {}
    for path, line, _ in _fields(text):
        lines.setdefault(path, line)
    while field and field not in lines:
        field = field.rpartition(".")[0]
    return lines.get(field)


def blank_fields(text: str) -> list[str]:
    """Those with nothing after the colon, which YAML reads as null."""
    return [path for path, _, node in _fields(text) if node.tag.endswith(":null") and node.value == ""]


def _fields(text: str) -> Iterator[tuple[str, int, yaml.Node]]:
    """JSON is read as YAML here, since only that parser keeps positions."""
    try:
        pending = [("", yaml.compose(text.replace("\t", " "), _Loader))]
    except (yaml.YAMLError, RecursionError):
        return
    while pending:
        prefix, node = pending.pop()
        entries = node.value if isinstance(node, yaml.CollectionNode) else []
        for position, entry in enumerate(entries):
            key, child = entry if isinstance(entry, tuple) else (None, entry)
            merged = key is not None and key.value == "<<"
            path = f"{prefix}{position if key is None else key.value}"
            yield path, (key or child).start_mark.line + 1, child
            pending.append((prefix if merged else f"{path}.", child))


def _line_of_repeat(text: str) -> str:
    seen = set()
    for path, line, _ in _fields(text) if len(text) <= _LONGEST_LOCATED else ():
        if path in seen:
            return f", line {line}"
        seen.add(path)
    return ""


class _Repeated(ValueError):
    pass


class _Loader(yaml.CSafeLoader):
    """Reads scalars as JSON would. YAML 1.1 makes a number of 22:00, a date of 2030-01-01 and False of `no`."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.value in seen:
                problem = f"the key {key.value!r} appears twice" if isinstance(key.value, str) else "a key is not text"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value)
        return {str(key): value for key, value in super().construct_mapping(node, deep).items()}


_Loader.yaml_implicit_resolvers = {}
for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"-?(0|[1-9][0-9]{0,17})",
    # Not 1.30, which is a Kubernetes version and would lose its last digit.
    "float": r"-?[0-9]+\.(0|[0-9]*[1-9])",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"^(?:{_pattern})$"), None)


def _load_yaml(text: str) -> Any:
    yaml_limits.require_within(text, MAX_ALIAS_GROWTH * len(text), counting_text=True)
    return yaml.load(text, _Loader)


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        [(repeated, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise _Repeated(f"the key {repeated!r} appears twice")
    return mapping


def _check_values(value: Any, depth: int = 0) -> None:
    if depth > MAX_DEPTH:
        raise RecursionError
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            _check_values(child, depth + 1)
    elif not isinstance(value, str | int | float | None):
        raise ValueError(f"it holds a {type(value).__name__}, which JSON cannot")
