"""Requests with headers of the test's own, and the list of routes as the app has registered them."""

import json
import re
from contextlib import closing, contextmanager
from datetime import timedelta

from aks_cutover.host.functions import discover
from aks_cutover.host.routes import dispatch
from tests.triggers.auth.issuer import Issuer
from triggers.auth.signing_keys import keys_for

SAME_ORIGIN = {"Sec-Fetch-Site": "same-origin"}


def send(harness, method, path, headers, body=None):
    content = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()
    return dispatch(harness.host, method, f"http://127.0.0.1/api/{path}", headers, content)


def open_rollout(harness, *waves, **request):
    """Lets it plan its first wave."""
    harness.rollout_id = harness.start({"runbook": "vnet-integration", "waves": waves} | request, "rollouts")
    return until_rollout(harness, lambda rollout: rollout.gate)


def until_rollout(harness, reached):
    def now():
        return harness.services.rollouts.rollout(harness.rollout_id)

    assert harness.host.run_until(lambda: reached(now()), timedelta(days=30)), now().reason
    return now()


def path_to(harness, template):
    """Of the night's run or rollout, where it has one."""
    record_id = getattr(harness, "rollout_id", "none") if "rollouts" in template else harness.id
    record_id = getattr(harness, "freeze_id", "none") if "freezes" in template else record_id
    return re.sub(r"\{\w+\}", "1", template.replace("{id}", record_id))


def registered_routes():
    triggers = [function.trigger for function in discover().values() if function.trigger["type"] == "httpTrigger"]
    return sorted((method, trigger["route"]) for trigger in triggers for method in trigger["methods"])


def behind_app_service(monkeypatch, enabled="True"):
    monkeypatch.setenv("WEBSITE_SITE_NAME", "cutover")
    monkeypatch.setenv("WEBSITE_AUTH_ENABLED", enabled)


@contextmanager
def tenant_on_loopback(folder, monkeypatch):
    # An earlier issuer may have had the same port.
    keys_for.cache_clear()
    with closing(Issuer(folder)) as issuer:
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", issuer.ca_file)
        yield issuer
