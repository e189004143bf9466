"""The page's template, in which all that is filled in stays text."""

import shlex
from collections.abc import Mapping
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from inventory.errors import shorten
from inventory.tables.cells import printable
from orchestrator import wording


def filled_page(values: Mapping[str, object], template: str = "page.html") -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: (
            printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
        ),
    )
    words = (
        wording.percent,
        wording.duration,
        wording.counted,
        wording.settings,
        wording.changes_text,
        wording.value_text,
        wording.failure,
        wording.ranking_verdict,
    )
    environment.filters |= {one.__name__: one for one in (*words, shorten, shlex.quote)} | {
        "with_code": _with_code
    }
    return environment.get_template(template).render(values)


def _with_code(text: str) -> Markup:
    """What stands in backticks is set as code."""
    parts = printable(text).split("`")
    return Markup().join(
        Markup("<code>{}</code>").format(part) if place % 2 else part for place, part in enumerate(parts)
    )
