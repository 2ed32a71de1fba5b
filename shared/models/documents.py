from typing import Any


def dig(document: Any, *path: str) -> str | None:
    """The text at a path in JSON of unknown shape, if there is any."""
    for name in path:
        document = document.get(name) if isinstance(document, dict) else None
    return document if isinstance(document, str) else None
