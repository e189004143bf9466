"""Configurations as a learner takes them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from perfcamp.inventory.spaces.space import Key, Space


def to_frame(space: Space, keys: Sequence[Key]) -> pd.DataFrame:
    columns = zip(space.options.values(), zip(*keys, strict=True), strict=True)
    return pd.DataFrame(
        {
            option.name: np.array(cells, dtype=object if option.kind == "choice" else float)
            for option, cells in columns
        }
    )
