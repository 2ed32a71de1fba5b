"""The pages for a manager, in real Chromium."""

import os
import subprocess

from tests.aks_cutover.fleet.test_survey import AWAY, HOME, STUCK, world_of
from tests.support.edits import body, network
from tests.support.programs import COMMAND
from tests.triggers.console.browsing import PHONE, assert_fits_a_phone
from tests.triggers.console.stage import chromium

HOSTILE = '"><img src=x><script>document.title=1</script>' + "w" * 100
OWNED = {"cutover-managed-by": "none"}
FLEET = {
    "alpha": (HOME, [body(tags=OWNED | {"Team": HOSTILE}), STUCK]),
    "beta": (HOME, [body(tags=OWNED | {"team": "data"}), network(networkPolicy="azure")]),
    "gamma": (AWAY, [body(tags={})]),
}
# By command, what the overview says in this order, and what the sections of the groups say.
SAID = {
    ("advise",): (
        ["Simulated", "days old", "2026-11-30", "3 clusters", "2028-09-30", "1 cluster", "By group"],
        ["Kubernetes 1.34", "Move to Cilium", "The cluster stays up"],
    ),
    ("survey", "vnet-integration"): (
        ["Simulated", "Blockers", "owner-not-declared", "pdb-blocks-drain", "By group"],
        ["Fix: ", "Downtime: 23 min. Window: ", "No owner is declared"],
    ),
}


def test_a_page_loads_nothing_keeps_tags_as_text_and_fits_a_phone(command, tmp_path):
    world = world_of(FLEET).save(tmp_path)
    for arguments in SAID:
        command(*arguments, "--world", world, "--html", tmp_path / f"{arguments[0]}.html", "--group-by", "team")

    with chromium() as browser:
        page, troubles = browser.new_context(**PHONE).new_page(), []
        page.on("request", lambda asked: asked.is_navigation_request() or troubles.append(asked.url))
        page.on("console", lambda said: troubles.append(said.text))
        for (name, *_), (overview, sections) in SAID.items():
            page.goto((tmp_path / f"{name}.html").as_uri())
            page.evaluate("document.querySelectorAll('details').forEach((details) => { details.open = true; })")

            rest = page.inner_text("body")
            for words in overview:
                assert words in rest
                rest = rest.partition(words)[2]
            titles = page.locator("section h2").all_inner_texts()
            assert titles == [f"{label} 1 cluster" for label in (f"team: {HOSTILE}", "team: data", "No tag team")]
            shown = page.locator("section").all_inner_texts()
            assert [(words, name) for words, text in zip(sections, shown, strict=True) if words not in text] == []
            assert (page.locator("img, script").count(), troubles) == (0, [])
            for scheme in ("light", "dark"):
                page.emulate_media(color_scheme=scheme)
                assert_fits_a_phone(page, scheme)


def test_an_address_at_risk_shows_without_opening_the_cluster(command, tmp_path):
    command("survey", "protect-public-ip", "--world", "demo", "--html", tmp_path / "page.html")

    page = (tmp_path / "page.html").read_text()
    assert "have an address at risk" in page
    assert "address at risk" in page.partition("<summary>")[2].partition("</summary>")[0]


def test_a_page_is_written_though_nobody_reads_the_output(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)

    subprocess.run([COMMAND, "survey", "vnet-integration", "--world", "demo", "--html", tmp_path / "p"], stdout=writing)

    os.close(writing)
    assert (tmp_path / "p").exists()
