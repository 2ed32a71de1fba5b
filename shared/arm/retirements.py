"""The rules in retirements.yaml."""

import datetime
from functools import cache
from pathlib import Path

import yaml
from pydantic import BaseModel


class Conditional(BaseModel, frozen=True, extra="forbid"):
    # By a fact's name, a regular expression for all of its value, in any letter case.
    when: dict[str, str] = {}
    unless: dict[str, str] = {}


class Way(Conditional, frozen=True):
    """A remedy, for the clusters or pools that it suits."""

    remedy: str
    runbook: str | None = None
    set: dict[str, str] = {}
    # The least minor version, if the runbook is to be given one.
    upgrades_to: int | None = None


class Rule(Conditional, frozen=True):
    id: str
    title: str
    date: datetime.date | None = None
    consequence: str
    withdraws_images: bool = False
    # The first that suits is taken.
    ways: list[Way]
    source: str
    read: datetime.date


@cache
def rules() -> list[Rule]:
    groups = yaml.load(Path(__file__).with_suffix(".yaml").read_bytes(), yaml.CSafeLoader)
    return [Rule.model_validate(group | own) for group in groups for own in group.pop("rules", [{}])]
