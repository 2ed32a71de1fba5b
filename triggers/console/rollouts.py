"""The list of rollouts, a rollout's grid of waves, one wave's clusters, and the forms on them."""

from functools import partial
from itertools import chain
from typing import Annotated, Any

import azure.durable_functions as df
import azure.functions as func
from pydantic import Field

from activities.engine.commands import Refused
from activities.rollout.standings import standings_in
from shared.models.requests import Command, DecisionRequest
from shared.models.rollout import Rollout
from shared.models.run import RUN_ID
from shared.store.run_transaction import RunTransaction
from shared.text import distinct_names
from triggers import orchestrations
from triggers.api.commands import ON_A_ROLLOUT, ON_A_RUN
from triggers.api.freezes import freezes_ahead
from triggers.api.problems import Problem
from triggers.api.rollouts import AFTER_ROLLOUT, AFTER_SEAT, rollout_id_of
from triggers.api.routing import MAX_PAGE_SIZE, Call
from triggers.console.actions import actions_for
from triggers.console.forms import Form, add_form, give
from triggers.console.inbox import rows_of
from triggers.console.pages import CONSOLE, JOURNAL_SHOWN, page, show
from triggers.console.waves import grid_of, stakes_of

blueprint = df.Blueprint()


@page(blueprint, "GET", "rollouts", "Reader")
def console_rollouts(call: Call) -> func.HttpResponse:
    found = call.app.rollouts.newest(call.query(*AFTER_ROLLOUT), call.limit)
    down = dict.fromkeys(run.rollout for run in call.app.run_store.down_runs() if run.rollout)
    rows = rows_of(call, [*map(call.app.rollouts.rollout, down), *found.items])
    return show(call, "rollouts.html", rows=rows, following=call.following(f"{CONSOLE}/rollouts", found.after))


@page(blueprint, "GET", "rollouts/{id}", "Reader")
def console_rollout(call: Call) -> func.HttpResponse:
    return _show_rollout(call)


@page(blueprint, "GET", "rollouts/{id}/waves/{number}", "Reader")
def console_wave(call: Call) -> func.HttpResponse:
    rollout = call.app.rollouts.rollout(rollout_id_of(call))
    numbers = [str(number) for number in range(1, len(rollout.waves) + 1)]
    if (number := call.request.route_params["number"]) not in numbers:
        raise Problem(404, f"This rollout has the waves 1 to {numbers[-1]}.")
    index, path = numbers.index(number), f"{CONSOLE}/rollouts/{rollout.id}"
    found = call.app.rollouts.members(rollout.id, index, call.query(*AFTER_SEAT), MAX_PAGE_SIZE)
    following = call.following(f"{path}/waves/{number}", found.after)
    standing = _standing(call, rollout, [member.cluster for member in found.items])
    return show(call, "wave.html", path=path, number=index, members=found.items, following=following, **standing)


def _take(command: str, call: Call, form: Form) -> str:
    apply = partial(give, command, ON_A_ROLLOUT[command], call, form)
    return f"{CONSOLE}/rollouts/{orchestrations.command_rollout(call.app, call.client, rollout_id_of(call), apply).id}"


class _LeavingOut(Command):
    run: Annotated[str, Field(pattern=f"^{RUN_ID}$")]


def _leave_out(call: Call, form: Form) -> str:
    """It is a rejection of the cluster's queued run."""
    rollout_id, request = rollout_id_of(call), form.read(_LeavingOut)

    def reject(transaction: RunTransaction) -> None:
        run = transaction.run
        if run.rollout != rollout_id or run.plan is None or not (run.queued or run.state == "rejected"):
            raise Refused("That cluster's run is not waiting in this rollout. Abort it on its own page.")
        rejection = DecisionRequest(decision="reject", plan_hash=run.plan.hash, comment=request.comment)
        ON_A_RUN["approval"].give(call, transaction, rejection)

    orchestrations.command(call.app, call.client, request.run, reject)
    return f"{CONSOLE}/rollouts/{rollout_id}"


def _standing(call: Call, rollout: Rollout, shown: list[str], *, shortest: bool = False) -> dict[str, Any]:
    """What a rollout's page and a wave's have in common. `shown` are the clusters on the page."""
    standings = standings_in(call.app, rollout)
    return {
        "rollout": rollout.public(standings),
        "is_final": rollout.is_final,
        "standings": {standing.run: standing.model_dump() for standing in standings},
        "names": distinct_names([*shown, *(standing.cluster for standing in standings)], shortest=shortest),
    }


def _show_rollout(call: Call, refusal: Problem | None = None) -> func.HttpResponse:
    app = call.app
    rollout = app.rollouts.rollout(rollout_id_of(call))
    grid = grid_of(app, rollout)
    clusters = [member.cluster for member in chain(*grid)] + [flag.cluster for flag in rollout.flags.values()]
    tags = [member.tags for member in chain(*grid)]
    # Any freeze may cover a cluster that the grid has no room for.
    is_whole = len(tags) == sum(wave.size for wave in rollout.waves)
    journal = app.rollouts.journal(rollout.id, max(0, rollout.journal_length - JOURNAL_SHOWN), JOURNAL_SHOWN)
    return show(
        call,
        "rollout.html",
        refusal,
        here=f"{CONSOLE}/rollouts/{rollout.id}",
        actions=actions_for(call, rollout),
        freezes=[] if rollout.is_final else freezes_ahead(call, tags if is_whole else None),
        grid=grid,
        stakes=stakes_of(rollout, grid),
        journal=journal.items[::-1],
        **_standing(call, rollout, clusters, shortest=True),
    )


for _path, _verb in ON_A_ROLLOUT.items():
    add_form(blueprint, f"rollouts/{{id}}/{_path}", _verb.name, _verb.needs, partial(_take, _path), _show_rollout)
add_form(blueprint, "rollouts/{id}/leave-out", "leave_out", "Approver", _leave_out, _show_rollout)
