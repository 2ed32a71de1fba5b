"""Capsule as it was before a hop, in records that fit the store. Only here do the user's values rest."""

import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

from pydantic import BaseModel, Field

from activities.kit.context import StepContext
from activities.runbooks.capsule_upgrade import crds
from activities.runbooks.capsule_upgrade.helm.releases import Release, Revision
from activities.runbooks.capsule_upgrade.namespaces import Namespace
from shared.kube.client import Json
from shared.models.failure import CutoverError

# A record holds 900 kB compressed, and the records of one commit 4 MB in base64.
_PAGE_BYTES = 800_000
MAX_COMPRESSED_BYTES = 2_500_000


class Objects(BaseModel):
    """`kubectl` reads this as it is."""

    apiVersion: str = "v1"
    kind: str = "List"
    items: list[Json]


class HelmRelease(BaseModel):
    revision: int
    chart_version: str
    app_version: str
    values: Json = Field(repr=False)
    # Of a later revision that failed or never ended.
    abandoned_values: Json | None = Field(repr=False)
    # The Secrets that an uninstall has to remove.
    secrets: list[str]
    # How many records each resource takes.
    pages: dict[str, int]


@dataclass(frozen=True)
class Backup:
    context: StepContext
    version: str

    def take(self, release: Release, deployed: Revision, objects: dict[str, list[Json]]) -> None:
        """`objects` are by the name of their resource."""
        paged = {name: list(_pages(items)) for name, items in objects.items()}
        kept = {"helm.sh/resource-policy": "keep"}.items()
        records: dict[str, BaseModel] = {
            self._name("release"): HelmRelease(
                revision=deployed.number,
                chart_version=deployed.chart["version"],
                app_version=deployed.app_version,
                values=deployed.values,
                abandoned_values=None if release.latest is deployed else release.latest.values,
                secrets=[
                    item["metadata"]["name"]
                    for item in deployed.objects()
                    if item["kind"] == "Secret" and not kept <= (item["metadata"].get("annotations") or {}).items()
                ],
                pages={name: len(pages) for name, pages in paged.items()},
            )
        }
        for name, pages in paged.items():
            records |= {self._page(name, number): Objects(items=page) for number, page in enumerate(pages, 1)}
        size = sum(len(zlib.compress(record.model_dump_json().encode())) for record in records.values())
        if size > MAX_COMPRESSED_BYTES:
            message = f"The backup has {size:,} bytes compressed, and the store takes {MAX_COMPRESSED_BYTES:,}."
            raise CutoverError.of("BackupTooLarge", message, by_hand="Abort, and upgrade by hand.")
        for name, record in records.items():
            self.context.keep(name, record)

    def release(self) -> HelmRelease:
        return self.context.kept(self._name("release"), HelmRelease)

    def tenants(self) -> dict[str, Json]:
        return self._objects(crds.TENANTS)

    def configurations(self) -> dict[str, Json]:
        return self._objects(crds.CONFIGURATIONS)

    def namespaces(self) -> dict[str, Namespace]:
        """Empty in a backup that an earlier release took."""
        return {name: Namespace(item) for name, item in self._objects("namespaces").items()}

    def _objects(self, resource: str) -> dict[str, Json]:
        numbers = range(1, self.release().pages.get(resource, 0) + 1)
        pages = [self.context.kept(self._page(resource, number), Objects) for number in numbers]
        return {item["metadata"]["name"]: item for page in pages for item in page.items}

    def _page(self, resource: str, number: int) -> str:
        return self._name(f"{resource.partition('.')[0]}-{number}")

    def _name(self, part: str) -> str:
        return f"before-{self.version}-{part}"


def _pages(items: list[Json]) -> Iterator[list[Json]]:
    page: list[Json] = []
    size = 0
    for whole in items:
        item = whole | {
            "metadata": {name: value for name, value in whole["metadata"].items() if name != "managedFields"}
        }
        length = len(json.dumps(item))
        if page and size + length > _PAGE_BYTES:
            yield page
            page, size = [], 0
        page.append(item)
        size += length
    if page:
        yield page
