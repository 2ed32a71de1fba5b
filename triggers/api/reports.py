"""What the routes for a run's report and a rollout's share."""

import azure.functions as func

from triggers.api.problems import answer_text
from triggers.api.routing import Query
from triggers.report import formats

FORMAT = Query("format", "|".join(formats.MEDIA_TYPES), f"one of {', '.join(formats.MEDIA_TYPES)}")
REPORT_MEDIA = ["text/markdown", "text/html"]


def answer_report(report: str, form: str, record_id: str) -> func.HttpResponse:
    """A browser shows the HTML and saves the others. The name holds nothing that a user has written."""
    name = f"aks-cutover-{record_id}.{'md' if form == 'markdown' else form}"
    saved_as = {"Content-Disposition": f'{"inline" if form == "html" else "attachment"}; filename="{name}"'}
    return answer_text(report, 200, formats.MEDIA_TYPES[form], formats.TEMPLATES.headers | saved_as)
