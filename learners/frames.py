"""Configurations as a learner takes them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from perfcamp.inventory.spaces.space import Key, Space


def to_frame(space: Space, keys: Sequence[Key]) -> pd.DataFrame:
    """A learner needs a column, so a space without options gets a constant one."""
    if not space.options:
        return pd.DataFrame({"_constant": np.zeros(len(keys))})
    if keys and all(option.kind != "choice" for option in space.options.values()):
        return pd.DataFrame(np.array(keys, dtype=float), columns=list(space.options))
    columns = zip(space.options.values(), zip(*keys, strict=True), strict=True)
    return pd.DataFrame(
        {
            option.name: np.array(cells, dtype=object if option.kind == "choice" else float)
            for option, cells in columns
        }
    )
