"""Which cluster is in which wave, and with what parameters. Worked out once, when the rollout starts."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cached_property

from activities.kit.parameters import BadParameter
from activities.kit.waivers import Waivers
from activities.runbooks.catalog import find_runbook
from shared.arm.cache import ArmCache
from shared.arm.quota import folded
from shared.arm.selection import interleaved, subscription_id, subscription_of
from shared.arm.views import Resource
from shared.models.failure import BadInput, CutoverError, NotFound
from shared.models.resource_id import CLUSTERS, ResourceId
from shared.models.rollout import Member, Wave
from shared.models.rollout_request import MAX_CLUSTERS, BadField, Choices, ParameterSets, RolloutRequest, WaveRequest
from shared.models.tags import has_tags, in_words
from shared.models.wave_rules import WaveRules

_SIDE_BY_SIDE = 16


def check_request(request: RolloutRequest) -> None:
    """What can be told without asking Azure."""
    with _field("runbook"):
        find_runbook(request.runbook)
    names: set[str] = set()
    for number, wave in enumerate(request.waves):
        if wave.name.casefold() in names:
            raise BadField("waves", number, "name", cause=f"an earlier wave is called {wave.name!r} too.")
        names.add(wave.name.casefold())
    _check_waivers(request, request)
    for reference, override in request.overrides.items():
        _check_waivers(request, override, "overrides", reference)
    _check_parameters(request)


def assign_members(request: RolloutRequest, arm_cache: ArmCache, now: datetime) -> tuple[list[Wave], list[Member]]:
    """A cluster is in the wave that lists it, or else in the first that selects it."""
    check_request(request)
    fleet = _Fleet(arm_cache)
    fleet.read_ahead(_subscriptions_named(request, fleet))
    chosen = _listed(request, fleet)
    taken = {cluster.id.lower() for clusters in chosen for cluster in clusters}
    for number, wave in enumerate(request.waves):
        if wave.window and wave.window.is_over(now):
            raise BadField("waves", number, "window", cause=f"it is over: it is {now:%Y-%m-%d %H:%M} UTC.")
        if not wave.clusters:
            chosen[number] = _selected(number, wave, fleet, taken)
            taken |= {cluster.id.lower() for cluster in chosen[number]}
    if len(taken) > MAX_CLUSTERS:
        raise BadField("waves", cause=f"they hold {len(taken):,} clusters, and a rollout takes {MAX_CLUSTERS:,}.")
    overrides = _overrides(request, fleet, taken)
    for number, entry in enumerate(request.by_tag):
        if not any(has_tags(cluster.tags, entry.tags) for clusters in chosen for cluster in clusters):
            raise BadField("by_tag", number, "tags", cause=f"no cluster of this rollout has {in_words(entry.tags)}.")
    members = [
        _member(request, overrides.get(cluster.id.lower()), cluster, number, index)
        for number, clusters in enumerate(chosen)
        for index, cluster in enumerate(clusters)
    ]
    waves = [
        Wave(**{name: getattr(wave, name) for name in WaveRules.model_fields}, counts={"pending": len(clusters)})
        for wave, clusters in zip(request.waves, chosen, strict=True)
    ]
    return waves, members


class _Fleet:
    def __init__(self, arm_cache: ArmCache) -> None:
        self.arm_cache = arm_cache

    def clusters_in(self, subscription: str) -> list[Resource]:
        return self.arm_cache.all(Resource, f"/subscriptions/{subscription}/providers/{CLUSTERS}")

    def read_ahead(self, subscriptions: Iterable[str]) -> None:
        """The caller's request waits for these lists. The cache keeps each one, or its error, for when it is needed."""
        with ThreadPoolExecutor(_SIDE_BY_SIDE) as threads:
            for subscription in set(subscriptions):
                threads.submit(self.clusters_in, subscription)

    @cached_property
    def everything(self) -> list[Resource]:
        """A subscription that fails to answer fails the whole, or the rollout would silently miss its clusters."""
        self.read_ahead(self.arm_cache.subscriptions())
        clusters = []
        for subscription in self.arm_cache.subscriptions():
            try:
                clusters += self.clusters_in(subscription)
            except CutoverError as error:
                if error.failure.status != 403:
                    raise
        return clusters

    @cached_property
    def _by_name(self) -> dict[str, list[Resource]]:
        found: dict[str, list[Resource]] = {}
        for cluster in self.everything:
            for name in (cluster.name, f"{cluster.id.split('/')[4]}/{cluster.name}"):
                found.setdefault(name.lower(), []).append(cluster)
        return found

    def named(self, reference: str) -> Resource:
        matches = [] if reference.startswith("/") else self._by_name.get(reference.lower(), [])
        cluster_id = matches[0].id if len(matches) == 1 else self.arm_cache.cluster_id(reference)
        try:
            return self.arm_cache.get(Resource, cluster_id)
        except NotFound:
            raise BadInput(f"There is no cluster {cluster_id}.") from None


def _subscriptions_named(request: RolloutRequest, fleet: _Fleet) -> Iterator[str]:
    """Those that the waves select from, or that a cluster's id names. A mistake is reported later, with its field."""
    for number, wave in enumerate(request.waves):
        with suppress(BadInput):
            yield from [] if wave.clusters else _subscriptions(number, wave, fleet)
        for reference in wave.clusters or []:
            with suppress(BadInput):
                yield ResourceId.parse(reference, CLUSTERS).subscription


