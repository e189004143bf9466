"""Campaigns across workloads, on replays of six systems: the model's error, and the choice of an all-rounder.

python -m benchmarks.workloads [FIRST SEED [SEEDS]]

A configuration's score is its mean slowdown against each workload's own best. The loss is how far that score
is above the table's best score.
"""

import statistics
import sys
import tempfile
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import SHARED, print_table
from perfcamp.inventory.campaigns.definition import Definition, load_campaign
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.tables.measurements import Measurements
from perfcamp.orchestrator.analysis.best import recommend
from perfcamp.orchestrator.analysis.results import Results
from perfcamp.orchestrator.campaign import Campaign

SYSTEMS = {
    "batik": "time",
    "h2": "throughput",
    "jump3r": "time",
    "lrzip": "time",
    "x264": "time",
    "z3": "time",
}
BUDGET, TESTED = 200, 3000


def definition_of(
    system: str, folder: Path, budget: int, mode: str = "model", only: str | None = None
) -> Definition:
    metric = SYSTEMS[system]
    table = "columns = { workload = 'workload' }" if only is None else f"where = {{ workload = '{only}' }}"
    (folder / "c.toml").write_text(
        f"[system]\nreplay = '{SHARED / 'workloads' / system}.csv'\n{table}\n"
        f"[metrics.{metric}]\ngoal = '{'max' if metric == 'throughput' else 'min'}'\n"
        f"[learn]\nmetric = '{metric}'\nmode = '{mode}'\n"
        f"[stop]\nrule = 'budget'\nmax_configurations = {budget}"
    )
    return load_campaign(folder / "c.toml")


def replayed(definition: Definition, folder: Path, seed: int) -> Results:
    table = definition.system
    assert isinstance(table, Measurements)
    with Campaign(definition, folder, seed) as campaign:
        while job := campaign.ask():
            campaign.tell(job, table.values[definition.space.key(job.configuration)])
    return Results.load(folder)


def error(definition: Definition, results: Results, count: int) -> float:
    """On rows that the campaign has not measured."""
    table = definition.system
    assert isinstance(table, Measurements)
    left = [key for key in table.values if key not in results.values]
    keys = [left[place] for place in np.random.default_rng(0).permutation(len(left))[:count]]
    true = np.array([table.values[key][definition.learned[0]] for key in keys])
    return float(
        np.abs(results.model.predict(list(map(definition.space.configuration, keys))) / true - 1).mean()
    )


@cache
def true_scores(system: str) -> "pd.Series[float]":
    """Each configuration's mean ratio to the workloads' own bests, from the table alone."""
    table, metric = pd.read_csv(SHARED / "workloads" / f"{system}.csv"), SYSTEMS[system]
    costs = table.pivot_table(metric, list(table.columns[:-2]), "workload", "median") ** (
        -1 if metric == "throughput" else 1
    )
    return (costs / costs.min()).mean(axis=1)


def loss(system: str, choice: Configuration) -> float:
    scores = true_scores(system)
    return float(
        scores.loc[tuple(float(choice[str(name)] or 0) for name in scores.index.names)] / scores.min() - 1
    )


def trial(system: str, seed: int) -> tuple[float, float, float, float]:
    """The errors of one campaign and of one for each workload, and the losses of a search and a model."""
    with tempfile.TemporaryDirectory() as name, warnings.catch_warnings(action="ignore"):
        folder, losses = Path(name), []
        for mode in ("search", "model"):
            definition = definition_of(system, folder, BUDGET, mode)
            results = replayed(definition, folder / mode, seed)
            goals = {SYSTEMS[system]: definition.goal(SYSTEMS[system])}
            losses.append(loss(system, recommend(results, goals, count=1).configurations[0].configuration))
        names, alone = list(map(str, definition.space.options["workload"].values)), []
        for place, only in enumerate(names):
            own = definition_of(system, folder, (BUDGET + place) // len(names), only=only)
            alone.append(error(own, replayed(own, folder / str(place), seed), TESTED // len(names)))
        return error(definition, results, TESTED), statistics.mean(alone), losses[0], losses[1]


def table_rows(seeds: range) -> Iterator[list[str]]:
    ratios = []
    with ProcessPoolExecutor(2) as pool:
        outcomes = pool.map(trial, *zip(*product(SYSTEMS, seeds), strict=True))
        for system in SYSTEMS:
            together, alone, *losses = zip(*(next(outcomes) for _ in seeds), strict=True)
            ratios.append(statistics.geometric_mean(together) / statistics.geometric_mean(alone))
            errors = (f"{statistics.geometric_mean(own):.1%}" for own in (together, alone))
            choices = (
                f"{statistics.median(own):.1%} ({sum(one <= 0.05 for one in own)} of {len(own)})"
                for own in losses
            )
            yield [system, *errors, f"{ratios[-1]:.2f}", *choices]
    yield ["Geometric mean", "", "", f"{statistics.geometric_mean(ratios):.2f}", "", ""]


def main() -> None:
    first, count = [*map(int, sys.argv[1:]), *(0, 5)[len(sys.argv) - 1 :]]
    header = [
        "System",
        "Error, one campaign",
        "One for each",
        "Ratio",
        "Loss of a search (within 5%)",
        "Of the model's best",
    ]
    print_table(header, table_rows(range(first, first + count)))


if __name__ == "__main__":
    main()
