"""Other tuners on the tables of the search benchmarks. Run by itself, it fills the cache of their results.

They know no constraints. So each suggestion is moved to the nearest row that has not been measured, and the
tuner is told which row that was. They get the logarithm of the metric, and the worst so far for a failure.
"""

import json
import logging
import tempfile
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.release import ROOT
from benchmarks.search_tables import MEASUREMENTS, OBJECTIVES, SINGLE, table
from perfcamp.learners.threads import one_thread

SEEDS = range(1000, 1006)  # the search was tuned on seeds below 1000
SMAC_TABLES, SMAC_SEEDS = SINGLE[::4], SEEDS[:3]

_CACHE = ROOT / ".cache" / "peers"
_PACKAGES = {"TPE": "optuna", "GP": "optuna", "NSGA-II": "optuna", "SMAC3": "smac", "Random": "numpy"}
_POPULATION = 10  # of NSGA-II. With its default of 50, it would never get past its random start.


class Rows:
    """The rows that one search has measured."""

    def __init__(self, name: str, seed: int) -> None:
        self.table, self.rng, self.measured = table(name), np.random.default_rng(seed), list[int]()
        self.tops = self.table.levels.max(axis=0).astype(int).tolist()
        self._costs = self.table.costs

    def measure(self, wish: Sequence[int]) -> tuple[dict[str, int], list[float]]:
        """The levels of the row that stands in for the wish, and its costs."""
        gaps = np.abs(self.table.levels - wish)
        distances = np.where(self.table.is_choice, gaps > 0, gaps / np.maximum(self.tops, 1)).sum(axis=1)
        distances[self.measured] = np.inf
        self.measured.append(row := int(self.rng.choice(np.flatnonzero(distances <= distances.min() + 1e-9))))
        costs = self._costs[row]
        if np.isnan(costs).any():
            known = self._costs[self.measured]
            costs = np.nanmax(self._costs if np.isnan(known).all() else known, axis=0)
        return {str(place): int(one) for place, one in enumerate(self.table.levels[row])}, costs.tolist()


def _optuna(rows: Rows, peer: str, seed: int) -> None:
    import optuna
    from optuna.distributions import CategoricalDistribution, IntDistribution

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    samplers: dict[str, Callable[[], optuna.samplers.BaseSampler]] = {
        "TPE": lambda: optuna.samplers.TPESampler(seed=seed),
        "GP": lambda: optuna.samplers.GPSampler(seed=seed),
        "NSGA-II": lambda: optuna.samplers.NSGAIISampler(seed=seed, population_size=_POPULATION),
    }
    space: dict[str, optuna.distributions.BaseDistribution] = {
        str(place): CategoricalDistribution(range(top + 1)) if is_choice else IntDistribution(0, top)
        for place, (top, is_choice) in enumerate(zip(rows.tops, rows.table.is_choice, strict=True))
    }
    study = optuna.create_study(sampler=samplers[peer](), directions=["minimize"] * len(rows.table.metrics))
    for _ in range(MEASUREMENTS):
        trial = study.ask(space)
        levels, costs = rows.measure([trial.params[name] for name in space])
        if levels == trial.params:
            study.tell(trial, costs)
            continue
        attributes = study.tell(trial, state=optuna.trial.TrialState.FAIL).system_attrs
        generation = {name: one for name, one in attributes.items() if name.endswith("generation")}
        study.add_trial(
            optuna.trial.create_trial(
                params=levels, distributions=space, values=costs, system_attrs=generation
            )
        )


def _smac(rows: Rows, seed: int) -> None:
    from ConfigSpace import Configuration, ConfigurationSpace
    from smac import HyperparameterOptimizationFacade, Scenario
    from smac.runhistory import TrialInfo, TrialValue

    space = ConfigurationSpace(
        {
            str(place): list(range(top + 1)) if is_choice or not top else (0, top)
            for place, (top, is_choice) in enumerate(zip(rows.tops, rows.table.is_choice, strict=True))
        },
        seed=seed,
    )
    with tempfile.TemporaryDirectory() as folder:
        scenario = Scenario(
            space, deterministic=True, n_trials=MEASUREMENTS, seed=seed, output_directory=Path(folder)
        )
        tuner = HyperparameterOptimizationFacade(scenario, lambda config, seed=0: 0, logging_level=False)
        for _ in range(MEASUREMENTS):
            asked = tuner.ask()
            levels, costs = rows.measure([asked.config[str(place)] for place in range(len(rows.tops))])
            tuner.tell(TrialInfo(Configuration(space, levels), seed=asked.seed), TrialValue(costs[0]), False)


def rows_measured(peer: str, name: str, seed: int) -> list[int]:
    """Places in the table, from the cache if this version of the peer has been run before."""
    path = _CACHE / f"{peer}-{version(_PACKAGES[peer])}-{name}-{seed}.json"
    if not path.exists():
        warnings.simplefilter("ignore")
        logging.disable(logging.WARNING)
        rows = Rows(name, seed)
        if peer == "GP":
            import torch

            torch.set_num_threads(1)
        with one_thread():
            if peer == "Random":
                rows.measured = rows.rng.permutation(len(rows.table.keys))[:MEASUREMENTS].tolist()
            elif peer == "SMAC3":
                _smac(rows, seed)
            else:
                _optuna(rows, peer, seed)
        _CACHE.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(rows.measured))
    measured: list[int] = json.loads(path.read_text())
    return measured


def main() -> None:
    cases = [
        *product(["TPE", "GP"], SINGLE, SEEDS),
        *product(["TPE", "GP", "NSGA-II"], OBJECTIVES, SEEDS),
        *product(["SMAC3"], SMAC_TABLES, SMAC_SEEDS),
    ]
    with ProcessPoolExecutor() as pool:
        list(pool.map(rows_measured, *zip(*sorted(cases, key=lambda case: case[2]), strict=True)))


if __name__ == "__main__":
    main()
