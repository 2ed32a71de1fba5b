"""What a person can do to a run or a rollout. The API and the console each make a route of every one."""

from collections.abc import Callable
from typing import NamedTuple

import azure.functions as func

from activities.engine import commands as run
from activities.engine.offers import offers_on_run
from activities.rollout import commands as rollout
from activities.rollout.offers import offers_on_rollout
from shared.models.offer import Offer
from shared.models.requests import Command, DecisionRequest, ResumeRequest
from shared.models.rollout import Rollout
from shared.models.rollout_request import RetryRequest
from shared.models.run import Run
from shared.store.batch import Batch
from triggers.api.problems import answer
from triggers.api.routing import Call
from triggers.auth.principal import Role


class Verb(NamedTuple):
    # The API's function. The console's has `console_` before it.
    name: str
    apply: Callable[..., None]
    body: type[Command]
    summary: str

    @property
    def needs(self) -> Role:
        return "Approver" if self.body is DecisionRequest else "Operator"

    def give(self, call: Call, transaction: Batch, request: Command) -> None:
        transaction.record.last_form = None
        self.apply(transaction, call.caller, request, *([call.app.settings] if self.body is DecisionRequest else []))


# By the last segment of the route.
ON_A_RUN = {
    "approval": Verb("decide_run", run.decide, DecisionRequest, "Approve or reject the plan with this hash."),
    "pause": Verb("pause_run", run.pause, Command, "Make no further change until resumed."),
    "resume": Verb("resume_run", run.resume, ResumeRequest, "Have a paused or parked run look again and go on."),
    "abort": Verb("abort_run", run.abort, Command, "Undo what the run did since its last permanent step."),
}
ON_A_ROLLOUT = {
    "approval": Verb("decide_wave", rollout.decide, DecisionRequest, "Approve or reject the wave with this hash."),
    "pause": Verb("pause_rollout", rollout.pause, Command, "Start nothing new until resumed."),
    "resume": Verb("resume_rollout", rollout.resume, Command, "Go on after a pause or a halt."),
    "abort": Verb("abort_rollout", rollout.abort, Command, "Abort each run that can still go back, and start no more."),
    "retry": Verb("retry_rollout", rollout.retry, RetryRequest, "Take the clusters in these states again."),
}


def offers_to(call: Call, record: Run | Rollout) -> list[Offer]:
    """What each command would do if this caller gave it now."""
    if isinstance(record, Run):
        verbs, offers = ON_A_RUN, offers_on_run(call.app, record, call.caller)
    else:
        verbs, offers = ON_A_ROLLOUT, offers_on_rollout(call.app, record, call.caller)
    refusals = {name: call.why_forbidden(verb.needs) for name, verb in verbs.items()}
    return [offer.model_copy(update={"why_not": refusals[offer.command] or offer.why_not}) for offer in offers]


def answer_offers(call: Call, record: Run | Rollout) -> func.HttpResponse:
    return answer({"value": [offer.model_dump(mode="json") for offer in offers_to(call, record)], "next": None})
