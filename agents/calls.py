"""Calling a user's Python function once, in this process."""

import time
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from .protocol import Call

_MOST_CHARACTERS = 8000  # of a traceback


def call(function: Callable[..., Any], options: Mapping[str, Any]) -> Call:
    """Only an interrupt is raised. All that comes back is plain data."""
    started, clock = time.time(), time.perf_counter()
    try:
        returned = function(**options)
    except (Exception, SystemExit) as error:
        frames = error.__traceback__ and error.__traceback__.tb_next  # without this one
        text = "".join(traceback.format_exception(type(error), error, frames))
        name = " ".join(f"{type(error).__name__}: {error}".removesuffix(": ").split())
        return Call(
            started, time.perf_counter() - clock, error=name[:300], traceback=text[-_MOST_CHARACTERS:]
        )
    seconds = time.perf_counter() - clock
    if returned is None:
        return Call(started, seconds)
    if hasattr(returned, "keys") and hasattr(returned, "items"):
        return Call(started, seconds, {str(name): _plain(one) for name, one in returned.items()})
    return Call(started, seconds, _plain(returned))


def _plain(value: Any) -> float | str:
    """The number, or else the name of its type."""
    with suppress(Exception):
        if hasattr(value, "__float__") and not isinstance(value, str):
            return value if type(value) is int and abs(value) < 1 << 63 else float(value)
    return type(value).__name__
