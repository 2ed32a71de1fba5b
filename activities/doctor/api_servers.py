"""Whether the app reaches each cluster's API server, a page of clusters at a time."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from time import monotonic

from activities.doctor.account import usable_subscriptions
from activities.doctor.check import TIMED_OUT, DoctorCheck, Unwell, examine
from shared import deadline
from shared.arm.cache import ArmCache
from shared.arm.cluster import Cluster
from shared.models.failure import CutoverError
from shared.models.resource_id import CLUSTERS
from shared.services import Services
from shared.store.runs import Page
from shared.text import short_name

_SIDE_BY_SIDE = 16
# The command waits two minutes for an answer.
_PAGE_SECONDS = 75
_NEEDS_ROLE = "Give the app a runbook's role in that subscription. The checks of its rights say what it lacks."


def check_api_servers(app: Services, skip: int, limit: int) -> Page[DoctorCheck]:
    """A subscription whose clusters cannot be listed takes the place of one cluster."""
    subjects = _clusters(app)
    ends_at = monotonic() + _PAGE_SECONDS

    def check(subject: Cluster | DoctorCheck) -> DoctorCheck:
        if isinstance(subject, DoctorCheck):
            return subject
        with deadline.within(ends_at - monotonic()):
            return examine(f"api-server:{short_name(subject.id)}", lambda: _reach(app, subject), _NEEDS_ROLE)

    with ThreadPoolExecutor(_SIDE_BY_SIDE) as threads:
        checks = list(threads.map(check, subjects[skip : skip + limit]))
    return Page(checks, str(skip + limit) if skip + limit < len(subjects) else None)


def _clusters(app: Services) -> list[Cluster | DoctorCheck]:
    try:
        subscriptions = usable_subscriptions(app.arm)
    except (Unwell, CutoverError) as error:
        return [_unlisted("any subscription", error)]

    def listed(subscription: str) -> Sequence[Cluster | DoctorCheck]:
        try:
            found = ArmCache(app.arm).all(Cluster, f"/subscriptions/{subscription}/providers/{CLUSTERS}")
        except CutoverError as error:
            return [_unlisted(subscription, error)]
        return sorted(found, key=lambda cluster: cluster.id.lower())

    with ThreadPoolExecutor(_SIDE_BY_SIDE) as threads:
        return [subject for subjects in threads.map(listed, subscriptions) for subject in subjects]


def _unlisted(where: str, error: Exception) -> DoctorCheck:
    message = f"The clusters of {where} could not be listed. {error}"
    return DoctorCheck(name="api-server:unlisted", ok=False, message=message, fix=_NEEDS_ROLE)


def _reach(app: Services, cluster: Cluster) -> str:
    if cluster.down:
        raise Unwell(
            f"{cluster.name} is {cluster.condition}, so its API server could not be tried.",
            "Run `doctor` again while it is running, before you start a run on it.",
        )
    with app.kube.connect(cluster) as kube:
        try:
            kube.probe()
        except CutoverError as error:
            if error.failure.code == TIMED_OUT:
                raise
            raise Unwell(str(error), _way_in(cluster, error)) from None
    return f"The API server of {cluster.name} answers."


def _way_in(cluster: Cluster, error: CutoverError) -> str:
    if error.failure.status in {401, 403}:
        return "It turns the app's sign-in away. Check the cluster's tenant, and any context in CUTOVER_KUBECONFIG."
    if cluster.access.enable_private_cluster:
        return "It is private. Deploy with a SUBNET_ID that has a route to it and a link to its private DNS zone."
    if cluster.access.authorized_ip_ranges:
        return "Deploy with a SUBNET_ID that has a NAT gateway, and add that address to its authorized IP ranges."
    return "Check the cluster's health, and that the app's network lets port 443 out."
