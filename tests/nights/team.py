"""A team's part in half of the nights: its hooks, their failures, and a freeze that comes at a bad moment."""

from aks_cutover.simulator.wire import Response
from tests.support.team import freeze, thaw

HOOKS = ("before", "apply", "after", "finally")
_LOST = Response(200, lost=True)
_BRIEF = [[200], [200], [503, 200], [_LOST, 429, 200]]
_LASTING = [[400], [503], [_LOST]]


class TeamStrikes:
    def __init__(self, rng, team, course):
        self.team, self.held, self._freeze = team, None, None
        self.is_brief = rng.random() < 0.3
        self.site = team.site(*(team.hook(when, timeout_minutes=15) for when in HOOKS))
        for when in HOOKS:
            answers = rng.choice(_BRIEF if self.is_brief or rng.random() < 0.8 else _LASTING)
            team.answers[when] = list(answers)
            if rng.random() < 0.3:
                team.takes_its_time(when, 202, *answers)
        if not self.is_brief and rng.random() < 0.7:
            times = {"after": rng.choice([0, 0, 20]), "minutes": rng.choice([30, 200, 2000])}
            self._freeze = rng.choice(list(course)[:-1]), times
        self.story = f"hooks {dict(team.answers)}, freeze after {self._freeze}"

    def begin(self, harness, referee):
        def deliver(activity):
            result = activity()
            with harness.outages.lifted():
                if self._freeze and harness.run.progress(self._freeze[0]).status == "done":
                    times, self._freeze = self._freeze[1], None
                    referee.freeze = self.held = freeze(harness, **times)
            return result

        harness.host.deliver, self.team.before = deliver, referee.sees_hook

    def end(self, harness, referee):
        self.team.answers.clear()
        self._freeze = referee.freeze = None
        if self.held:
            with harness.outages.lifted():
                thaw(harness)
