"""What the commands share that drive a run or a rollout through the app."""

import sys
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from inspect import Signature, signature
from typing import TYPE_CHECKING, Annotated, Any

import typer

from aks_cutover.cli import options
from aks_cutover.cli.following import poll
from aks_cutover.cli.serving import DEFAULT_PORT
from aks_cutover.cli.terminal import print_json, say, say_simulated
from shared.text import roughly

if TYPE_CHECKING:
    from aks_cutover.cli.api import Api

Url = Annotated[str, typer.Option(envvar="CUTOVER_URL", help="Where the app is.")]
User = Annotated[str | None, typer.Option(envvar="CUTOVER_USER", help="Who you are locally. Default: your login.")]
Comment = Annotated[str | None, typer.Option(help="Goes into the journal.")]
Hash = Annotated[str | None, typer.Option("--hash", "--plan-hash", help="The hash that you have read, or its start.")]
IdempotencyKey = Annotated[str | None, typer.Option(help="The same key again returns what the first request made.")]
Limit = Annotated[int, typer.Option(min=1)]
_PLANNING_SECONDS = 120


class Client:
    def __init__(self, url: Url = f"http://127.0.0.1:{DEFAULT_PORT}", user: User = None, as_json: options.Json = False):
        self._url, self._user, self.as_json, self.is_quiet = url, user, as_json, as_json

    @cached_property
    def api(self) -> "Api":
        from aks_cutover.cli.api import Api

        return Api(self._url, self._user, on_simulated=None if self.is_quiet else say_simulated)

    def present(self, document: Any, for_a_person: Callable[[Any], None]) -> None:
        (print_json if self.needs_json(document) else for_a_person)(document)

    def needs_json(self, *records: Any) -> bool:
        """Also for a run or a rollout from an app of an earlier release, which gives no account of it."""
        is_older = not self.as_json and any("account" not in record for record in records)
        if is_older:
            say("The app is older than this command, so its answer is shown as it is. Upgrade the app.", errors=True)
        return self.as_json or is_older

    def offers(self, path: str) -> list[Any]:
        """What each command would do now. A program asks the API for that itself."""
        from shared.models.failure import BadInput

        # An older app has no such route, and any other refusal comes again with the request that matters.
        with suppress(BadInput):
            return [] if self.as_json else list(self.api.pages(f"{path}/commands"))
        return []

    def give(self, path: str, command: str, body: dict[str, Any], show_outcome: Callable[[Any], None]) -> None:
        """Tells a person what follows from the command, in the words of the console's dialog."""
        meant = {name: value for name, value in body.items() if value and name != "comment"}
        offers = [it for it in self.offers(path) if it["command"] == command and meant.items() <= it["body"].items()]
        record = self.api.post(f"{path}/{command}", body)
        for consequence in offers[0]["consequences"] if offers else []:
            say(consequence)
        self.present(record, show_outcome)

    def planned(self, path: str) -> Any:
        for record in poll(self.api, lambda: self.api.get(path), _PLANNING_SECONDS):
            if record["state"] != "planning":
                break
        return record

    def age(self, record: Any) -> str:
        seconds = (self.api.now - datetime.fromisoformat(record["created_at"])).total_seconds()
        return f"{roughly(max(0, seconds))} ago"

    def require_a_person(self, advice: str) -> None:
        if self.as_json or not sys.stdin.isatty():
            raise typer.BadParameter(advice, param_hint="--hash")


def with_client(*commands: Callable[..., None]) -> list[Callable[..., None]]:
    """Takes each command's first parameter out of its options, and puts those of a Client in."""
    return list(map(_connected, commands))


def _connected(command: Callable[..., None]) -> Callable[..., None]:
    shared = signature(Client).parameters

    def connected(**given: Any) -> None:
        command(Client(*map(given.pop, shared)), **given)

    own = list(signature(command).parameters.values())[1:]
    vars(connected)["__signature__"] = Signature([*own, *shared.values()])
    connected.__name__, connected.__doc__, connected.__annotations__ = command.__name__, command.__doc__, {}
    return connected
