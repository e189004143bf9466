"""The look that all plots share, and saving one as SVG."""

import io
from collections.abc import Collection
from contextlib import AbstractContextManager
from typing import Any

import matplotlib
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

_WIDE = 12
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


def logarithmic_if_wide(axis: Axis, values: Collection[float]) -> bool:
    """Whether it has made the axis logarithmic, as it does if these values span a wide range."""
    low, high = min(values, default=0), max(values, default=0)
    if not high > _WIDE * low > 0:
        return False
    assert axis.axes is not None
    axis.axes.set(**{"xscale" if axis is axis.axes.xaxis else "yscale": "log"})
    axis.set_major_locator(LogLocator(subs=(1, 3) if high < 300 * low else (1,), numticks=6))
    axis.set_minor_formatter(NullFormatter())
    return True


class Plot(Figure):
    """A figure that keeps the plain style when it is saved, and that a notebook shows without pyplot."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with plain_style():
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png", dpi=120)
        return image.getvalue()


def as_svg(figure: Figure) -> str:
    """The element alone, which can stand in a page or in a file."""
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return text.getvalue()[text.getvalue().index("<svg") :]
