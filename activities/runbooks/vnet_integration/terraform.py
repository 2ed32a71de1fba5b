"""The owner's own apply converts the cluster. The run supplies the restart that it leaves out."""

import json
from datetime import timedelta
from typing import Annotated

from pydantic import Field

from activities.kit.context import StepContext
from activities.kit.hand_off.properties import file_name
from activities.kit.inputs import PlanInputs
from activities.kit.results import Back, Done, Failed, StepResult, Wait, left, needs_person
from activities.kit.step import OWNER_ASKED
from activities.kit.steps.hooks import back_to_a_lapsed_hook
from activities.kit.steps.update_cluster import failure_of
from activities.kit.steps.window import WINDOW
from activities.runbooks.vnet_integration.cluster_patch import (
    OwnersConversion,
    converted_by,
    note_identity_change,
)
from activities.runbooks.vnet_integration.identity_choice import choose_identity
from activities.runbooks.vnet_integration.readiness import Readiness, readiness
from activities.runbooks.vnet_integration.subnet_choice import kept_for_another
from shared.arm.cache import ArmCache
from shared.arm.cluster import Cluster
from shared.arm.network import VirtualNetwork
from shared.models.owner import Owner
from shared.models.plan import Plan
from shared.models.run import APPLY_HOOK
from shared.text import some_of

FIRST_PART = "prepare.json"
NOT_PREPARED = "NotPrepared"
# A look takes several reads, so they thin out while nobody comes.
_SOONEST, _LATEST = timedelta(minutes=1), timedelta(minutes=5)
_AWAITED_FOR = timedelta(hours=2)
# Until then nobody is told to apply what a pipeline may be about to.
_PIPELINE_STARTS_WITHIN = timedelta(minutes=15)
_PASSED = "The checks have passed."
_APPLIES = {"terraform": "`terraform apply`", "bicep": "Bicep deployment", "external": "own tool"}


