"""The files in infra/roles, which the package and the wheel both carry beside the app."""

from functools import cache
from pathlib import Path

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel


class RoleFile(BaseModel):
    model_config = ConfigDict(frozen=True, alias_generator=to_camel)

    actions: list[str]
    not_actions: list[str] = []
    data_actions: list[str]
    # Actions that Azure takes in a role although its list of operations lacks them, each with the evidence.
    unlisted: dict[str, str] = {}


@cache
def role_files() -> dict[str, RoleFile]:
    paths = sorted((Path(__file__).parents[1] / "infra/roles").iterdir())
    return {path.stem: RoleFile.model_validate_json(path.read_bytes()) for path in paths if path.suffix == ".json"}
