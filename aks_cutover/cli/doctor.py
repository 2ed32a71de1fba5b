"""`doctor`."""

import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from aks_cutover.cli import options
from aks_cutover.cli.client import User
from aks_cutover.cli.exits import Exit
from aks_cutover.cli.terminal import print_json, say, say_simulated, text
from shared.text import counted

if TYPE_CHECKING:
    from aks_cutover.cli.api import Api

Check = dict[str, Any]

_FIX_THE_APP = (
    "Check --url and CUTOVER_AUDIENCES, that you have the app's role Operator, and that the app is of this release and "
    "has started: its log says why if it has not. A pipeline's client id has to be in ALLOWED_CLIENTS."
)


def doctor(
    url: Annotated[str | None, typer.Option(envvar="CUTOVER_URL", help="Check the app there too.")] = None,
    user: User = None,
    world: options.World = None,
    timeout: Annotated[int, typer.Option(min=1, metavar="SECONDS", help="For the test orchestration.")] = 120,
    as_json: options.Json = False,
) -> None:
    """Check your sign-in, role files and site file, and with --url that the app can work. Changes no cluster."""
    from aks_cutover.cli.api import Api

    api = Api(url, user, on_simulated=None) if url else None
    checks = []
    for check in _checks(api, world, timeout, on_simulated=(lambda: None) if as_json else say_simulated):
        checks.append(check)
        if not as_json:
            _show(check)
    failed = sum(not check["ok"] for check in checks)
    if as_json:
        print_json({"checks": checks})
    else:
        say(f"{failed} of {len(checks)} checks failed." if failed else f"All {len(checks)} checks passed.")
        if api is None:
            say("No app was checked. To check one, set --url or CUTOVER_URL.")
    raise typer.Exit(Exit.UNCHECKED if failed else Exit.OK)


def _checks(api: "Api | None", world: Path | None, timeout: int, on_simulated: Callable[[], None]) -> Iterator[Check]:
    is_simulated = False

    def of_the_app(app: "Api") -> list[Check]:
        nonlocal is_simulated
        is_simulated = bool(app.get("/api/health").get("simulated"))
        # Health alone asks for no role.
        probe = app.post("/api/doctor/probes", {})
        return [_check("app", "The app answers, and lets you in."), _engine(app, probe, timeout)]

    first = _asking("app", lambda: of_the_app(api)) if api else []
    if is_simulated or world:
        on_simulated()
    # Whoever tries a simulated app may have no Azure, so its world stands in for theirs.
    if api and is_simulated and not world:
        yield from _asking("sign-in", lambda: api.get("/api/doctor?of=account")["checks"])
    else:
        yield from _account(world)
    yield from _site_file()
    yield from first
    if api and first[0]["ok"]:
        yield from _asking("store", lambda: api.get("/api/doctor")["checks"])
        yield from _asking("api-servers", lambda: _api_servers(api))


def _account(world: Path | None) -> list[Check]:
    from activities.doctor.account import check_account
    from aks_cutover.cli.laptop import services_for

    with services_for(world, with_site=False) as laptop:
        return [check.model_dump() for check in check_account(laptop.arm)]


def _site_file() -> list[Check]:
    from activities.doctor.site import check_site_file
    from shared.settings import Settings

    return [check.model_dump() for check in check_site_file(Settings.from_environment(os.environ).site)]


def _engine(api: "Api", probe: Any, timeout: int) -> Check:
    give_up = time.monotonic() + timeout
    while not probe["finished"] and time.monotonic() < give_up:
        time.sleep(0.5)
        probe = api.get(f"/api/doctor/probes/{probe['id']}")
    check: Check = probe["check"]
    return check if probe["finished"] else check | {"message": f"{check['message']} It has had {timeout} s."}


def _api_servers(api: "Api") -> list[Check]:
    """One check for them all, and one for each that fails."""
    tried = list(api.pages("/api/doctor/clusters?limit=25"))
    failed = [check for check in tried if not check["ok"]]
    message = f"The app reaches {len(tried) - len(failed)} of {counted(len(tried), 'API server')}."
    return [_check("api-servers", message, "Put right each that follows." if failed else None), *failed]


def _asking(name: str, ask: Callable[[], list[Check]]) -> list[Check]:
    """An app that does not answer, or refuses to, fails the check."""
    from shared.models.failure import BadInput, CutoverError

    try:
        return ask()
    except (BadInput, CutoverError) as error:
        return [_check(name, str(error), _FIX_THE_APP)]
    except (AttributeError, KeyError, TypeError):
        return [_check(name, "What answers there is not aks-cutover.", _FIX_THE_APP)]


def _check(name: str, message: str, fix: str | None = None) -> Check:
    return {"name": name, "ok": fix is None, "message": message, "fix": fix}


def _show(check: Check) -> None:
    mark = text("ok    ", "green") if check["ok"] else text("FAILED", "bold red")
    say(mark, " ", text(check["name"], "bold"), ": ", check["message"])
    if check["fix"]:
        say("       To do: ", check["fix"])
