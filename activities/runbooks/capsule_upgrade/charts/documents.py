"""Reads a chart's YAML."""

from shared.kube import documents
from shared.kube.client import Json
from shared.models.failure import CutoverError


def unusable(message: str, fix: str = "Point chart at Capsule's own charts, or at a faithful copy.") -> CutoverError:
    return CutoverError.of("ChartUnusable", message, by_hand=fix, refused=True)


def mappings(content: bytes | str, name: str) -> list[Json]:
    return documents.mappings(content, name, unusable)
