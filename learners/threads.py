"""Keeping linear algebra on one thread."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401 - its library must be loaded before the controller looks for it
from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


def one_thread() -> AbstractContextManager[Any]:
    """More threads are slower on matrices this small, and would spin on beside the next timed run."""
    limit: AbstractContextManager[Any] = _controller().limit(limits=1)
    return limit
