"""How a run says that it has ended, and what it leaves behind."""

from shared.models.run import Run

_NAMED = 10


def closing_words(run: Run) -> str:
    if run.ending is None:
        return "Every step is done."
    words = [run.ending_reason]
    leftovers = [f"{progress.leftover.rstrip('.')}." for progress in reversed(run.steps) if progress.leftover]
    if kept := run.permanent_changes():
        words.append(f"These permanent steps stay: {', '.join(step.id for step in kept)}.")
    elif any(progress.status == "undone" for progress in run.steps):
        words.append("Not everything could be undone." if leftovers else "Its changes are undone.")
    elif not run.recoveries:
        words.append("The run changed nothing." if leftovers else "Nothing was changed.")
    words += leftovers[:_NAMED]
    if len(leftovers) > _NAMED:
        words.append(f"The steps' notes name {len(leftovers) - _NAMED} more.")
    if run.recoveries:
        words.append("The cluster had been stopped, and the run has started it.")
    return " ".join(words)
