"""The true values of a built-in's configurations, from shuffled passes that spread their runs over time."""

import random
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.common import answer
from perfcamp.inventory.campaigns.definition import load_space
from perfcamp.inventory.spaces.space import Key
from perfcamp.inventory.tables.writing import write_csv
from perfcamp.learners.errors import Floats, mean_error
from perfcamp.learners.timings.scale import Scale, Timing
from perfcamp.orchestrator.records import Purpose
from perfcamp.orchestrator.store.reader import StoreReader

SLOTS = 2


class Passes:
    """Each pass is a campaign of its own, which runs every configuration once."""

    def __init__(self, system: str, keys: Sequence[Key], count: int, folder: Path) -> None:
        self._runs = {key: list[Timing]() for key in keys}
        for turn in range(count):
            shuffled = random.Random(turn).sample(list(self._runs), len(self._runs))
            self._add(system, shuffled, folder / f"pass-{turn}")

    def values(self, keys: Sequence[Key], metric: str, scale: Scale) -> Floats:
        """The geometric mean of each configuration's runs. `Scale()` leaves them raw."""
        return np.asarray(np.exp(self._logarithms(keys, metric, scale).mean(axis=1)))

    def noise(self, keys: Sequence[Key], metric: str, scale: Scale) -> float:
        """The mean error of those values. Two halves of the passes differ by twice that."""
        logarithms = self._logarithms(keys, metric, scale)
        first, second = (np.exp(half.mean(axis=1)) for half in (logarithms[:, ::2], logarithms[:, 1::2]))
        return mean_error(first, second) / 2

    def _logarithms(self, keys: Sequence[Key], metric: str, scale: Scale) -> Floats:
        return np.log([scale.values(metric, self._runs[key]) for key in keys])

    def _add(self, system: str, keys: Sequence[Key], folder: Path) -> None:
        space = load_space(system)
        with folder.with_suffix(".csv").open("w") as file:
            write_csv(file, list(space.options), keys)
        folder.with_suffix(".toml").write_text(
            f"[system]\nuse = '{system}'\nshare_builds = true\n[measure]\nrepeats = 1\n"
            f"[learn]\nlearner = 'cart'\nsampling = 'list:{folder.name}.csv'\n"
            f"[stop]\nrule = 'budget'\nmax_configurations = {len(keys)}"
        )
        answer("run", folder.with_suffix(".toml"), "--dir", folder, "--slots", SLOTS)
        with StoreReader(folder) as store:
            for run in store.runs():
                if run.purpose == Purpose.MEASURE and run.result.worked:
                    self._runs[space.key(run.options)].append(run.result.timing)


def scale_of(folder: Path) -> Scale:
    """What that campaign has learned: it corrects other runs to the typical speed of its own."""
    with StoreReader(folder) as store:
        return store.scale()