class AwaitApply(OwnersConversion, frozen=True):
    kind = "await_apply"
    asks_owner = True
    withdraws_advice = "Do not apply now: the run would not restart the cluster."
    by_hand = (
        "Apply both parts of the plan's hand-off, with `terraform apply` or whatever owns the cluster, until that "
        "succeeds. Then resume."
    )

    # For the plan's line alone. The change has always been empty, and the parameters hold the owner.
    owner: Annotated[Owner, Field(exclude=True)] = "terraform"

    def summary(self) -> str:
        return f"Wait for your {_APPLIES[self.owner]} to convert the cluster; reimages every node"

    def timeout(self, context: StepContext) -> timedelta:
        return super().timeout(context) + _AWAITED_FOR

    def look(self, context: StepContext) -> StepResult:
        cluster, owner = context.cluster(), context.plan.parameters["managed_by"]
        was_asked, context.progress.advice = _PASSED in (context.progress.advice or ""), None
        _note_owners_work(context, cluster)
        if cluster.access.enable_vnet_integration and cluster.busy:
            return Wait("The owner is converting the cluster")
        if cluster.down:
            return Wait(f"{cluster.name} is down")
        if cluster.failed:
            return Failed(failure_of(context, cluster, "The apply"))
        if cluster.access.enable_vnet_integration:
            return converted_by(context, cluster, "The owner has converted the cluster")
        if not cluster.busy and (held := context.frozen(at_once=True)):
            self._withdraw(context, f"Do not apply now. {held.freeze}")
            return Back(WINDOW, str(held.freeze))
        if not cluster.busy and not context.run.fits_window(context.now):
            self._withdraw(context, "Do not apply now: too little of the window is left for the restart.")
            return Back(WINDOW, "No apply came in time.")
        if not_yet := self.before_asking(context):
            return not_yet
        run = context.run
        called = [run.progress(step.id) for step in run.called_hooks(APPLY_HOOK)]
        asked_at = max((hook.ended_at for hook in called if hook.ended_at and not hook.vouched_for), default=None)
        if asked_at and context.now - asked_at < _PIPELINE_STARTS_WITHIN:
            return Wait(f"Waiting for your {_APPLIES[owner]}, which a hook has asked for")
        if asked_at and not cluster.busy:
            told = "A hook has asked for the second part, and the cluster does not show it. Look at your pipeline."
            context.transaction.alert(self.id, told)
            context.progress.advice = f"{told} If that is not going to apply it, run your {_APPLIES[owner]} now."
        if asked_at:
            return Wait(f"Waiting for your {_APPLIES[owner]}")
        # A request stands until the run has stood still, since a person may be acting on it.
        stands = was_asked and (run.checked_at or cluster.busy)
        if FIRST_PART in context.plan.attachments and not stands and (not_yet := self._why_not_ask(context, cluster)):
            return not_yet
        context.progress.memo[OWNER_ASKED] = True
        what = "HCL" if owner == "terraform" else "properties"
        where = f" from {file_name('convert', owner)}" if FIRST_PART in context.plan.attachments else ""
        context.transaction.alert(self.id, f"{_PASSED} Apply the plan's {what} now.")
        context.progress.advice = f"{_PASSED} Merge the plan's {what}{where}, and run your {_APPLIES[owner]} now."
        return Wait(f"Waiting for your {_APPLIES[owner]}")

    def _why_not_ask(self, context: StepContext, cluster: Cluster) -> Wait | Back | None:
        """Asking is this step's write, so it waits for what the engine asks of one."""
        if cluster.busy:
            return Wait(f"{cluster.name} is busy")
        is_checked = context.run.has_fresh_checks(context.now)
        back = back_to_a_lapsed_hook(context) if is_checked else Back(WINDOW, "The checks are no longer fresh.")
        if back and context.progress.memo.get(OWNER_ASKED):
            self._withdraw(context, f"Do not apply now. {back.reason}")
        return back

    def _withdraw(self, context: StepContext, message: str) -> None:
        context.progress.memo.pop(OWNER_ASKED, None)
        context.transaction.alert(self.id, message)

    def before_asking(self, context: StepContext) -> StepResult | None:
        """The context may be a hook's. What has to outlast that step goes into this one's memo."""
        run, progress, memo = context.run, context.progress, context.run.progress(self.id).memo
        # An earlier release handed over one file, for one apply.
        if FIRST_PART not in context.plan.attachments or memo.get("prepared_at_check") == str(run.checked_at):
            return None
        found, progress.advice = _readiness(context), None
        if isinstance(found, Failed):
            return found
        if not (found.missing or found.settling_until):
            memo["prepared_at_check"] = str(run.checked_at)
            return None
        # A hook's step minds neither the window nor the time until it makes its call.
        if not run.fits_window(context.now):
            return Back(WINDOW, "The first part was not in force in time.")
        waited = context.now - max(filter(None, [run.checked_at, progress.resumed_at]), default=context.now)
        soon = context.now + min(max(waited / 10, _SOONEST), _LATEST)
        if found.settling_until and not found.missing:
            note = f"The first part's grants are settling until {found.settling_until:%H:%M} UTC"
            return Wait(note, min(found.settling_until, soon))
        lack, remedy = f"The first part is not in force: {found.in_words}", _remedy(context.plan, found)
        if waited >= _AWAITED_FOR:
            return needs_person(NOT_PREPARED, f"{lack}.", f"{remedy} Then resume, or abort.")
        progress.advice = f"Do not apply the second part yet. {remedy} The run notices."
        context.transaction.alert(progress.id, f"{lack}. {progress.advice}", NOT_PREPARED)
        return Wait(lack, soon)

    def watch_owner(self, context: StepContext) -> bool:
        _note_owners_work(context, self.sighted(context))
        return context.progress.touched

    def undo(self, context: StepContext) -> StepResult:
        result, cluster = super().undo(context), context.cluster()
        if isinstance(result, Done) and cluster.failed:
            return left(f"{cluster.name} is {cluster.condition}, and not converted. Whatever an apply did stays")
        called = [context.run.progress(step.id) for step in context.run.called_hooks(APPLY_HOOK)]
        if not (isinstance(result, Done) and called):
            return result
        until = max(hook.changed_at or context.now for hook in called) + _PIPELINE_STARTS_WITHIN
        if context.now < until:
            return Wait(f"A hook has asked for the conversion, so the run watches for it until {until:%H:%M} UTC")
        return left(
            f"A hook had asked for the conversion of {cluster.name}. Make sure that no pipeline still applies it, "
            "since nothing would then restart the cluster"
        )


def _note_owners_work(context: StepContext, cluster: Cluster) -> None:
    note_identity_change(context, cluster)
    if cluster.access.enable_vnet_integration:
        context.progress.count_as_written()
    elif not cluster.busy:
        # An apply that has failed may have taken its settings with it.
        context.nothing_was_written()


def _remedy(plan: Plan, found: Readiness) -> str:
    """The files stay as they were approved, so what has come up since is left to a person's judgment."""
    owner = plan.parameters["managed_by"]
    file = file_name("prepare", owner)
    listed = {body["id"].lower() for body in json.loads(plan.attachments[FIRST_PART])["resources"]}
    new = [lack.exactly for lack in found.missing if lack.id.lower() not in listed]
    told = [f"Apply the plan's {file} with your {_APPLIES[owner]} now."] if len(new) < len(found.missing) else []
    if new:
        told.append(f"This is not in {file}, so no approver has seen it. If it is right, add it yourself:")
        told.append(f"{some_of(new, between='; ')}.")
    return " ".join(told)


def _readiness(context: StepContext) -> Readiness | Failed:
    services, given, cluster = context.services, context.plan.parameters, context.cluster()
    inputs = PlanInputs(ArmCache(context.arm), services.kube, services.settings, context.now)
    vnet = inputs.arm_cache.get(VirtualNetwork, cluster.vnet_id or "")
    subnet = vnet.subnet(given["subnet_id"])
    if subnet and (kept := kept_for_another(subnet, cluster)):
        return needs_person("SubnetChanged", f"Subnet {subnet.name} cannot be used: {kept}.", "Abort, and plan again.")
    identity = choose_identity(inputs, cluster, vnet, given["identity_id"])
    return readiness(inputs, cluster, given["subnet_id"], subnet, identity)
