"""What the app is given: settings, a clock, a credential and a store. One set serves a whole process."""

import logging
import os
import socket
import threading
from collections.abc import Mapping
from pathlib import Path

from azure.core.credentials import AzureKeyCredential, TokenCredential

from shared.arm.client import Arm
from shared.clock import Clock, WallClock
from shared.events import Outbox
from shared.files import BadFile
from shared.kube.access import KubeAccess
from shared.models.site import Site, WrongSite
from shared.notify.notifier import Notifier
from shared.settings import Settings, inside_azure
from shared.site_file import WrongEntry, read_site
from shared.store.freezes import FreezeStore
from shared.store.heartbeats import HostHeartbeats
from shared.store.interface import Store, StoreUnavailable
from shared.store.label import label
from shared.store.rollouts import Rollouts
from shared.store.runs import RunStore
from shared.store.sqlite import SqliteStore

log = logging.getLogger(__name__)

# The Functions host does not promise to start its worker there.
_APP_FOLDER = Path(__file__).parent.parent


class Services:
    def __init__(
        self,
        settings: Settings,
        clock: Clock,
        credential: TokenCredential,
        store: Store,
        ca_file: str | None = None,
        *,
        site: Site | None = None,
        loopback_only: bool = False,
    ) -> None:
        """With `loopback_only`, the site file's other addresses are passed over."""
        self.settings = settings
        self.site = site or read_site(settings.site)
        self.loopback_only = loopback_only
        self.clock = clock
        self.arm = Arm(settings.arm_endpoint, credential, clock, ca_file, settings.subscriptions)
        self.kube = KubeAccess(self.arm, settings)
        self.outbox: Outbox | None = None
        if settings.event_topic:
            key = AzureKeyCredential(settings.event_topic_key) if settings.event_topic_key else None
            self.outbox = Outbox(store, settings.event_topic, key or credential, ca_file)
        publish = self.outbox.flush if self.outbox else None
        base_url = (settings.public_url or "").rstrip("/")
        self.notifier = Notifier(store, clock, self.site, base_url, loopback_only=loopback_only)
        nudge = self.notifier.nudge if self.notifier.is_wanted else None
        self.run_store = RunStore(store, clock, publish, nudge)
        self.rollouts = Rollouts(store, clock, publish, nudge)
        self.freezes = FreezeStore(store, clock)
        self.heartbeats = HostHeartbeats(store, _host_name(settings, store), WallClock())


def _host_name(settings: Settings, store: Store) -> str:
    """A state folder admits one `serve` at a time, so a new one on that folder is the same host."""
    if isinstance(store, SqliteStore) or inside_azure(os.environ):
        return ""
    return f"{socket.gethostname()}:{settings.state_dir.expanduser().resolve()}"


_lock = threading.Lock()
_current: Services | None = None


def install(services: Services | None) -> None:
    global _current
    _current = services


def current() -> Services:
    global _current
    with _lock:
        if _current is None:
            settings = Settings.from_environment(os.environ)
            _current = on_azure(settings, _site_or_its_mistake(settings))
        return _current


def _site_or_its_mistake(settings: Settings) -> Site:
    """An app that would not start could leave a cluster stopped. So it starts, and makes no new plan."""
    try:
        return read_site(settings.site and _APP_FOLDER / settings.site, os.environ)
    except BadFile as error:
        log.error("The site file is refused, and no new plan is made until it is put right: %s", error)
        return WrongSite(mistake=str(error), notify=error.notify if isinstance(error, WrongEntry) else [])


def on_azure(settings: Settings, site: Site | None = None) -> Services:
    site = site or read_site(settings.site, os.environ)
    credential = azure_credential(os.environ)
    store = open_store(settings, os.environ, credential)
    label(store, "Azure")
    return Services(settings, WallClock(), credential, store, site=site)


def azure_credential(environment: Mapping[str, str]) -> TokenCredential:
    """The app's managed identity in Azure and `az login` elsewhere. Never a chain that might pick another."""
    from azure.identity import AzureCliCredential, ManagedIdentityCredential

    if inside_azure(environment):
        return ManagedIdentityCredential(client_id=environment.get("AZURE_CLIENT_ID"))
    return AzureCliCredential(process_timeout=60)


def open_store(settings: Settings, environment: Mapping[str, str], credential: TokenCredential) -> Store:
    account = environment.get("AzureWebJobsStorage__accountName")
    endpoint = environment.get("AzureWebJobsStorage__tableServiceUri") or (
        account and f"https://{account}.table.core.windows.net"
    )
    connection = environment.get("AzureWebJobsStorage")
    if connection or endpoint:
        from shared.store.tables import TableStore

        if connection:
            return TableStore.from_connection_string(connection)
        return TableStore.from_endpoint(str(endpoint), credential)
    if inside_azure(environment):
        raise StoreUnavailable("Configure AzureWebJobsStorage: in Azure, a local file does not outlive its instance.")
    return SqliteStore(settings.state_dir.expanduser() / "runs.sqlite")
