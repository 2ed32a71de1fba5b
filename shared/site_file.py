"""Reads the site file, and points at the line of whatever is wrong with it."""

import os
import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from itertools import takewhile
from pathlib import Path

from pydantic import BaseModel, ValidationError

from shared.files import BadFile, blank_fields, line_of, parse_document, read_text
from shared.models.destination import Destination
from shared.models.failure import first_mistake
from shared.models.hook import Hook, setting_in
from shared.models.owner import OwnerRule
from shared.models.site import Site
from shared.notify.sending import is_valid
from shared.roles import role_files

MAX_BYTES = 1_000_000
_QUOTED = re.compile(r"""(?<= )(['"])(.*)\1""")
_PARTS: dict[str, type[BaseModel]] = {"hooks": Hook, "notify": Destination, "owners": OwnerRule}


class WrongEntry(BadFile):
    """Has the file's destinations if its form is right, since they can still be told that a cluster is down."""

    def __init__(self, message: str, notify: list[Destination]) -> None:
        super().__init__(message)
        self.notify = notify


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
    except BadFile as error:
        # The parser quotes what it stumbles on.
        raise BadFile(
            _QUOTED.sub(lambda found: found[0] if _is_no_secret(found[2]) else "given there", str(error))
        ) from None
    except ValidationError as error:
        field, cause = first_mistake(error, _fields_at)
        site, mistake = Site(), (".".join(field), cause)
    if mistake:
        shown = ".".join(takewhile(_is_no_secret, mistake[0].split("."))) or "the site file"
        raise WrongEntry(f"{path}, line {line_of(text, mistake[0]) or 1}: {shown}: {mistake[1]}", site.notify)
    return site


def _is_no_secret(word: str) -> bool:
    """A missing colon, space or quote makes a field's name of anything. A misspelt name is close to a real one."""
    names = [*Site.model_fields, *(name for model in _PARTS.values() for name in model.model_fields)]
    return len(word) <= 2 or bool(get_close_matches(word.lower(), names, cutoff=0.7))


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
        yield from _unset(f"hooks.{index}", hook.settings, environment)
    for index, destination in enumerate(site.notify):
        yield from _unset(f"notify.{index}.url", destination.settings, environment)
        url = destination.address(os.environ if environment is None else environment)
        if url is not None and not is_valid(url):
            given = f"with {', '.join(destination.settings)} filled in, " if destination.settings else ""
            yield f"notify.{index}.url", f"{given}it is not a URL that Apprise takes, such as jsons://HOST/PATH."


def _unset(field: str, settings: list[str], environment: Mapping[str, str] | None) -> Iterator[tuple[str, str]]:
    for name in settings:
        if environment is not None and not environment.get(name, "").strip():
            yield field, f"it refers to the setting {name}, which is not set."
        elif environment is not None and not setting_in(environment, name):
            yield field, f"it refers to the setting {name}, which Azure could not read from Key Vault."


def _fields_at(path: list[str]) -> list[str]:
    return list((_PARTS.get(path[0], Site) if len(path) > 1 else Site).model_fields)
