"""A button on a page, with the question that it asks before anything is posted."""

from dataclasses import dataclass

from shared.models.offer import Offer
from shared.models.rollout import Rollout
from shared.models.run import Run
from triggers.api.commands import offers_to
from triggers.api.routing import Call

_TONES = {"Approve": "primary", "Approve wave": "primary", "Resume": "primary", "Abort": "danger"}


@dataclass(frozen=True)
class Action:
    offer: Offer
    # Stands for all that the person was told. A form is taken only while they would be told the same.
    seen: str
    fields: dict[str, str]

    @property
    def tone(self) -> str:
        return _TONES.get(self.offer.label, "plain")


def actions_for(call: Call, record: Run | Rollout) -> list[Action]:
    actions = []
    for offer in offers_to(call, record):
        seen = offer.fingerprint(*_situation(record, offer.command))
        body = {name: _as_field(value) for name, value in offer.body.items()}
        actions.append(Action(offer, seen, body | {"seen": seen, "shown_at": str(record.journal_length)}))
    return actions


def _situation(record: Run | Rollout, command: str) -> tuple[object, ...]:
    """What a dialog does not spell out. One plan can ask twice, and resuming forgives the failures that were seen."""
    if command in {"pause", "abort"}:
        return ()
    failures = [wave.failures for wave in record.waves] if isinstance(record, Rollout) else record.reason
    return record.state, record.gate and record.gate.expires_at, len(record.decisions), failures


def _as_field(value: object) -> str:
    return ",".join(value) if isinstance(value, list) else "true" if value is True else str(value)
