"""Each hop's chart, fetched and tried before anything is touched. A survey leaves these out."""

from collections.abc import Iterator

from activities.kit.check import Findings, blocker, check, unread, warning
from activities.kit.reading import attempt
from activities.runbooks.capsule_upgrade import dry_run, rendered
from activities.runbooks.capsule_upgrade.helm.program import find_helm
from activities.runbooks.capsule_upgrade.snapshot import CapsuleSnapshot, with_charts
from activities.runbooks.capsule_upgrade.values import NEAREST, dropped
from shared.kube.client import Kube
from shared.models.failure import Failure
from shared.models.plan import Finding


@check("helm-unusable", when=with_charts, waivable=False)
def helm_unusable(snapshot: CapsuleSnapshot) -> Findings:
    """There is no Helm 4 to run."""
    if failure := attempt(lambda: find_helm(snapshot.inputs.settings)).failure:
        yield _finding("helm", failure)


@check("chart-unusable", when=with_charts, waivable=False)
def chart_unusable(snapshot: CapsuleSnapshot) -> Findings:
    """A hop's chart is not allowed, cannot be had, is the wrong one, or does not render with the values."""
    for stop, chart in snapshot.charts.items():
        failure = chart.failure or snapshot.trials[stop].failure
        if failure and failure.code != "HelmUnusable":
            yield _finding(f"the chart for {stop}", failure)


@check("values-ignored", when=with_charts)
def values_ignored(snapshot: CapsuleSnapshot) -> Findings:
    """The release sets a value that a hop's chart lacks and that has no exact successor, so it would be lost."""
    old = snapshot.installed.revision.defaults
    for stop, chart in snapshot.charts.items():
        if chart.failure:
            return
        for path in dropped(snapshot.values[stop].values, old, chart.value.defaults):
            message = f"The release sets it, and chart {chart.value.version} no longer has it."
            fix = f"The nearest thing is {NEAREST[path]}. Set that" if path in NEAREST else "Set whatever replaces it"
            yield blocker(f"value {path}", message, f"{fix}, or do without it, and waive this.")
        old = chart.value.defaults


@check("webhook-without-service", when=with_charts)
def webhook_without_service(snapshot: CapsuleSnapshot) -> Findings:
    """A chart has a fail-closed webhook that calls a Service which it does not make. On the way, it is a warning."""
    for stop, trial in snapshot.trials.items():
        objects = [] if trial.failure else trial.value.objects
        made = {item["metadata"]["name"] for item in objects if item["kind"] == "Service"}
        for hook in rendered.webhooks(objects):
            service = hook.service
            if hook.fails_closed and service and service.name not in made and not snapshot.has_service(service):
                yield (blocker if stop == snapshot.target else warning)(
                    f"{hook.name} in {stop}",
                    f"It calls the Service {service}, which this release does not have, so it would refuse every "
                    f"write that it selects while Capsule is at {stop}.",
                    "Go on to 0.7 or later in the same run, or add that Service, and its name to the certificate.",
                )


@check(dry_run.CHECK, when=with_charts)
def dry_run_refused(snapshot: CapsuleSnapshot) -> Findings:
    """The server refuses a CRD or a chart's object, or no longer serves a released one. Only the second is waivable."""
    here = snapshot.installed

    def refusals(kube: Kube) -> Iterator[dry_run.Refusal]:
        for stop, trial in snapshot.trials.items():
            if trial.failure is None:
                chart = snapshot.charts[stop].value
                yield from dry_run.try_crds(kube, chart, snapshot.found.crds, trial.value.service)
                objects = dry_run.ObjectTrial(kube, here.site, chart, here.released, snapshot.is_anew_at(stop))
                yield from objects.refusals(trial.value.objects)
                if stop == snapshot.stops[0]:
                    yield from objects.leftovers()

    for refusal in snapshot.kubernetes.ask(lambda kube: list(refusals(kube))):
        fix = "Correct the values or the cluster. `helm template` piped to `kubectl apply --dry-run=server` says more."
        yield blocker(refusal.object, refusal.message, fix, waivable=not refusal.certain)


def _finding(subject: str, failure: Failure) -> Finding:
    if failure.kind == "retry" or failure.status:
        return unread(subject, failure)
    return blocker(subject, failure.message, failure.by_hand or "Run `helm template` with the release's values.")
