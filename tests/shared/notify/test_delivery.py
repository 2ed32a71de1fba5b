"""Nothing is lost, nobody waits for a destination, and no URL gets out."""

import email
import email.policy
import logging
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from aks_cutover.host.rehearsal import REQUESTER
from shared import services
from shared.models.destination import Destination
from shared.models.notice import Message
from shared.notify import sending
from shared.settings import Settings
from shared.store import records
from shared.store.sqlite import SqliteStore
from tests.support.harness import START
from tests.support.programs import eventually
from tests.support.receivers import Webhooks, mail_server
from tests.support.worlds import CLUSTER

SECRET = "s3cr3t-t0ken"
ASKED = "Approval wanted: shop/shop-prod"


@pytest.fixture(autouse=True)
def lean(shop):
    shop.lean()


def doctor(app):
    checks = app.call("GET", "doctor").json()["checks"]
    return {check["name"]: check for check in checks if check["name"].startswith(("site", "notify"))}


def ask_for_something(app, words):
    app.services.run_store.change(app.id, lambda transaction: transaction.alert("plan", words, "Asked"))


def test_one_that_hangs_or_fails_holds_up_nobody_and_gets_everything_later(
    shop, harness, site, webhooks, monkeypatch, caplog
):
    monkeypatch.setattr("shared.notify.notifier._PATIENCE", 0)
    monkeypatch.setenv("TOKEN", SECRET)
    shop.cluster["tags"] = {"cutover-managed-by": "terraform"}
    caplog.set_level(logging.DEBUG)
    webhooks.answers = {"hangs": "hang", "fails": 503, "moved": 302}
    names = [f"hangs/{SECRET}?rto=600", "fails/${setting:TOKEN}", "moved", f"well/{SECRET}"]
    app = harness(site=site(*map(webhooks.to, names)))
    app.terraform_apply(app.open(), ["first"])

    assert app.finish().state == "succeeded"
    eventually(lambda: len(webhooks.taken["well"]) == 2 and doctor(app)["notify:3"]["ok"], "the one that is well")
    eventually(lambda: "302" in doctor(app)["notify:2"]["message"] and "503" in caplog.text, "the failures")
    checks, stored = doctor(app), str(app.services.run_store.store.scan("", limit=10_000))
    webhooks.answers.clear()
    app.services.notifier.finish()

    assert [check["ok"] for check in checks.values()] == [True, False, False, False, True]
    assert "notify.0 has yet to take 2 messages" in checks["notify:0"]["message"]
    for name in ("hangs", "fails", "moved", "well"):
        assert webhooks.titles(name) == [ASKED, "Action needed: shop/shop-prod"]
    assert checks["site"]["message"] == "The app's site file has 0 hooks, 4 destinations and 0 owner rules."
    assert SECRET not in f"{checks}{stored}{caplog.text}"
    assert all(check["ok"] for check in doctor(app).values())


def test_a_message_that_is_refused_does_not_keep_back_the_next(harness, site, webhooks):
    webhooks.refuses = "Approval"
    app = harness(site=site(webhooks.to("all")))
    app.open()
    ask_for_something(app, "Look at this.")

    app.wait(minutes=20)

    assert eventually(lambda: webhooks.titles("all"), "the second message") == ["Action needed: shop/shop-prod"]
    assert "It answered 400." in doctor(app)["notify:0"]["message"]


def test_a_slow_answer_is_waited_for_unless_the_url_says_otherwise(webhooks, monkeypatch):
    monkeypatch.setattr("apprise.url.URLBase.socket_read_timeout", 0.01)
    webhooks.seconds, url = 0.3, webhooks.to("slow")["url"]
    message = Message(at=START, kind="down", about=[], wave=None, title="", lead=["Down."], page="", details=[])

    assert sending.send(f"{url}?rto=0.01", message, "") is not None
    assert sending.send(url, message, "") is None


