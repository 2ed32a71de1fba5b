"""What the approver should know, and no check can settle."""

from collections.abc import Iterator

from activities.kit.runbook import PlanDetails
from activities.runbooks.capsule_upgrade import rendered
from activities.runbooks.capsule_upgrade.hops import NEEDS_ITS_CA_KEY_FROM, crosses
from activities.runbooks.capsule_upgrade.snapshot import CapsuleSnapshot

# What Capsule has changed on purpose, and the run leaves so.
_NEWS = {
    "0.4.0": "From 0.4 the controller's image is ghcr.io/projectcapsule/capsule. A mirror has to have it.",
    "0.5.0": "From 0.5 the API version v1alpha1 is gone. Manifests and tools that use it fail.",
    "0.6.2": "From 0.6.2 the controller has no resource requests or limits, unless manager.resources sets them.",
    "0.13.0": "In the hop to 0.13 Helm deletes the webhooks, and the new controller registers its own. "
    "Nothing enforces the Tenants' rules in between.",
    NEEDS_ITS_CA_KEY_FROM: "From 0.13.2 Capsule does not start on a certificate that it made before 0.13. Unless "
    "cert-manager looks after it, the run takes the old CA out of the Secret, and Capsule makes a new one.",
}


def details_of(snapshot: CapsuleSnapshot) -> PlanDetails:
    return PlanDetails(snapshot.installed.site.model_dump(), list(_notes(snapshot)))


def _notes(snapshot: CapsuleSnapshot) -> Iterator[str]:
    yield f"Capsule goes from {' to '.join([snapshot.version, *snapshot.stops])}, and is down once in each hop."
    if snapshot.owner == "none":
        yield "No owner is said to revert this. One that pins the chart's version would try the old chart, and fail."
    else:
        yield (
            f"If its owner, {snapshot.owner}, also deploys this release, it would try the old chart on the new CRDs "
            "and fail half way. Set the chart's version there to "
            f"{snapshot.parameters.chart_for(snapshot.target)} after the run."
        )
    if any(carried.changes for carried in snapshot.values.values()):
        yield "The run changes the release's values, as its steps say. Copy `helm get values` to where you keep them."
    yield "The old CRDs cannot be put back. From the scale-down until Capsule is back, the run cannot pause or abort."
    if snapshot.has_charts:
        images = f"these images, which they need while Capsule is down: {', '.join(dict.fromkeys(_images(snapshot)))}"
        yield f"No read can tell whether the nodes can pull {images}."
    if any(hop.reinstalls for hop in snapshot.hops.values()):
        yield "Between the uninstall and the install there are no webhooks, so nothing enforces the Tenants' rules."
    yield from (news for version, news in _NEWS.items() if crosses(snapshot.version, snapshot.target, version))


def _images(snapshot: CapsuleSnapshot) -> Iterator[str]:
    revision = snapshot.installed.revision
    for stop, hop in snapshot.hops.items():
        if hop.reinstalls:
            yield from rendered.images(revision.hooks(), {"pre-delete", "post-delete"}, revision.values)
        events = {f"{when}-{'install' if hop.reinstalls else 'upgrade'}" for when in ("pre", "post")}
        yield from rendered.images(snapshot.trials[stop].value.objects, events, snapshot.values[stop].values)
