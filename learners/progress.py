"""How far a long computation is, for whoever shows that. It needs no NumPy."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

_T = TypeVar("_T")
_positions: ContextVar[dict[str, str] | None] = ContextVar("positions", default=None)


@contextmanager
def watching() -> Iterator[dict[str, str]]:
    """Its values say how far each loop is that `steps` counts, the outermost first."""
    token = _positions.set(positions := dict[str, str]())
    try:
        yield positions
    finally:
        _positions.reset(token)


def steps(items: Collection[_T], noun: str) -> Iterator[_T]:
    """The items, each of which is a step such as "metric 3 of 50"."""
    if (positions := _positions.get()) is None or len(items) < 2:
        yield from items
        return
    try:
        for number, item in enumerate(items, 1):
            positions[noun] = f"{noun} {number:,} of {len(items):,}"
            yield item
    finally:
        positions.pop(noun, None)
