"""A team's own ownership tag, as the site file maps it."""

import pytest

from shared.files import BadFile
from shared.models.site import Site, WrongSite
from shared.site_file import read_site
from tests.support.harness import FRIDAY_EVENING, found

SITE = """
owners:
  - {tags: {Kept-By: Pipeline}, managed_by: terraform}
  - {tags: {kept-by: }, managed_by: none}
"""


@pytest.fixture
def site(tmp_path):
    (tmp_path / "site.yaml").write_text(SITE)
    return tmp_path / "site.yaml"


@pytest.mark.parametrize(
    ("tags", "asked", "owner", "verdict"),
    [
        ({"kept-by": "pipeline "}, {}, "terraform", "ready"),
        ({"kept-by": "pipeline"}, {"survey": True}, "terraform", "ready"),
        ({"kept-by": "hand"}, {}, "none", "ready"),
        ({"kept-by": "pipeline", "cutover-managed-by": "bicep"}, {}, "bicep", "ready"),
        ({"kept-by": "pipeline"}, {"managed_by": "none"}, "none", "blocked"),
        ({"team": "pipeline"}, {}, None, "blocked"),
    ],
)
def test_the_first_rule_that_fits_declares_the_owner(harness, shop, site, tags, asked, owner, verdict):
    shop.cluster["tags"] = tags

    plan = harness(site=site).plan(**asked)

    assert (plan.parameters["managed_by"], plan.verdict) == (owner, verdict)
    assert ("owner-not-declared" in found(plan)) == (verdict == "blocked")


@pytest.mark.parametrize(
    ("later", "tag", "reaches"),
    [
        (WrongSite(mistake="line 1"), "hand", "succeeded"),
        (Site(owners=[{"tags": {"kept-by": None}, "managed_by": "bicep"}]), "hand", "succeeded"),
        (None, "pipeline", "needs_attention"),
    ],
)
def test_after_the_approval_a_changed_tag_counts_and_a_changed_file_does_not(harness, shop, site, later, tag, reaches):
    shop.lean().cluster["tags"] = {"kept-by": "hand"}
    harness = harness(site=site, start=FRIDAY_EVENING)
    harness.approved(window="Sat 01:00-04:00 UTC")

    harness.services.site = later or harness.services.site
    harness.cluster["tags"]["kept-by"] = tag

    assert harness.finish().state == reaches, harness.run.reason


@pytest.mark.parametrize("tags", [{"kept-by": "pipeline"}, {"cutover-managed-by": "bicep"}])
def test_a_cluster_without_tags_that_gets_an_owner_after_the_approval_is_not_converted(harness, shop, site, tags):
    shop.lean().cluster["tags"] = {}
    harness = harness(site=site)
    harness.approved(managed_by="none")

    harness.cluster["tags"] = tags

    assert (harness.finish().state, harness.count("conversion")) == ("needs_attention", 0)


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        ("{tags: {a: b}, managed_by: pulumi}", "line 5: owners.2.managed_by: "),
        ("{tags: {}, managed_by: none}", "line 5: owners.2.tags: it names no tag"),
        ("{tags: {a: b}, managed_by: none, owner: none}", "line 5: owners.2.owner: "),
    ],
)
def test_a_wrong_rule_is_refused_with_its_line(site, wrong, said):
    site.write_text(f"{SITE}  - {wrong}\n")

    with pytest.raises(BadFile, match=said):
        read_site(site)