def _listed(request: RolloutRequest, fleet: _Fleet) -> list[list[Resource]]:
    chosen: list[list[Resource]] = []
    wave_of: dict[str, str] = {}
    for number, wave in enumerate(request.waves):
        chosen.append([])
        subscriptions = _subscriptions(number, wave, fleet)
        for position, reference in enumerate(wave.clusters or []):
            with _field("waves", number, "clusters", position):
                cluster = fleet.named(reference)
                if earlier := wave_of.get(cluster.id.lower()):
                    raise BadInput(f"{cluster.name} is already listed, in wave {earlier}.")
                if not _meets(cluster, wave, subscriptions):
                    raise BadInput(f"{cluster.name} does not have this wave's tags, subscription or region.")
            wave_of[cluster.id.lower()] = wave.name
            chosen[-1].append(cluster)
    return chosen


def _selected(number: int, wave: WaveRequest, fleet: _Fleet, taken: set[str]) -> list[Resource]:
    subscriptions = _subscriptions(number, wave, fleet)
    searched = [cluster for found in subscriptions for cluster in fleet.clusters_in(found)]
    matching = [cluster for cluster in searched or fleet.everything if _meets(cluster, wave, subscriptions)]
    if not matching:
        raise BadField("waves", number, cause=f"no cluster that can be read matches wave {wave.name}.")
    left = sorted((cluster for cluster in matching if cluster.id.lower() not in taken), key=lambda found: found.id)
    if not left:
        # Its clusters would run under another wave's window and limits, which nobody means.
        raise BadField("waves", number, cause=f"every cluster that matches wave {wave.name} is already in another.")
    by_subscription = interleaved(left, lambda cluster: subscription_of(cluster.id))
    return interleaved(by_subscription, lambda cluster: folded(cluster.location))


def _subscriptions(number: int, wave: WaveRequest, fleet: _Fleet) -> list[str]:
    found = []
    for position, given in enumerate(wave.subscriptions or []):
        with _field("waves", number, "subscriptions", position):
            found.append(subscription_id(fleet.arm_cache, given))
    return list(dict.fromkeys(found))


def _meets(cluster: Resource, wave: WaveRequest, subscriptions: list[str]) -> bool:
    return (
        has_tags(cluster.tags, wave.tags or {})
        and (not subscriptions or subscription_of(cluster.id) in subscriptions)
        and (not wave.regions or folded(cluster.location) in map(folded, wave.regions))
    )


def _overrides(request: RolloutRequest, fleet: _Fleet, members: set[str]) -> dict[str, str]:
    """By a cluster's id, the name that its override is under."""
    found: dict[str, str] = {}
    for reference in request.overrides:
        with _field("overrides", reference):
            cluster = fleet.named(reference.strip())
            if cluster.id.lower() not in members:
                raise BadInput(f"{cluster.name} is in no wave.")
            if found.setdefault(cluster.id.lower(), reference) != reference:
                raise BadInput(f"{cluster.name} already has an override, under another name.")
    return found


def _member(request: RolloutRequest, reference: str | None, cluster: Resource, wave: int, index: int) -> Member:
    override = request.overrides[reference] if reference else Choices()
    sets: ParameterSets = {(): request.parameters, ("waves", wave): request.waves[wave].parameters}
    sets |= {("by_tag", at): it.parameters for at, it in enumerate(request.by_tag) if has_tags(cluster.tags, it.tags)}
    sets["overrides", reference or ""] = override.parameters
    parameters = {name: value for given in sets.values() for name, value in given.items()}
    waivers = Waivers.of(request).overridden_by(Waivers.of(override))
    try:
        find_runbook(request.runbook).parse(parameters, waivers).require_parameters()
    except BadParameter as error:
        # Each value is sound by itself, so this is a clash between several, and the last set has the last word.
        last = [path for path, given in sets.items() if given][-1]
        raise BadField(*last, "parameters", cause=f"for {cluster.name}: {error}") from None
    except BadInput as error:
        raise BadField("parameters", cause=f"for {cluster.name}: {error}") from None
    region = folded(cluster.location)
    return Member(
        wave=wave,
        index=index,
        cluster=cluster.id,
        region=region,
        tags=cluster.tags,
        parameters=parameters,
        waivers=waivers.waived,
        deferrals=waivers.deferred,
    )


def _check_waivers(request: RolloutRequest, own: Choices, *path: str) -> None:
    runbook = find_runbook(request.runbook)
    for name, reason in own.waivers.items():
        with _field(*path, "waivers", name):
            runbook.check_waivers(Waivers({name: reason}))
    for name, reason in own.deferrals.items():
        with _field(*path, "deferrals", name):
            runbook.check_waivers(Waivers(own.waivers, {name: reason}))


def _check_parameters(request: RolloutRequest) -> None:
    # Which of these sets meet depends on the cluster, so a fault between parameters is then left to `_member`.
    is_layered = bool(request.by_tag) or any(wave.parameters for wave in request.waves)
    for path, parameters in request.parameter_sets().items():
        try:
            find_runbook(request.runbook).parse(request.parameters | parameters, Waivers())
        except BadParameter as error:
            if error.names or not is_layered:
                raise BadField(*path, "parameters", *error.names, cause=str(error)) from None


@contextmanager
def _field(*path: str | int) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise BadField(*path, cause=str(error)) from None
