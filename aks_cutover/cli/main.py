"""The aks-cutover command. Commands import what they need when they run, so that --help is quick."""

import gc
import io
import logging
import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from aks_cutover.cli import doctor, fleets, freezes, inspecting, rehearsing, rollouts, runs, serving
from aks_cutover.cli.exits import Exit
from aks_cutover.cli.terminal import complain

app = typer.Typer(
    help="Checked, approved and durable cutovers for AKS clusters.",
    epilog="Exit status: 0 ready, done or succeeded; 1 the run did not succeed; 2 bad usage or input; 3 blocked; "
    "4 could not be checked.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"aks-cutover {version('aks-cutover')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def _panel(title: str, *commands: Callable[..., None]) -> None:
    for command in commands:
        app.command(command.__name__.removesuffix("_runs"), rich_help_panel=title)(command)


_panel("Try it, with nothing but this machine", rehearsing.demo, rehearsing.rehearse)
_panel("Look, without changing anything", inspecting.runbooks, inspecting.plan, *fleets.COMMANDS)
_panel("Run the app", serving.serve, doctor.doctor)
_panel("Drive runs through the app", *runs.COMMANDS)
app.add_typer(rollouts.app, name="rollout", rich_help_panel="Many clusters")
app.add_typer(freezes.app, name="freeze", rich_help_panel="Many clusters")


def main() -> None:
    # Most of a short command is imports, and they leave no garbage to look for.
    gc.set_threshold(20_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(level=logging.WARNING, format="%(levelname)s %(message)s")
    # The SDKs log failures that the command goes on to explain.
    logging.getLogger("azure").setLevel(logging.CRITICAL)
    for name in ("no_proxy", "NO_PROXY"):
        os.environ[name] = ",".join(
            filter(None, [os.environ.get(name) or os.environ.get(name.swapcase()), "127.0.0.1"])
        )
    try:
        app()
    except Exception as error:
        status = _status_for(error)
        if status is None:
            raise
        complain(str(error))
        sys.exit(status)


def _status_for(error: Exception) -> Exit | None:
    from aks_cutover.simulator.control_plane.programs import ControlPlaneUnavailable
    from shared.files import BadFile
    from shared.models.failure import BadInput, CutoverError
    from shared.store.interface import StoreUnavailable

    if isinstance(error, BadInput | BadFile):
        return Exit.BAD_INPUT
    return Exit.UNCHECKED if isinstance(error, CutoverError | StoreUnavailable | ControlPlaneUnavailable) else None
