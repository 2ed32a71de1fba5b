"""What a rendered chart says of its webhooks and its images."""

from collections.abc import Iterable, Iterator

from activities.runbooks.capsule_upgrade.values import value_at
from shared.kube.admission import Webhook
from shared.kube.client import Json
from shared.models.documents import dig

_IMAGE_VALUES = [
    f"{image}.{part}"
    for image in ("manager.image", "jobs.image", "global.jobs.kubectl.image")
    for part in ("repository", "registry", "tag")
]


def webhooks(objects: Iterable[Json]) -> Iterator[Webhook]:
    """From 0.13 they are in the configuration, and the controller registers them."""
    for item in objects:
        yield from map(Webhook.of, item.get("webhooks") or [])
        for kind in ("validating", "mutating") if item["kind"] == "CapsuleConfiguration" else ():
            listed = value_at(item, f"spec.admission.{kind}") or {}
            client = {"clientConfig": listed.get("client") or {}}
            yield from (Webhook.of(webhook | client) for webhook in listed.get("webhooks") or [])


def images(objects: Iterable[Json], events: set[str], values: Json) -> Iterator[str]:
    """Of workloads, and of the hooks for these events. What the release's values give is shown by its key."""
    given = {str(value): path for path in _IMAGE_VALUES if (value := value_at(values, path))}
    for item in objects:
        hook = dig(item, "metadata", "annotations", "helm.sh/hook")
        if hook is None or events & set(hook.replace(" ", "").split(",")):
            for container in value_at(item, "spec.template.spec.containers") or []:
                yield _masked(str(container.get("image")), given)


def _masked(image: str, given: dict[str, str]) -> str:
    for value in sorted(given, key=len, reverse=True):
        if value in image:
            return f"<{given[value]}>".join(_masked(part, given) for part in image.split(value))
    return image
