"""The two changes to the Services: which address to use, and where to look for it."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field

from activities.kit.context import StepContext
from activities.kit.results import Change, Done, StepResult, left, needs_person
from activities.kit.step import PartStep, Step
from activities.runbooks.protect_public_ip.move import read_services, stays_moved
from shared.kube.services import GROUP, Service, path_of, plain
from shared.models.requests import LeftOutIfEmpty


def seconds_for(writes: int) -> int:
    """For a step with one quick write an object. Less than a minute is not worth counting against the window."""
    return writes // 10 * 60


class Annotate(Step, frozen=True):
    """One patch a Service. The memo keeps what each had before, and which object that was."""

    effect = "undoable"
    in_window = True

    def wanted(self) -> dict[str, dict[str, str]]:
        raise NotImplementedError

    def refusal(self, name: str, service: Service | None) -> StepResult | None:
        """Why this Service must not be annotated after all."""
        raise NotImplementedError

    def expected_seconds(self) -> int:
        return seconds_for(len(self.wanted()))

    def look(self, context: StepContext) -> StepResult:
        services, refused = read_services(context, context.cluster()), None
        for name, annotations in self.wanted().items():
            service = services.get(name)
            if refusal := self.refusal(name, service):
                # The others go first, or they would wait half done for a person.
                refused = refused or refusal
            elif service and not annotations.items() <= service.annotations.items():
                former = {key: service.annotations.get(key) for key in annotations}
                remember = {name: {"uid": service.metadata.get("uid"), "annotations": former}}
                return _patching(context, f"Annotate Service {name}", service, annotations, remember)
        return refused or Done(f"Annotated {', '.join(self.wanted())}")

    def undo(self, context: StepContext) -> StepResult:
        staying = stays_moved(context).services
        moved, anew = [name for name in self.wanted() if name in staying], []
        others = {name: before for name, before in context.progress.memo.items() if name not in staying}
        services = read_services(context, context.cluster()) if others else {}
        for name, before in others.items():
            service = services.get(name)
            if service is None:
                continue
            if self.stays_on(service, before["uid"]):
                anew.append(name)
                continue
            ours = [key for key, value in self.wanted()[name].items() if service.annotations.get(key) == value]
            former = {key: before["annotations"][key] for key in ours}
            if any(service.annotations[key] != value for key, value in former.items()):
                return _patching(context, f"Take the annotations off Service {name}", service, former, {})
        kept = [f"The annotations of {', '.join(moved)} stay, since the address has moved"] if moved else []
        kept += [f"Service {', '.join(anew)} has been made anew, and keeps its pin"] if anew else []
        return left(". ".join(kept)) if kept else Done("This run's annotations are taken back")

    def stays_on(self, service: Service, annotated_uid: str | None) -> bool:
        return False


class Pin(Annotate, frozen=True):
    kind = "pin"
    title = "Pin the address by name, for each IP family, on {self.names}"

    # By Service.
    names: dict[str, dict[str, str]]
    addresses: list[str]
    # By Service, which of those it may be on, unless the Services all share theirs.
    own: Annotated[dict[str, list[str]], LeftOutIfEmpty] = Field(default_factory=dict)

    def wanted(self) -> dict[str, dict[str, str]]:
        return self.names

    def refusal(self, name: str, service: Service | None) -> StepResult | None:
        approved = set(map(plain, self.own.get(name, self.addresses)))
        if service is None or not set(service.addresses.values()) <= approved:
            message = f"Service {name} is gone, or is no longer on the address that was approved."
            return needs_person("ServiceChanged", message, "Put it back and resume, or abort and plan again.")
        return None

    def stays_on(self, service: Service, annotated_uid: str | None) -> bool:
        # A Service that has been re-created has another generated name, so without the pin it gets a new address.
        return service.metadata.get("uid") != annotated_uid


class AnnotateGroup(Annotate, PartStep, frozen=True):
    kind = "annotate_group"
    title = "Point {self.names} at the resource group {self.group}"
    by_hand = f"Set {GROUP} on each Service, then resume. Until then the provider cannot sync them."

    group: str
    # By Service, as `pin` has left them.
    names: dict[str, dict[str, str]]

    def wanted(self) -> dict[str, dict[str, str]]:
        return {name: {GROUP: self.group} for name in self.names}

    def refusal(self, name: str, service: Service | None) -> StepResult | None:
        if service and not self.names[name].items() <= service.annotations.items():
            return needs_person(
                "PinGone",
                f"Service {name} has lost its pin. With the group alone, the provider would make a new address.",
                f"Annotate it with {self.names[name]}, commit that where it is deployed from, and resume.",
            )
        return None


def _patching(
    context: StepContext,
    summary: str,
    service: Service,
    annotations: Mapping[str, str | None],
    remember: dict[str, Any],
) -> Change:
    def patch() -> None:
        # With the version in it, the patch is refused if the Service has changed since it was looked at.
        seen = {key: value for key, value in service.metadata.items() if key == "resourceVersion"}
        with context.services.kube.connect(context.cluster()) as kube:
            kube.patch(path_of(service.name), {"metadata": {"annotations": dict(annotations), **seen}})

    return Change(summary, patch, remember)
