"""Tells whether a cluster is the one that a person means, without asking Azure."""

import re
from collections.abc import Callable

from shared.models.failure import BadInput
from shared.models.resource_id import CLUSTERS, SEGMENT, ResourceId


def matching(reference: str) -> Callable[[str], bool]:
    """A test of resource ids, from a resource id, `group/name` or a name."""
    reference = reference.strip()
    if reference.startswith("/"):
        ending = ResourceId.parse(reference, CLUSTERS).text
    elif re.fullmatch(rf"({SEGMENT}/)?{SEGMENT}", reference):
        group, _, name = reference.rpartition("/")
        ending = f"{group and f'/resourceGroups/{group}'}/providers/{CLUSTERS}/{name}"
    else:
        raise BadInput(f"{reference[:200]!r} is not a cluster's resource id, group/name or name.")
    return lambda cluster_id: cluster_id.lower().endswith(ending.lower())
