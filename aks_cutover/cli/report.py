"""A run's or a rollout's evidence, from what the API answers."""

from collections.abc import Sequence

from shared.text import Document
from triggers.report.formats import render, render_rollout

_SIMULATED = "Simulated: nothing here touched Azure."


def as_text(run: Document, journal: Sequence[Document], form: str) -> str:
    return render(run, journal, form, _SIMULATED if run.get("simulated") else None)


def rollout_as_text(report: Document, form: str) -> str:
    return render_rollout({**report, "notice": _SIMULATED} if report.get("simulated") else report, form)


def as_markdown(run: Document, journal: Sequence[Document]) -> str:
    return as_text(run, journal, "markdown")
