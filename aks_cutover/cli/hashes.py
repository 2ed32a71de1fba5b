"""A hash may be given as short as it is printed. The app is always sent the whole of it."""

import typer

SHORT = 12


def is_start_of(given: str, whole: str | None) -> bool:
    return bool(given.strip()) and (whole or "").startswith(given.strip().lower())


def completed(given: str, whole: str) -> str:
    """Any other hash goes to the app as it is, to be refused."""
    if not is_start_of(given, whole):
        return given
    if len(given.strip()) < SHORT:
        raise typer.BadParameter(f"give at least {SHORT} characters of it.", param_hint="--hash")
    return whole
