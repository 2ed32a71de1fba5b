"""Every command in the docs is one that the command line takes, and those that need no Azure are run."""

import os
import re
import shlex
import subprocess

import pytest
import typer

from aks_cutover.cli.main import app
from tests.support.programs import COMMAND, ROOT, serving

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These pages go from a start to a report, with a server beside them.
WALKS = {"first-migration.md", "runs.md"}
READS_AZURE = {"advise", "survey", "plan", "snapshot"}


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)
    lines = [line.strip() for block in blocks for line in block.replace("\\\n", " ").splitlines()]
    return [line for line in lines if line.startswith("aks-cutover ")]


def arguments(line):
    words = shlex.split(line, comments=True)[1:]
    return words[: words.index(">")] if ">" in words else words


def needs_no_azure(line):
    words = arguments(line)
    return words[0] in {"demo", "runbooks"} or words[:2] == ["rollout", "schema"] or "--world" in words


def run(line, folder, **environment):
    path = {"PATH": f"{COMMAND.parent}{os.pathsep}{os.environ['PATH']}"}
    options = {"cwd": folder, "env": os.environ | path | environment, "capture_output": True, "text": True}
    result = subprocess.run(["sh", "-c", line], timeout=300, **options)
    assert result.returncode == 0, f"{line}\n{result.stdout}{result.stderr}"
    return result.stdout


def on_the_demo(line):
    """What the page would read from Azure, it reads from the built-in world."""
    words = arguments(line)
    reads = words[0] in READS_AZURE and "--world" not in words
    return line.replace(f" {words[0]} ", f" {words[0]} --world demo ", 1) if reads else line


@pytest.mark.parametrize("line", [line for page in PAGES for line in commands(page) if "-completion" not in line])
def test_it_parses(line):
    command, words = typer.main.get_command(app), arguments(line)
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]

    assert command.make_context(command.name, words).args == []


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page.name not in WALKS and any(map(needs_no_azure, commands(page)))],
    ids=lambda page: page.name,
)
def test_those_that_need_no_azure_succeed(page, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    # A snapshot makes the world that the next line rehearses on.
    lines = [line for line in commands(page) if needs_no_azure(line) or arguments(line)[0] == "snapshot"]

    for line in lines:
        if arguments(line)[0] != "serve":
            assert run(on_the_demo(line), tmp_path) or "--output" in line


@pytest.mark.parametrize("name", sorted(WALKS))
def test_a_walk_through_ends_in_a_report_of_success(name, tmp_path):
    found = {}
    # On so fast a clock, three days pass in a minute and a half.
    patient = {"CUTOVER_APPROVAL_WAIT_HOURS": "2000", "CUTOVER_APPROVAL_VALID_HOURS": "2000"}
    with serving(tmp_path, "--world", "demo", "--speed", 3000, **patient) as server:
        for line in commands(ROOT / "docs" / name):
            command = arguments(line)[0]
            if command == "serve":
                continue
            line = re.sub(r"\b(RUN|HASH)\b", lambda match: found[match[1]], on_the_demo(line))
            # As the page says, not to wait for the weekend.
            line = re.sub(r"--window '[^']+'", "", line)
            user = "approver" if command == "approve" else "requester"
            said = run(line, tmp_path, CUTOVER_URL=server.url, CUTOVER_USER=user)
            if asked := re.search(r"aks-cutover approve (\S+) --hash (\S+)", said):
                found.update(RUN=asked[1], HASH=asked[2])

    assert "succeeded" in (tmp_path / "ticket.md").read_text()
