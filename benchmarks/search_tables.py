"""The tables that searches are compared on, and perfcamp's search on one of them."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.common import SHARED, public_table
from benchmarks.systems import PUBLIC
from perfcamp.inventory.campaigns.definition import Definition, load_campaign
from perfcamp.inventory.spaces.space import Key
from perfcamp.inventory.tables.measurements import Measurements
from perfcamp.learners.errors import Floats
from perfcamp.orchestrator.campaign import Campaign
from perfcamp.orchestrator.dispatch.replay import ReplayRunner

MEASUREMENTS = 50
FLOOR = 0.01  # added to a loss before a ratio or a geometric mean is taken, since it may be 0
KERNELS = tuple(sorted(path.stem for path in SHARED.glob("kernels/*.csv")))
OBJECTIVES = tuple(sorted(path.stem for path in SHARED.glob("objectives/*.csv")))
SINGLE = (*PUBLIC, *KERNELS)


class Table(NamedTuple):
    """All rows of a table, as a tuner that knows nothing of perfcamp sees them."""

    keys: list[Key]
    levels: Floats  # the place of each row's value among its option's values
    is_choice: list[bool]
    metrics: list[str]
    signs: Floats  # -1 for a metric that is maximized
    values: Floats  # a column for each metric. NaN in a row that fails.

    @property
    def costs(self) -> Floats:
        """Logarithms, of which less is better."""
        return np.asarray(np.log(self.values) * self.signs)


def path_of(name: str) -> Path:
    folder = "kernels" if name in KERNELS else "objectives" if name in OBJECTIVES else None
    return (SHARED / folder / f"{name}.csv").absolute() if folder else public_table(name)


@cache
def replay(name: str, metrics: tuple[str, ...] = (), require: tuple[str, ...] = ()) -> Definition:
    """A table of `objectives` has its metrics in its last two columns."""
    if name in OBJECTIVES and not metrics:
        metrics = tuple(path_of(name).read_text().splitlines()[0].split(",")[-2:])
    learn = f"metric = {json.dumps(metrics)}\n" * bool(metrics)
    learn += f"require = {json.dumps(require)}\n" * bool(require)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "c.toml")).write_text(
            f"[system]\nreplay = '{path_of(name)}'\n[learn]\nmode = 'search'\n{learn}"
            f"[stop]\nmax_configurations = {MEASUREMENTS}"
        )
        return load_campaign(path)


@cache
def table(name: str) -> Table:
    definition = replay(name)
    rows, options = definition.system, list(definition.space.options.values())
    assert isinstance(rows, Measurements)
    keys, metrics = [*rows.values, *rows.failures], definition.learned
    levels = [[option.position(one) or 0 for option, one in zip(options, key, strict=True)] for key in keys]
    values = [[rows.values.get(key, {}).get(metric, np.nan) for metric in metrics] for key in keys]
    signs = [-1.0 if definition.goal(metric) == "max" else 1.0 for metric in metrics]
    is_choice = [option.kind != "number" or len(option.values) == 2 for option in options]
    return Table(keys, np.array(levels, dtype=float), is_choice, metrics, np.array(signs), np.array(values))


@contextmanager
def searched(definition: Definition, seed: int) -> Iterator[Campaign]:
    """A campaign that has ended."""
    runner = ReplayRunner(definition)
    with (
        tempfile.TemporaryDirectory(dir="/dev/shm") as folder,
        Campaign(definition, folder, seed) as campaign,
    ):
        while job := campaign.ask():
            runner.submit(job)
            campaign.tell(job, **vars(runner.collect(0)[1]))
        yield campaign
