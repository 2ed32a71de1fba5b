"""The docs' tables of parameters and checks, made from the code. `make docs` writes them into the pages."""

import json
import re

from activities.runbooks.catalog import RUNBOOKS
from tests.support.programs import ROOT

CHECKS_PAGE = ROOT / "docs/checks.md"
OUTLINE = ["Parameters", "What a run does", "Going back", "Checks", "Rights", "Finishing by hand"]


def page_of(runbook):
    return ROOT / f"docs/{runbook.name}.md"


def parameters_table(runbook):
    rows = ["| Parameter | Default | Meaning |", "|---|---|---|"]
    for name, field in runbook.parameters.model_fields.items():
        default = "" if field.default in (None, (), {}) else f"`{json.dumps(field.default).strip(chr(34))}`"
        rows.append(
            f"| `{name}` | {'Required' if name in runbook.parameters.required else default} | "
            f"{runbook.parameters.describe(name)} |"
        )
    return "\n".join(rows)


def checks_section(runbook):
    rows = [f"| `{check.id}` | {check.summary} | {'yes' if check.waivable else 'no'} |" for check in runbook.checks]
    return "\n".join([f"## `{runbook.name}`", "", "| Check | Fires when | Can be waived |", "|---|---|---|", *rows])


def filled(page, content):
    """The page, with this between its two marks."""
    marked = re.compile(r"(?<=<!-- make docs -->\n).*?(?=<!-- end -->)", re.DOTALL)
    text, found = marked.subn(lambda old: f"\n{content}\n\n", page.read_text())
    assert found == 1, f"{page.name} needs a line <!-- make docs --> and a line <!-- end -->."
    return text


def current_pages():
    pages = {page_of(runbook): parameters_table(runbook) for runbook in RUNBOOKS.values()}
    pages[CHECKS_PAGE] = "\n\n".join(map(checks_section, RUNBOOKS.values()))
    return {page: filled(page, content) for page, content in pages.items()}


if __name__ == "__main__":
    for page, text in current_pages().items():
        page.write_text(text)
