"""One metric of many rows, as an array."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from perfcamp.learners.errors import Floats


def metric_column(rows: Mapping[Any, Mapping[str, float]], metric: str) -> Floats:
    return np.array([row[metric] for row in rows.values()], dtype=float)
