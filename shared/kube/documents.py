"""Reads YAML that others wrote, within limits."""

from collections.abc import Callable
from typing import Any

import yaml

from shared.models.failure import CutoverError
from shared.yaml_limits import MAX_DEPTH, TooLarge, require_within

# Counted with every alias written out.
MAX_NODES = 2_000_000


class _Loader(yaml.CSafeLoader):
    """Kubernetes takes a date, and a lone `=`, for text."""


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda loader, node: str(node.value))


def mappings(content: bytes | str, name: str, unusable: Callable[[str], CutoverError]) -> list[dict[str, Any]]:
    try:
        require_within(content, MAX_NODES)
        documents = [document for document in yaml.load_all(content, _Loader) if document is not None]
    except (RecursionError, TooLarge):
        raise unusable(f"{name} is nested over {MAX_DEPTH} deep, or has over {MAX_NODES:,} nodes.") from None
    except (yaml.YAMLError, ValueError):
        # A parser quotes the text, and a rendered chart holds the user's values.
        raise unusable(f"{name} is not valid YAML.") from None
    if not all(isinstance(document, dict) for document in documents):
        raise unusable(f"{name} holds something other than mappings.")
    return documents
