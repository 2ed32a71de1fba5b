"""The real pip, with no index: all that it needs is in the folder of wheels that set-up fetched."""

import os
import shutil
import subprocess
import sys
import venv

from tests.support.programs import ROOT, TOOLS

APP_FOLDERS = ["activities", "orchestrators", "shared", "triggers", "infra/roles"]
ASSETS = [f"triggers/planted/{name}" for name in ("page.html", "page.html.j2", "static/look.css", "static/live.js")]


def run(*command, cwd, **environment):
    given = {name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "GIT_", "VIRTUAL_ENV"))}
    given |= {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(TOOLS / "wheels")}
    result = subprocess.run(
        list(map(str, command)), cwd=cwd, env=given | environment, capture_output=True, text=True, timeout=900
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def pip(*arguments, cwd):
    return run(sys.executable, "-m", "pip", *arguments, cwd=cwd)


def clean_python(folder, *wanted):
    """A new environment that has nothing but what is asked for."""
    venv.create(folder, symlinks=True)
    # A first run compiles the few modules that it imports, and pip would compile all of the SDKs.
    pip("--python", folder, "install", "--no-compile", *wanted, cwd=folder)
    return folder


def copy_of_the_checkout(folder):
    """With files of the kinds that a console is made of, and with litter that no package may take."""
    made = shutil.ignore_patterns(".git", ".venv", ".tools", ".azure", ".*_cache", ".hypothesis", "__pycache__", "dist")
    shutil.copytree(ROOT, folder, ignore=made)
    for name in [*ASSETS, "local.settings.json", "shared/__pycache__/old.pyc"]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    return folder


def app_files(checkout):
    found = [path for folder in APP_FOLDERS for path in (checkout / folder).rglob("*") if path.is_file()]
    return {path.relative_to(checkout).as_posix() for path in found if path.suffix != ".pyc"}
