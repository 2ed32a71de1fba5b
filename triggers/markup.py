"""HTML from templates. Every value is escaped, and a page can run or load nothing but what is inlined here."""

import base64
import hashlib
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from shared import text

if TYPE_CHECKING:
    from jinja2 import Environment


_FILTERS = (
    *("counted", "counts_of", "duration", "figures_of", "moment", "rollout_title", "roughly", "short_name"),
    *("frozen_clusters", "wave_rules", "window_text"),
)


class Templates:
    """The style and the script go into the page, so that a saved report is whole and no cache can be stale."""

    def __init__(self, folder: Path, style: str, script: str | None = None) -> None:
        self._folder = folder
        self._inlined = {"style": style} | ({"script": script} if script else {})

    def render(self, name: str, **values: Any) -> str:
        return self._environment.get_template(name).render(values)

    @cached_property
    def policy(self) -> str:
        """A Content-Security-Policy that admits the inlined texts by their hashes."""
        admitted = [f"{kind}-src '{_hash(source)}'" for kind, source in self._texts.items()]
        own = "'self'" if "script" in self._inlined else "'none'"
        fixed = ["img-src data:", f"connect-src {own}", f"form-action {own}", "base-uri 'none'"]
        return "; ".join(["default-src 'none'", *admitted, *fixed])

    @property
    def headers(self) -> dict[str, str]:
        return {
            "Content-Security-Policy": f"{self.policy}; frame-ancestors 'none'",
            # With `no-referrer` a form's post would have a null Origin, which App Service and the app refuse.
            "Referrer-Policy": "same-origin",
            "Cross-Origin-Opener-Policy": "same-origin",
        }

    @cached_property
    def _texts(self) -> dict[str, str]:
        return {kind: (self._folder / name).read_text(encoding="utf-8") for kind, name in self._inlined.items()}

    @cached_property
    def _environment(self) -> "Environment":
        # Most cold starts are for an activity, and render nothing.
        from jinja2 import Environment, FileSystemLoader, StrictUndefined

        environment = Environment(
            loader=FileSystemLoader(self._folder),
            autoescape=True,
            undefined=StrictUndefined,
            finalize=lambda value: value if isinstance(value, Markup) else text.printable(value),
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        environment.filters |= {name: getattr(text, name) for name in _FILTERS}
        environment.globals |= {kind: Markup(source) for kind, source in self._texts.items()} | {"policy": self.policy}
        return environment


def _hash(source: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}"
