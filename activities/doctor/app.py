"""What only the app can tell about itself: its store, its watchdog and its rights."""

from functools import cache, partial
from uuid import uuid4

from activities.doctor.account import usable_subscriptions
from activities.doctor.check import FIX_THE_STORE, DoctorCheck, Unwell, examine
from activities.doctor.site import check_site
from activities.runbooks.catalog import RUNBOOKS
from shared.arm.cache import ArmCache
from shared.arm.cluster import Cluster
from shared.arm.views import Permission
from shared.models.resource_id import CLUSTERS
from shared.roles import role_files
from shared.services import Services
from shared.store.heartbeats import GONE_AFTER, HostHeartbeats
from shared.store.interface import Store, Write
from shared.text import counted, duration, some_of

_ASSIGN = (
    "Have the runbook in RUNBOOKS and the subscription in SUBSCRIPTIONS, and run `azd up`. A new role can take ten "
    "minutes to come into force. Under `serve`, the rights are those of your `az login`."
)


def check_app(app: Services) -> list[DoctorCheck]:
    arm_cache, subscriptions = ArmCache(app.arm), cache(lambda: usable_subscriptions(app.arm))

    def rights_for(runbook: str) -> str:
        return rights(arm_cache, subscriptions(), runbook)

    return [
        examine("store", lambda: store(app.run_store.store), FIX_THE_STORE),
        examine("watchdog", lambda: watchdog(app.heartbeats), FIX_THE_STORE),
        *check_site(app),
        *(
            examine(f"rights:{runbook}", partial(rights_for, runbook), _ASSIGN)
            for runbook in app.settings.assigned_roles or RUNBOOKS
        ),
    ]


def store(records: Store) -> str:
    key, value = f"doctor:{uuid4().hex}", uuid4().hex
    version = records.commit([Write(key, value)])[key]
    try:
        found = [item.value for item in records.scan(key)]
    finally:
        records.commit([Write(key, None, version)])
    if found != [value]:
        raise Unwell("A record that had just been written could not be read back.", FIX_THE_STORE)
    return "A record was written, read back and deleted."


def watchdog(heartbeats: HostHeartbeats) -> str:
    look_for = 'Look for the cause in the app\'s log: `requests | where name == "watchdog"` lists its rounds.'
    last = heartbeats.last_round()
    if last is None:
        raise Unwell(
            "The watchdog has never finished a round, so a lost run would not be taken up.",
            f"It runs every five minutes, so after a deployment wait that long. {look_for}",
        )
    age = heartbeats.age_of(last)
    if age > GONE_AFTER:
        raise Unwell(
            f"The watchdog last finished a round {duration(age.total_seconds())} ago, and should every five minutes.",
            f"Check that the function `watchdog` is not disabled, and restart the app. {look_for}",
        )
    if last.failed:
        raise Unwell(f"The watchdog's last round could not look after {some_of(last.failed)}.", look_for)
    return f"The watchdog finished a round in the last {duration(age.total_seconds())}."


def rights(arm_cache: ArmCache, subscriptions: list[str], runbook: str) -> str:
    """At each subscription, which is where the deployment assigns roles."""
    role = role_files().get(runbook)
    if role is None:
        raise Unwell(
            f"CUTOVER_ASSIGNED_ROLES names {runbook[:100]!r}, and there is no such role.",
            f"Name only these: {', '.join(role_files())}.",
        )
    gaps = []
    for subscription in subscriptions:
        providers = f"/subscriptions/{subscription}/providers"
        held = arm_cache.all(Permission, f"{providers}/Microsoft.Authorization/permissions")
        lacking = [action for action in role.actions if not any(given.allows(action) for given in held)]
        data = [action for action in role.data_actions if not any(given.allows_data(action) for given in held)]
        if data and not lacking and any(map(_has_azure_rbac, arm_cache.all(Cluster, f"{providers}/{CLUSTERS}"))):
            lacking = data
        if lacking:
            gaps.append(f"In {subscription} the app lacks {some_of(lacking, 5)}.")
    if gaps:
        raise Unwell(some_of(gaps, 5, " "), _ASSIGN)
    return f"The app has what this runbook needs in {counted(len(subscriptions), 'subscription')}."


def _has_azure_rbac(cluster: Cluster) -> bool:
    """No other cluster asks Azure about data actions."""
    return any(name.lower() == "enableazurerbac" and value for name, value in (cluster.aad_profile or {}).items())
