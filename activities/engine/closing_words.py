"""How a run says that it has ended, and what it leaves behind."""

from shared.models.run import FINALLY_HOOK, HOOKS, Run

_NAMED = 10


def closing_words(run: Run) -> str:
    left = [(step.kind, f"{done.leftover.rstrip('.')}.") for step, done in run.steps_with_progress() if done.leftover]
    failed_hooks = [said for kind, said in left if kind == FINALLY_HOOK]
    if run.ending is None:
        return " ".join(["The change is made.", *failed_hooks]) if failed_hooks else "Every step is done."
    words, leftovers = [run.ending_reason], [said for kind, said in reversed(left) if kind != FINALLY_HOOK]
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
    if called := run.called_hooks(*HOOKS):
        words.append(f"These hooks were called: {', '.join(step.change['name'] for step in called)}.")
    return " ".join([*words, *failed_hooks])
