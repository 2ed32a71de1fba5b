"""The API's documents as models, for OpenAPI. Those of records are cut from the records' own models."""

from collections.abc import Collection
from typing import Any, Literal

from pydantic import BaseModel, Field, create_model

from activities.runbooks.catalog import RUNBOOKS
from shared.models.account import Account
from shared.models.plan import Effect
from shared.models.progress import Operation, Progress
from shared.models.requests import Remark, RunRequest
from shared.models.rollout import Flag, Member, MemberState, Rollout, RolloutEntry, Wave
from shared.models.rollout_account import RolloutAccount, Standing, WaveLabel
from shared.models.run import HIDDEN_OF_A_RUN, HIDDEN_OF_AN_OPERATION, SHOWN_OF_A_STEP, JournalEntry, Run
from shared.models.wave_rules import WaveRules
from shared.models.window import Window
from triggers.report.evidence import Evidence
from triggers.report.rollout_evidence import RolloutEvidence


def cut(name: str, record: type[BaseModel], without: Collection[str], **more: Any) -> type[BaseModel]:
    """A record's fields less some and with some more. An answer leaves none out, so all are required."""
    kept = {field: info.annotation for field, info in record.model_fields.items() if field not in without}
    fields: dict[str, Any] = {field: (annotation, ...) for field, annotation in (kept | more).items()}
    return create_model(name, **fields)


def all_but(record: type[BaseModel], *shown: str) -> set[str]:
    return record.model_fields.keys() - shown


def list_of(item: type[BaseModel]) -> Any:
    return list[item]  # type: ignore[valid-type]


def page_of(item: type[BaseModel]) -> type[BaseModel]:
    return create_model(f"{item.__name__}Page", value=(list_of(item), ...), next=(str | None, ...))


class Health(BaseModel):
    status: Literal["ok"]


class Backup(BaseModel):
    run: str
    backups: dict[str, Any]


class ProblemDetails(BaseModel):
    type: str
    title: str
    status: int
    detail: str
    # The run that is in the way.
    run: str | None = None


# With what the model's validators take besides its fields' own types.
RUN_REQUEST = create_model(
    "RunRequest",
    __base__=RunRequest,
    runbook=(str, Field(json_schema_extra={"enum": [*RUNBOOKS]})),
    parameters=(dict[str, Any] | None, Field(None, description="As `aks-cutover runbooks` lists them.")),
    waivers=(dict[str, Remark] | None, Field(None, description="A reason for each CHECK or CHECK@OBJECT.")),
    deferrals=(dict[str, Remark] | None, Field(None, description="The same, for what has to pass only in the window.")),
    window=(Window | str | None, Field(None, examples=["Sat,Sun 01:00-05:00 Europe/Berlin"])),
)
STEP = cut(
    "Step",
    Progress,
    all_but(Progress, *SHOWN_OF_A_STEP),
    operations=list_of(cut("Operation", Operation, HIDDEN_OF_AN_OPERATION)),
    summary=str,
    effect=Effect,
)
RUN = cut("Run", Run, HIDDEN_OF_A_RUN, steps=list_of(STEP), owes=str | None, account=Account)
REPORT = cut("Report", Evidence, (), run=RUN, journal=list[JournalEntry])

_COUNTS = dict[MemberState, int]
_OF_A_WAVE = (*WaveRules.model_fields, "state", "failures", "started_at", "ended_at")
_OF_A_MEMBER = ("cluster", "region", "parameters", "waivers", "deferrals", "state", "reason", "run", "earlier_runs")
_OF_ITS_PLAN = (
    "plan_hash",
    "warnings",
    "findings",
    "more_findings",
    "waived_objects",
    "window_seconds",
    "downtime_seconds",
)
_OF_A_ROLLOUT = ("id", "runbook", "state", "reason", "requested_by", "ticket", "created_at", "updated_at")
CLUSTER = cut("Cluster", Member, all_but(Member, *_OF_A_MEMBER, *_OF_ITS_PLAN), wave=str)
ROLLOUT = cut(
    "Rollout",
    Rollout,
    all_but(Rollout, *_OF_A_ROLLOUT, "gate", "decisions", "alerts"),
    size=int,
    counts=_COUNTS,
    waves=list_of(cut("Wave", Wave, all_but(Wave, *_OF_A_WAVE), size=int, counts=_COUNTS, label=WaveLabel)),
    account=RolloutAccount,
    attention=list[Flag],
)
ROLLOUT_REPORT = cut(
    "RolloutReport", RolloutEvidence, (), rollout=ROLLOUT, clusters=list_of(CLUSTER), journal=list[RolloutEntry]
)
ROLLOUT_WITH_CLUSTERS = cut(
    "RolloutWithClusters", ROLLOUT, (), standings=list[Standing], clusters=list_of(CLUSTER), next=str | None
)
