"""The page's template, in which all that is filled in stays text."""

import base64
import hashlib
import shlex
from collections.abc import Mapping
from importlib.metadata import version
from importlib.util import find_spec
from inspect import getmembers, isfunction
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from perfcamp.inventory.errors import shorten
from perfcamp.inventory.tables.cells import printable
from perfcamp.orchestrator import wording

_BOKEH_SCRIPTS = ("bokeh.min.js", "bokeh-api.min.js")
# They enclose users' text while a sentence is put together. `printable` leaves neither in that text.
_OPEN, _CLOSE = "\x01", "\x02"


class Page(NamedTuple):
    """A report, and its plots as SVG by name."""

    html: str
    plots: dict[str, str]


def filled_page(template: str, values: Mapping[str, object], svgs: dict[str, str], reloads: bool) -> Page:
    """Only a page with an `explorer` has scripts, and its policy lets no other script run."""
    scripts = _scripts() if "explorer" in values else []
    digests = (base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts)
    frame = {
        "plots": {name: Markup(svg) for name, svg in svgs.items()},
        "scripts": list(map(Markup, scripts)),
        "allowed": " ".join(f"'sha256-{digest}'" for digest in digests) or "'none'",
        "reloads": reloads,
        "version": version("perfcamp"),
    }
    return Page(filled(template, {**values, **frame}), svgs)


def _scripts() -> list[str]:
    """BokehJS draws the parallel coordinates. Importing its Python package would take a second."""
    package = find_spec("bokeh")
    assert package
    assert package.origin
    library = [Path(package.origin).parent / "server" / "static" / "js" / name for name in _BOKEH_SCRIPTS]
    return [path.read_text(encoding="utf-8") for path in (*library, Path(__file__).with_name("explorer.js"))]


def filled(template: str, values: Mapping[str, object]) -> str:
    """A template can use each function of `wording` as a filter."""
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
    environment.filters |= dict(getmembers(wording, isfunction))
    environment.filters |= {"shorten": shorten, "quote": shlex.quote, "with_code": _with_code}
    return environment.get_template(template).render(values)


def as_code(text: str) -> str:
    """For `marked_up`."""
    return _OPEN + printable(text) + _CLOSE


def marked_up(sentence: str) -> Markup:
    return Markup(str(escape(sentence)).replace(_OPEN, "<code>").replace(_CLOSE, "</code>"))


def _with_code(text: str) -> Markup:
    """What stands in backticks is set as code."""
    parts = printable(text).split("`")
    return Markup().join(
        Markup("<code>{}</code>").format(part) if place % 2 else part for place, part in enumerate(parts)
    )
