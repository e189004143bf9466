"""Public systems that were measured in several contexts: releases, workloads, GPUs and environments."""

from functools import cache
from typing import NamedTuple

import pandas as pd

from benchmarks.common import SHARED
from perfcamp.inventory.spaces.options import Option
from perfcamp.inventory.spaces.space import Key, Space

GROUPS = {
    "versions": ("fastdownward", "lrzip", "vp8", "z3"),
    "workloads": ("batik", "h2", "jump3r", "lrzip", "x264", "z3"),
    "kernels": ("convolution",),
    "transfer": ("deeparch", "exastencils", "imagemagick", "sac", "sqlite", "x264"),
}


class Contexts(NamedTuple):
    """One system. Releases come in their order."""

    space: Space
    values: dict[str, dict[Key, float]]  # by context


@cache
def contexts(group: str, system: str) -> Contexts:
    table = _long_table(group, system).dropna().query("value > 0")
    names = [name for name in table.columns[:-2] if table[name].nunique() > 1]
    space = Space(Option(name, "number", tuple(sorted(table[name].unique().tolist()))) for name in names)
    values = {}
    for context, rows in table.groupby("context", sort=False):
        medians = rows.groupby(names).value.median()
        values[str(context)] = dict(zip(medians.index.tolist(), medians.tolist(), strict=True))
    return Contexts(space, dict(reversed(values.items())) if system == "fastdownward" else values)


def _long_table(group: str, system: str) -> pd.DataFrame:
    """The options, `context` and `value`."""
    if group == "kernels":
        paths = sorted((SHARED / group).glob(f"{system}-*.csv"))
        tables = (pd.read_csv(path).query("status == 'ok'").assign(context=path.stem) for path in paths)
        table = pd.concat(tables).drop(columns="status")
        return table.assign(value=table.pop("time"))
    table = pd.read_csv(SHARED / group / f"{system}.csv", sep=None, engine="python", dtype={"revision": str})
    if group == "transfer":
        return table.melt([name for name in table.columns if not name.startswith("env")], var_name="context")
    end = list(table.columns).index("revision" if group == "versions" else "workload")
    return table.iloc[:, : end + 2].set_axis([*table.columns[:end], "context", "value"], axis=1)