@pytest.mark.parametrize("field", [",", "&cc="])
def test_a_wrong_recipient_neither_floods_nor_holds_up_the_others(harness, site, monkeypatch, field):
    monkeypatch.setattr("socket.getfqdn", lambda name="": "app.shop.example")
    unknown = ["new@"]
    with mail_server(unknown) as (port, mails):
        url = f"mailto://127.0.0.1:{port}?from=app@shop.example&to=oncall@shop.example{field}new@shop.example"
        app = harness(site=site({"url": url}))
        app.open()
        ask_for_something(app, "Look at this.")
        app.services.notifier.catch_up()
        at_once = len(mails)
        app.wait(minutes=10)
        check = doctor(app)["notify:0"]
        unknown.clear()
        app.services.notifier.finish()

    assert [email.message_from_bytes(mail)["To"].split("@")[0] for mail in mails] == ["oncall"] * 2 + ["new"] * 2
    assert (at_once, check["ok"], "Only some of its recipients" in check["message"]) == (2, False, True)


def test_messages_outlast_restarts_a_wrong_file_and_an_edited_one(harness, site, webhooks, monkeypatch):
    store, webhooks.answers = SqliteStore(), {"kept": 500, "misspelt": 404, "removed": 500}
    first = [webhooks.to("well"), webhooks.to("kept"), webhooks.to("misspelt"), webhooks.to("removed", kinds="action")]
    app = harness(site=site(*first), store=store)
    run = app.open()
    app.services.notifier.finish()

    with monkeypatch.context() as patch:
        patch.setattr("shared.services.read_site", _as_on_azure(services.read_site))
        app = harness(site=site(webhooks.to("well", kinds="all")), store=store)
    app.id = run.id
    ask_for_something(app, "Look at this.")
    app.wait(minutes=10)
    wrong = doctor(app)["site"]

    del webhooks.answers["kept"]
    app = harness(site=site(webhooks.to("right"), webhooks.to("kept"), webhooks.to("well")), store=store)
    app.services.notifier.finish()

    assert (wrong["ok"], "site.json, line 5: notify.0.kinds.0: " in wrong["message"]) == (False, True)
    for name in ("well", "kept", "right"):
        assert sorted(webhooks.titles(name)) == ["Action needed: shop/shop-prod", ASKED]
    assert store.scan(records.NOTICES) == store.scan(records.MESSAGES) == []


@pytest.mark.parametrize("value", ["", "junk", "@Microsoft.KeyVault(VaultName=ops;SecretName=TEAMS-URL)"])
def test_a_setting_that_is_wrong_at_start_up_silences_no_other_destination(harness, site, webhooks, monkeypatch, value):
    store = SqliteStore()
    run = harness(store=store).open()
    monkeypatch.setenv("TEAMS_URL", value)
    monkeypatch.setattr("shared.services.read_site", _as_on_azure(services.read_site))
    app = harness(site=site({"url": "${setting:TEAMS_URL}"}, webhooks.to("pager")), store=store)

    app.services.run_store.change(run.id, lambda it: it.alert("plan", "It is down.", "ClusterDown"))

    app.services.notifier.finish()
    assert (webhooks.titles("pager"), doctor(app)["site"]["ok"]) == (["Cluster down: shop/shop-prod"], False)


def test_a_key_vault_reference_is_never_sent_as_a_token():
    destination = Destination(url="json://127.0.0.1/${setting:TOKEN}")

    assert destination.address({"TOKEN": "@Microsoft.KeyVault(VaultName=ops;SecretName=TOKEN)"}) is None


def test_a_try_that_was_given_up_sends_to_nobody_else(monkeypatch):
    """Nobody would note who has the message, so they would get it again with every try."""
    monkeypatch.setattr("shared.notify.sending.LONGEST_SECONDS", 0.2)
    threads, may_answer, asked = [], threading.Event(), []

    class Topics(BaseHTTPRequestHandler):
        def do_POST(self):
            asked.append(self.rfile.read(int(self.headers["Content-Length"])))
            may_answer.wait(60)
            self.send_error(500)

    send = sending._send
    monkeypatch.setattr(sending, "_send", lambda *given: threads.append(threading.current_thread()) or send(*given))
    monkeypatch.setattr("apprise.url.URLBase.throttle", lambda *_, **__: None)
    message = Message(at=START, kind="down", about=[], wave=None, title="", lead=["Down."], page="", details=[])
    with ThreadingHTTPServer(("127.0.0.1", 0), Topics) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        trouble = sending.send(f"ntfy://127.0.0.1:{server.server_port}/a/b?mode=private&rto=60", message, "")
        may_answer.set()
        threads[0].join(60)
        server.shutdown()

    assert "did not finish" in trouble and len(asked) <= 1


