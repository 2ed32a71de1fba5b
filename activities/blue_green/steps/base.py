from datetime import timedelta

from activities.engine.step import Scene, Step


class PoolStep(Step, frozen=True):
    blue: str
    green: str

    def follows_the_checks(self, scene: Scene) -> bool:
        """From the first change to a pool on, the gates take over from the checks."""
        return not any(progress.touched for step, progress in scene.run.itinerary() if step.effect == "undoable")

    def patience(self, scene: Scene) -> timedelta | None:
        return timedelta(hours=2)
