"""The look that all plots share, and saving one as SVG."""

import io
from contextlib import AbstractContextManager
from typing import Any

import matplotlib
from matplotlib.figure import Figure

_STYLE: Any = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "perfcamp",
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def plain_style() -> AbstractContextManager[Any]:
    """Text stays text, and the same plot gives the same file."""
    return matplotlib.rc_context(_STYLE)


def as_svg(figure: Figure) -> str:
    """The element alone, which can stand in a page or in a file."""
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return text.getvalue()[text.getvalue().index("<svg") :]
