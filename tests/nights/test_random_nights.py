"""The first of the nights that `make nights` plays, and proof that their referee can object."""

import pytest

from activities.vnet_integration import identity
from tests.nights.playing import play
from tests.nights.rules import Referee
from tests.support.scenarios import ABORT, AWAITING_WINDOW, after, assign
from tests.support.worlds import IDENTITY


@pytest.mark.parametrize("seed", range(48))
def test_a_random_night_keeps_every_rule(seed):
    night = play(seed)

    assert night.broken == [], night.story


def test_the_referee_sees_an_undo_that_deletes_what_is_in_use(night, shop, monkeypatch):
    monkeypatch.setattr(identity, "using_identity", lambda clusters, identity_id: "")
    night = night(shop.lean())
    night.open(window="Mon 14:00-18:00 UTC")
    referee = Referee(night)

    night.then(assign(IDENTITY) | AWAITING_WINDOW, ABORT | after(5))

    assert referee.broken == ["7: deleted an identity in use "]
