"""Reads the site file, and points at the line of whatever is wrong with it."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from pydantic import BaseModel, ValidationError

from shared.files import BadFile, blank_fields, line_of, parse_document, read_text
from shared.models.failure import first_mistake
from shared.models.hook import Hook
from shared.models.owner import OwnerRule
from shared.models.site import Site
from shared.roles import role_files

MAX_BYTES = 1_000_000
_PARTS: dict[str, type[BaseModel]] = {"hooks": Hook, "owners": OwnerRule}


def read_site(path: Path | None, environment: Mapping[str, str] | None = None) -> Site:
    """With an `environment`, each setting that the file refers to has to be there. A laptop need not have them."""
    if path is None:
        return Site()
    text = read_text(path, MAX_BYTES)
    try:
        # A file of comments alone is one with nothing in it yet.
        document = parse_document(path, text)
        site = Site.model_validate({} if document is None else document)
        mistake = next(_mistakes(site, text, environment), None)
    except ValidationError as error:
        field, cause = first_mistake(error, _fields_at)
        mistake = ".".join(field), cause
    if mistake:
        raise BadFile(f"{path}, line {line_of(text, mistake[0]) or 1}: {mistake[0] or 'the site file'}: {mistake[1]}")
    return site


def _mistakes(site: Site, text: str, environment: Mapping[str, str] | None) -> Iterator[tuple[str, str]]:
    runbooks = [name for name in role_files() if name != "survey"]
    for field in blank_fields(text):
        if re.fullmatch(r"\w+\.\d+\.(runbooks|audience|body)", field):
            yield field, "it is empty. Give it a value, or remove it."
    for index, hook in enumerate(site.hooks):
        if any(hook.name.lower() == other.name.lower() for other in site.hooks[:index]):
            yield f"hooks.{index}.name", f"there is another hook called {hook.name}."
        for name in (name for name in hook.runbooks or [] if name not in runbooks):
            yield f"hooks.{index}.runbooks", f"there is no runbook {name[:100]!r}. There are: {', '.join(runbooks)}."
        for name in hook.settings if environment is not None else []:
            if environment is not None and not environment.get(name, "").strip():
                yield f"hooks.{index}", f"it refers to the setting {name}, which is not set."


def _fields_at(path: list[str]) -> list[str]:
    return list((_PARTS.get(path[0], Site) if len(path) > 1 else Site).model_fields)
