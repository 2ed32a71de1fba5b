"""Output. Names and messages come from other people, so nothing is ever read as markup or as an escape code."""

import json
import re
import sys
from datetime import datetime
from pathlib import Path
from typing import Any

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from shared.text import duration as duration
from shared.text import moment, printable
from shared.text import short_name as short_name

COLOURS = {
    **dict.fromkeys(["ready", "done", "succeeded", "undone"], "green"),
    **dict.fromkeys(["down", "blocked", "blocker", "needs_attention", "failed", "permanent", "alert"], "red"),
    **dict.fromkeys(["warning", "rejected", "expired", "rolled_back", "rolling_back", "paused", "active"], "yellow"),
    **dict.fromkeys(["incomplete", "aborted", "postponed", "held", "skipped", "kept back", "waiting"], "yellow"),
    **dict.fromkeys(["unknown"], "magenta"),
    **dict.fromkeys(["undoable", "running", "undoing"], "cyan"),
}


def console(*, errors: bool = False) -> Console:
    stream = sys.stderr if errors else sys.stdout
    return Console(file=stream, markup=False, highlight=False, emoji=False, width=None if stream.isatty() else 120)


def text(value: object, style: str = "") -> Text:
    """A line break is marked, so that nobody's words can pass for a line of the command's own."""
    return Text(re.sub(r"[\n\u2028\u2029]", "\n  | ", printable(value)), style)


def badge(word: str) -> Text:
    return text(word, COLOURS.get(word, ""))


def stamp(at: str | datetime) -> Text:
    """What a journal's line starts with."""
    return text(moment(at, "%a %Y-%m-%d %H:%M:%S  "), "dim")


def say(*parts: str | Text, errors: bool = False) -> None:
    """One line, never wrapped, so that ids and commands can be copied."""
    line = Text.assemble(*(part if isinstance(part, Text) else text(part) for part in parts))
    line.rstrip()
    console(errors=errors).print(line, soft_wrap=True)


def show(renderable: RenderableType) -> None:
    """Without the spaces with which a table fills its lines."""
    output = console()
    with output.capture() as captured:
        output.print(renderable)
    sys.stdout.write(re.sub(r" +$", "", captured.get(), flags=re.MULTILINE))


def grid(*rows: tuple[str | Text, ...]) -> Table:
    """The last column takes what room is left."""
    table = Table(box=None, show_header=False, padding=(0, 0, 0, 2))
    for index in range(max(map(len, rows), default=0)):
        table.add_column(no_wrap=index < max(map(len, rows)) - 1, overflow="fold")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else text(cell) for cell in row))
    return table


def complain(message: str) -> None:
    say(text("Error: ", "bold red"), message, errors=True)


def say_simulated() -> None:
    say(text("Simulated: nothing here touches Azure.", "bold yellow"))


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2))


def save(path: Path, content: bytes) -> None:
    from shared.models.failure import BadInput

    try:
        path.write_bytes(content)
    except OSError as error:
        raise BadInput(f"{path} cannot be written: {error.strerror}.") from None
