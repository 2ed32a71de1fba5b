"""Tries a hop on the server without storing anything.

`helm upgrade --dry-run=server` cannot: it stops at the first kind whose CRD is still to be applied.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from urllib.parse import quote

from activities.runbooks.capsule_upgrade import crds, rendered
from activities.runbooks.capsule_upgrade.charts.archive import Chart
from activities.runbooks.capsule_upgrade.charts.documents import unusable
from activities.runbooks.capsule_upgrade.helm.program import Helm
from activities.runbooks.capsule_upgrade.release import Site
from activities.runbooks.capsule_upgrade.schema import misfits
from shared.kube.client import Json, Kube
from shared.models.documents import dig
from shared.models.failure import CutoverError, Failure

CHECK = "dry-run-refused"


@dataclass(frozen=True)
class Refusal:
    object: str
    message: str
    # A chart's object is tried with another kind of patch than Helm sends, so its refusal may be wrong.
    certain: bool = True


def render(kube: Kube, helm: Helm, chart: Chart, values: Json, *, anew: bool) -> list[Json]:
    apis = [version["groupVersion"] for group in kube.get("/apis")["groups"] for version in group["versions"]]
    objects = helm.render(chart.archive, values, kube.get("/version")["gitVersion"], apis, anew=anew)
    if not all(dig(item, "apiVersion") and dig(item, "kind") and dig(item, "metadata", "name") for item in objects):
        raise unusable(f"Chart {chart.version} renders an object with no apiVersion, kind or name.")
    return objects


def webhook_service(objects: list[Json], site: Site) -> crds.Service:
    """The chart's CRDs name capsule-webhook-service in capsule-system, whatever the release is called."""
    named = Counter((hook.service.name, hook.service.port) for hook in rendered.webhooks(objects) if hook.service)
    for (name, port), _ in named.most_common(1):
        return crds.Service(namespace=site.namespace, name=name, port=port)
    raise unusable("The chart renders no webhook with a Service, so there is nothing for its CRDs to convert with.")


def try_crds(kube: Kube, chart: Chart, live: dict[str, Json], service: crds.Service) -> Iterator[Refusal]:
    for name, published in chart.crds.items():
        crd = crds.wanted(name, published, live, service)
        # A version that is still listed is the concern of `stored-versions`: an earlier hop may prune it.
        if name in live and set(crds.stored_versions(live[name])) <= set(crds.versions(crd)):
            failure = _refusal(lambda: kube.dry_run("replace", f"{crds.CRDS}/{name}", crd))  # noqa: B023
        else:
            crd["metadata"].pop("resourceVersion", None)
            failure = _refusal(lambda: kube.dry_run("create", crds.CRDS, crd))  # noqa: B023
        if failure:
            yield Refusal(f"CustomResourceDefinition {name}", f"Chart {chart.version}: {failure.message}")


@dataclass(frozen=True)
class ObjectTrial:
    kube: Kube
    site: Site
    chart: Chart
    # What the release has now.
    released: list[Json]
    # The release will have been uninstalled by then.
    anew: bool
    _served: dict[str, list[Json]] = field(default_factory=dict)

    def refusals(self, objects: list[Json]) -> Iterator[Refusal]:
        for item in objects:
            name = f"{item['kind']} {item['metadata']['name']}"
            own_kind = item["apiVersion"].startswith(f"{crds.GROUP}/")
            for cause in self._against_schema(item) if own_kind else self._on_server(item):
                yield Refusal(name, f"Chart {self.chart.version}: {cause}.", certain=False)

    def leftovers(self) -> Iterator[Refusal]:
        """Helm reads the old manifest too, and a cluster's upgrades may have removed a version that it names."""
        for item in self.released:
            if self._collection(item) is None:
                message = f"The release has it as {item['apiVersion']}, which is no longer served, so Helm would stop."
                yield Refusal(f"{item['kind']} {item['metadata']['name']}", f"{message} helm-mapkubeapis mends that.")

    def _against_schema(self, item: Json) -> Iterator[str]:
        api = item["apiVersion"].partition("/")[2]
        of_its_kind = (crd for crd in self.chart.crds.values() if dig(crd, "spec", "names", "kind") == item["kind"])
        if crd := next((crd for crd in of_its_kind if api in crds.versions(crd)), None):
            yield from misfits(item.get("spec"), crds.schema_of(crd, api), "spec")
        else:
            yield f"none of its CRDs has {item['apiVersion']}"

    def _on_server(self, item: Json) -> Iterator[str]:
        collection = self._collection(item)
        if collection is None:
            yield f"the cluster does not serve this kind in {item['apiVersion']}"
            return
        name = item["metadata"]["name"]
        path = f"{collection}/{quote(name, safe=':')}"
        is_hook = dig(item, "metadata", "annotations", "helm.sh/hook") is not None
        is_released = any((old["kind"], old["metadata"]["name"]) == (item["kind"], name) for old in self.released)
        if not (is_hook or is_released):
            present = self.kube.find(path)
            if present and not self.site.owns(present):
                yield "it exists and is not this release's, so Helm would refuse to take it over"
        if self.anew or is_hook:
            failure = _refusal(lambda: self.kube.dry_run("create", collection, item))
        else:
            failure = _refusal(lambda: self.kube.dry_run("apply", path, item))
        if failure:
            # The server's words quote the object, and so the user's values.
            by_policy = "denied" in failure.message
            yield "an admission policy denies it" if by_policy else f"the server refuses it ({failure.code})"

    def _collection(self, item: Json) -> str | None:
        root = f"/{'apis' if '/' in item['apiVersion'] else 'api'}/{quote(item['apiVersion'])}"
        if root not in self._served:
            self._served[root] = (self.kube.find(root) or {}).get("resources") or []
        for resource in self._served[root]:
            if resource["kind"] == item["kind"] and "/" not in resource["name"]:
                namespace = quote(dig(item, "metadata", "namespace") or self.site.namespace, safe="")
                return f"{root}{f'/namespaces/{namespace}' if resource['namespaced'] else ''}/{resource['name']}"
        return None


def _refusal(attempt: Callable[[], None]) -> Failure | None:
    """Raises for what says nothing about the object, such as a caller who may only read."""
    try:
        attempt()
    except CutoverError as error:
        failure = error.failure
        # The server says this only of an object that it has found valid.
        if failure.code == "KubernetesAlreadyExists":
            return None
        unentitled = failure.status in {401, 403} and not re.search("denied|exceeded quota|violates", failure.message)
        # Server-side apply answers 500 for a field of the wrong type.
        if not unentitled and (failure.kind != "retry" or "typed patch object" in failure.message):
            return failure
        if failure.status is None:
            raise
        where = failure.message.partition(": ")[0]
        raise CutoverError(failure.but(message=f"{where}, in a dry run.")) from None
    return None
