"""The site file, and whether its destinations take their messages."""

from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from activities.doctor.check import FIX_THE_STORE, DoctorCheck, Unwell, examine
from shared.files import BadFile
from shared.models.site import Site, WrongSite
from shared.notify.outbox import DestinationOutbox
from shared.services import Services
from shared.site_file import read_site
from shared.store import records
from shared.text import counted, duration

# Longer than a wave's messages gather, and than two rounds of the watchdog.
_BACKING_UP_AFTER = timedelta(minutes=15)
_PUT_RIGHT = "Put that right in the file that CUTOVER_SITE names."


def check_site_file(path: Path | None) -> list[DoctorCheck]:
    """The one on this machine, which need not have the settings that it refers to."""

    def read() -> str:
        try:
            return f"{path} has {_contents(read_site(path))}."
        except BadFile as error:
            raise Unwell(str(error), _PUT_RIGHT) from None

    return [examine("site-file", read, _PUT_RIGHT)] if path else []


def check_site(app: Services) -> list[DoctorCheck]:
    if app.settings.site is None:
        return []
    return [
        examine("site", partial(_site, app), FIX_THE_STORE),
        *(
            examine(outbox.label.replace(".", ":"), partial(_outbox, outbox, app.clock.now()), FIX_THE_STORE)
            for outbox in app.notifier.outboxes.values()
        ),
    ]


def _site(app: Services) -> str:
    if isinstance(app.site, WrongSite):
        fix = "Put it right, and deploy again. Until then no new plan is made, and notifications may be held back."
        raise Unwell(app.site.mistake, fix)
    keys = (item.key for item in records.scan_all(app.run_store.store, records.MESSAGES))
    left = sum(key.split(":")[1] not in app.notifier.outboxes for key in keys)
    more = f" It keeps {counted(left, 'message')} for destinations that were removed." if left else ""
    return f"The app's site file has {_contents(app.site)}.{more}"


def _outbox(outbox: DestinationOutbox, now: datetime) -> str:
    waiting = [message for _, message in outbox.waiting()]
    if not waiting:
        return f"No message waits for {outbox.label}."
    age, trouble = now - waiting[0].at, waiting[0].trouble
    said = f"{outbox.label} has yet to take {counted(len(waiting), 'message')}"
    said += f", the oldest from {duration(max(0, age.total_seconds()))} ago."
    if trouble or age > _BACKING_UP_AFTER:
        fix = (
            "Check its URL, and that the app can reach it. The messages go out once it answers, or its URL is changed."
        )
        raise Unwell(f"{said} {trouble or ''}".strip(), fix)
    return said


def _contents(site: Site) -> str:
    hooks, destinations = counted(len(site.hooks), "hook"), counted(len(site.notify), "destination")
    return f"{hooks}, {destinations} and {counted(len(site.owners), 'owner rule')}"
