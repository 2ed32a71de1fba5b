"""The properties that an owner has to set, for one that is not Terraform."""

import json
from collections.abc import Mapping, Sequence

from activities.kit.hand_off import bicep
from activities.kit.hand_off.hcl import document
from shared.arm.client import Json
from shared.models.owner import Owner

_EXTENSIONS = {"terraform": "tf", "bicep": "bicep", "external": "json"}


def file_name(stem: str, owner: str) -> str:
    return f"{stem}.{_EXTENSIONS[owner]}"


def as_json(resources: Sequence[Json], remarks: Sequence[str]) -> str:
    return json.dumps({"remarks": remarks, "resources": resources}, indent=2, ensure_ascii=False) + "\n"


def to_set(stem: str, owner: Owner, resources: Mapping[str, Json], remarks: Sequence[str]) -> dict[str, str]:
    """An attachment for `bicep` or `external`. Each resource is an `id` and part of a body, under a name for Bicep."""
    if owner == "external":
        return {file_name(stem, owner): as_json(list(resources.values()), remarks)}
    if owner != "bicep":
        return {}
    # To deploy part of a resource would reset the rest, so these are values and no resources.
    name = file_name(stem, owner)
    usage = f"Copy these values into your template, or use them from there: import * as cutover from '{name}'"
    exported = [
        f"{bicep.comment(body['id'])}@export()\nvar {symbol} = "
        + bicep.value({key: item for key, item in body.items() if key != "id"})
        for symbol, body in resources.items()
    ]
    return {name: document(bicep.comment(usage, *remarks), *exported)}