def _as_on_azure(read_site):
    def read(path, environment=None):
        return read_site(path, environment) if environment else services._site_or_its_mistake(Settings(site=path))

    return read


def test_a_simulated_world_passes_over_what_it_cannot_keep_on_loopback(harness, site, webhooks, caplog):
    # Asked only, so that a wrong answer dials nothing.
    for url, stays in {
        "json://127.0.0.1/a": True,
        "forms://localhost/a": True,
        "mailto://127.0.0.1:25?from=a@shop.example": True,
        "json://127.0.0.1.shop.example/a": False,
        "json://127.0.0.1@shop.example/a": False,
        "slack://localhost/B1/c": False,
        "pagerduty://key@localhost": False,
        "mailto://localhost?from=a@shop.example&smtp=mail.shop.example": False,
        "mailto://localhost?from=a@shop.example&wkd=yes": False,
        "workflow://127.0.0.1/id/signature?template=https://shop.example/card.json": False,
    }.items():
        assert (sending.is_valid(url), sending.stays_on_loopback(url)) == (True, stays), url
    # This service is not known to keep to its URL's host.
    app = harness(site=site({"url": f"gotify://{webhooks.host}/{SECRET}"}, {"url": "${setting:NOT_SET}"}))

    app.open()
    app.services.notifier.finish()

    assert sorted(caplog.messages) == [
        "notify.0 is passed over: a simulated world calls only loopback addresses.",
        "notify.1 is passed over: a setting that it needs is not set.",
    ]
    assert not webhooks.taken


@pytest.mark.filterwarnings("ignore:Unverified HTTPS")
def test_a_ticket_stays_text_in_teams_slack_and_mail(harness, site, webhooks, monkeypatch):
    # With a name that is not qualified, smtplib would look this machine up.
    monkeypatch.setattr("socket.getfqdn", lambda name="": "app.shop.example")
    ticket = "[a](http://b) <at>c</at> <!channel> <b>d</b> @everyone"
    with closing(Webhooks(tls=True)) as teams, mail_server() as (port, mails):
        mail = f"mailto://127.0.0.1:{port}?from=app@shop.example&to=team@shop.example&mode=insecure&format=html"
        destinations = [{"url": f"workflow://{teams.host}/id/signature?verify=no"}, {"url": mail}, webhooks.to("all")]
        app = harness(site=site(*destinations), public_url="https://cutover.example")
        app.id = app.start({"runbook": "vnet-integration", "cluster": CLUSTER, "ticket": ticket})
        app.until_state("awaiting_approval")
        app.services.notifier.finish()
    monkeypatch.setattr("apprise.plugins.slack.NotifySlack.webhook_url", f"http://{webhooks.host}/slack")
    plain = webhooks.taken["all"][0]["message"]
    message = Message(at=START, kind="down", about=[], wave=None, title="", lead=[plain], page="", details=[])
    assert sending.send("slack://T1/B1/c", message, "") is None

    card = teams.taken["workflows"][0]["attachments"][0]["content"]
    assert (REQUESTER in plain, "@everyone" in plain, "entities" in card["msteams"]) == (True, False, False)
    assert r"\[a\]\(http://b\) \<at\>" in card["body"][-1]["text"]
    assert f"[Open the page](https://cutover.example/api/console/runs/{app.id})" in card["body"][-1]["text"]
    assert "&lt;!channel&gt;" in webhooks.taken["slack"][0]["attachments"][0]["text"]
    html = email.message_from_bytes(mails[0], policy=email.policy.default).get_body(["html"]).get_content()
    assert "&lt;b&gt;d" in html
