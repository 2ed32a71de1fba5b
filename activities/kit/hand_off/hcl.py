"""Writes HCL, laid out as `terraform fmt` would."""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any

from shared.models.resource_id import last_segment


def block(header: str, arguments: Mapping[str, str], *inner: str) -> str:
    """The arguments are expressions. Data goes through `literal` first."""
    width = max(map(len, arguments), default=0)
    assigned = "\n".join(f"{name.ljust(width)} = {value}" for name, value in arguments.items())
    lines = "\n\n".join(filter(None, [assigned, *inner])).split("\n")
    return "\n".join([f"{header} {{", *(f"  {line}" if line else "" for line in lines), "}"])


def literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{literal(name)} = {literal(item)}' for name, item in value.items())} }}"
    # HCL would otherwise evaluate `${...}` and `%{...}` in a string.
    return json.dumps(value, ensure_ascii=False).replace("${", "$${").replace("%{", "%%{")


def literals(**values: Any) -> dict[str, str]:
    return {name: literal(value) for name, value in values.items()}


def comment(*lines: str) -> str:
    return "".join(f"# {line}".rstrip() + "\n" for line in "\n".join(lines).splitlines())


def label(name: str) -> str:
    return re.sub(r"\W", "_", name, flags=re.ASCII)


def unique_label(cluster_id: str) -> str:
    """One state may hold clusters of one name, or `a-b` and `a_b`."""
    return label(
        f"aks_{last_segment(cluster_id)}_{hashlib.sha256(cluster_id.lower().encode()).hexdigest()[:6]}"
    ).lower()


def document(*parts: str) -> str:
    return "\n\n".join(part.rstrip("\n") for part in parts if part) + "\n"


def resource_id(text: str) -> str:
    """Azure answers with `resourcegroups` in places, and azurerm refuses that."""
    return re.sub("(?i)/resourcegroups/", "/resourceGroups/", text, count=1)
