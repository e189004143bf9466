"""A few items that stand for many."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

_T = TypeVar("_T", bound=np.generic)


def spread(items: NDArray[_T], most: int) -> NDArray[_T]:
    """At most so many, evenly spaced from the first to the last."""
    return items[np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(np.intp)]
