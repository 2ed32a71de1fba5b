"""Points the app at a simulator. The app cannot tell: it only gets another endpoint, credential and clock."""

from contextlib import suppress
from pathlib import Path

from aks_cutover.simulator.cloud import TOPIC
from aks_cutover.simulator.control_plane import programs
from aks_cutover.simulator.server import Simulator
from aks_cutover.simulator.tokens import SimulatedCredential
from shared.chart_sources import allowed_places
from shared.clock import Clock
from shared.probing import is_allowed
from shared.services import Services
from shared.settings import Settings
from shared.store.interface import Store
from shared.store.sqlite import SqliteStore

_LOOPBACK = ("127.0.0.1", "localhost")


def simulated_services(
    simulator: Simulator,
    settings: Settings,
    clock: Clock,
    store: Store | None = None,
    credential: SimulatedCredential | None = None,
) -> Services:
    # A snapshot has real clusters' names, so every way out to the real ones is closed.
    closed = {"arm_endpoint": simulator.url, "kubeconfig": None, "kube_proxy": None, "event_topic_key": None}
    closed["probe_hosts"] = ",".join(host for host in _LOOPBACK if is_allowed(f"http://{host}", settings.probe_hosts))
    places = allowed_places(settings.chart_sources)
    closed["chart_sources"] = ",".join(entry for entry, place in places.items() if place.is_local)
    helm: dict[str, Path] = {}
    with suppress(programs.ControlPlaneUnavailable):
        helm["helm_path"] = settings.helm_path or Path(programs.find("helm"))
    closed["banner"] = "Simulated: nothing here touches Azure."
    topic = {"event_topic": f"{simulator.url}{TOPIC}"} if settings.event_topic else {}
    return Services(
        settings.model_copy(update=closed | topic | helm),
        clock,
        credential or SimulatedCredential(),
        store or SqliteStore(),
        simulator.ca_file,
        loopback_only=True,
    )
