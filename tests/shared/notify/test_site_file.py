"""`notify` in the site file, and what each command makes of a file that is wrong."""

import json

import pytest
import requests

from shared import services
from shared.files import BadFile
from shared.settings import Settings
from shared.site_file import read_site
from tests.support.programs import eventually, serving
from tests.support.terminal import terminal_on

SETTINGS = {"JUNK": "s3cr3t", "LOCKED": "@Microsoft.KeyVault(VaultName=ops;SecretName=LOCKED)"}


@pytest.mark.parametrize(
    ("entry", "mistake"),
    [
        ("url: slak://s3cr3t", "notify.1.url: it is not a URL that Apprise takes"),
        ("url: slack://s3cr3t", "notify.1.url: it is not a URL that Apprise takes"),
        ("url: ${setting:JUNK}", "notify.1.url: with JUNK filled in, it is not a URL"),
        ("url: ${setting:UNSET}", "notify.1.url: it refers to the setting UNSET, which is not set"),
        ("url: ${setting:LOCKED}", "notify.1.url: .* could not read from Key Vault"),
        ("url: json://s3cr3t/${ticket}", "notify.1.url: only .* can stand in it"),
        ("url: json://s3cr3t/${setting:JUNK", "notify.1.url: only .* can stand in it"),
        ("{url json://s3cr3t.example/a}", "notify.1: there is no such field. There are: url, kinds, tags"),
        ("{url: json://s3cr3t, kinds: [parkd]}", "notify.1.kinds.0: .*'parked'"),
        ("{url: json://s3cr3t, kinds: }", "notify.1.kinds: "),
    ],
)
def test_a_mistake_is_named_with_its_line_and_without_the_url(tmp_path, caplog, entry, mistake):
    (path := tmp_path / "site.yaml").write_text(f"notify:\n  - url: json://127.0.0.1\n  - {entry}\n")

    with pytest.raises(BadFile, match=f"line 3: {mistake}") as refusal:
        read_site(path, SETTINGS)

    assert "s3cr3t" not in f"{refusal.value}{caplog.text}"


def test_only_the_commands_that_need_the_file_mind_a_wrong_one(harness, shop, site, monkeypatch, capsys, tmp_path):
    app, path = harness(shop.lean()), site({"url": "slak://a"})
    app.open()
    monkeypatch.setenv("CUTOVER_SITE", str(path))
    monkeypatch.setattr("signal.signal", lambda *_: None)
    on_the_demo = ["vnet-integration", "shop-prod", "--world", "demo"]
    with terminal_on(app, monkeypatch, capsys) as cutover:
        assert cutover("status", app.id).status == 0
        monkeypatch.delenv("CUTOVER_URL")
        assert cutover("snapshot", "shop-prod", "--world", "demo", "-o", tmp_path / "world.json").status == 0
        doctor = cutover("doctor", "--world", "demo", "--json")
        commands = ["plan", *on_the_demo], ["rehearse", *on_the_demo], ["serve", "--port", 0, "--world", "demo"]
        refusals = [cutover(*command) for command in commands]

    [failed] = [check for check in doctor.json()["checks"] if not check["ok"]]
    assert (doctor.status, failed["name"], "line 4: notify.0.url" in failed["message"]) == (4, "site-file", True)
    assert [(result.status, "notify.0.url" in result.err) for result in refusals] == [(2, True)] * 3


def test_on_azure_the_file_is_found_in_the_package_and_links_go_to_the_app(site, monkeypatch):
    monkeypatch.setattr("shared.services._APP_FOLDER", site({"url": "json://127.0.0.1"}).parent)
    azure = {"CUTOVER_SITE": "site.json", "WEBSITE_HOSTNAME": "app.example", "WEBSITE_SITE_NAME": "app"}

    settings = Settings.from_environment(azure)

    assert (len(services._site_or_its_mistake(settings).notify), settings.public_url) == (1, "https://app.example")


def test_serve_sends_at_once_with_a_link_that_opens(site, webhooks, tmp_path):
    with serving(tmp_path, "--world", "demo", CUTOVER_SITE=str(site(webhooks.to("all")))) as server:
        request, user = {"runbook": "vnet-integration", "cluster": "shop-prod"}, {"X-Cutover-User": "requester"}
        run = requests.post(f"{server.url}/api/runs", json=request, headers=user, timeout=60).json()

        [message] = eventually(lambda: webhooks.taken["all"], "the message")

        link = f"{server.url}/api/console/runs/{run['id']}"
        assert link in json.dumps(message)
        assert requests.get(link, headers=user, timeout=60).status_code == 200
