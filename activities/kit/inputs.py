"""Where a plan's facts come from."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from pydantic import BaseModel

from shared.arm.cache import ArmCache
from shared.kube.access import KubeAccess
from shared.models.plan import Plan
from shared.models.site import Site
from shared.models.window import Span, Window
from shared.settings import Settings
from shared.store import records
from shared.store.runs import RunStore


@dataclass(frozen=True)
class PlanInputs:
    """On a laptop there is no store."""

    arm_cache: ArmCache
    kube: KubeAccess
    settings: Settings
    now: datetime
    run_store: RunStore | None = None
    run_id: str | None = None
    # Set when a run checks its plan again.
    approved: Plan | None = None
    # In the window, where whatever was deferred is due.
    recheck: bool = False
    # The ids of the approved steps that are done.
    finished: frozenset[str] = frozenset()
    survey: bool = False
    window: Window | None = None
    site: Site = field(default_factory=Site)

    def fact[M: BaseModel](self, cluster: str, name: str, model: type[M]) -> M | None:
        return self.run_store.read(model, records.fact_key(cluster, name)) if self.run_store else None

    def span(self, needed: timedelta) -> Span:
        """When the disruptive steps are expected to run."""
        span = self.window.next_span(self.now, needed) if self.window else None
        opens = max(span.opens, self.now) if span else self.now
        return Span(opens, opens + needed)

    def claimed_by_others(self, pool: str) -> list[str]:
        claims = self.run_store.claims(pool) if self.run_store else []
        return [claim.detail for claim in claims if claim.run != self.run_id]
