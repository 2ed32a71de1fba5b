"""Takes the addresses out of the cloud provider's hands."""

from typing import Any

from activities.kit.context import StepContext
from activities.kit.results import Change, Done, StepResult, left
from activities.kit.step import Needs, Step, Write, Writes
from activities.runbooks.protect_public_ip import ownership
from activities.runbooks.protect_public_ip.annotations import seconds_for
from activities.runbooks.protect_public_ip.move import read_services, stays_moved
from shared.arm import writes
from shared.arm.client import Json
from shared.arm.permissions import Need
from shared.arm.public_ip import PUBLIC_IPS, PublicIp
from shared.models.resource_id import last_segment


class Untag(Step, frozen=True):
    kind = "untag"
    title = "Remove the provider's ownership tags from {self.address_ids:name}"
    effect = "undoable"
    in_window = True

    address_ids: list[str]
    services: list[str]

    def expected_seconds(self) -> int:
        return seconds_for(len(self.address_ids))

    def rights(self, snapshot: Any) -> Needs:
        return (Need(f"{PUBLIC_IPS}/write", address.id, "remove the tags") for address in snapshot.tagged)

    def writes(self, snapshot: Any) -> Writes:
        return (Write(address.id) for address in snapshot.tagged)

    def look(self, context: StepContext) -> StepResult:
        for address_id in self.address_ids:
            address = context.read(PublicIp, address_id)
            if (wanted := ownership.disowned(address.tags)) != address.tags:
                removed = {key: value for key, value in address.tags.items() if (key, value) not in wanted.items()}
                change = {"removed": removed, "added": sorted(wanted.keys() - address.tags.keys())}
                return _tagging(context, f"Untag {address}", address, wanted, {address_id: change})
        return Done("The provider's tags are gone, and all others are kept")

    def undo(self, context: StepContext) -> StepResult:
        staying, cluster = stays_moved(context).address_ids, context.cluster_if_there()
        moved, unused, gone = [], [], []
        for address_id, change in context.progress.memo.items():
            if cluster is None or address_id.lower() in staying:
                moved.append(last_segment(address_id))
                continue
            address = context.find(PublicIp, address_id)
            if address is None:
                gone.append(last_segment(address_id))
                continue
            wanted = {key: value for key, value in address.tags.items() if key not in change["added"]}
            wanted |= change["removed"]
            if wanted == address.tags:
                continue
            services = [found for name, found in read_services(context, cluster).items() if name in self.services]
            if any(service.uses(address, cluster.node_resource_group) for service in services):
                return _tagging(context, f"Put the tags back on {address}", address, wanted, {})
            unused.append(str(address))
        kept = {
            "The address {} stays untagged, or the provider would take it for its own": moved,
            "No Service uses {} now. It stays untagged, or the provider would delete it": unused,
            "The address {} is no longer where it was, so its tags cannot be put back": gone,
        }
        said = ". ".join(words.format(", ".join(names)) for words, names in kept.items() if names)
        return left(said) if said else Done("The ownership tags are back")


def _tagging(context: StepContext, summary: str, address: PublicIp, tags: ownership.Tags, remember: Json) -> Change:
    return Change(summary, writes.set_tags(context.arm, address.body, dict(tags)), remember)
