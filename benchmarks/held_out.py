"""How true the error and the intervals are that `learn` states for a table with workloads.

python -m benchmarks.held_out [FIRST SEED [SEEDS]]

A tenth of the configurations is held out on every workload. The baseline is a random forest on the logarithm.
"""

import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor

import perfcamp
from benchmarks.common import SHARED, print_table
from benchmarks.workloads import SYSTEMS
from perfcamp.learners.errors import mean_error


def split(system: str, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    table = pd.read_csv(SHARED / "workloads" / f"{system}.csv")
    numbers = table.groupby(list(table.columns[:-2]), dropna=False).ngroup().to_numpy()
    is_held = (np.random.default_rng(seed).permutation(numbers.max() + 1) % 10 == 0)[numbers]
    return table[~is_held], table[is_held]


def trial(system: str, seed: int) -> dict[str, object]:
    (known, held), metric = split(system, seed), SYSTEMS[system]
    with warnings.catch_warnings(action="ignore"):
        model = perfcamp.learn(known, metric, workload="workload", progress=False)
        found, true = model.predict(held), held[metric].to_numpy()
    features = pd.get_dummies(pd.concat([known, held]).drop(columns=metric))
    forest = RandomForestRegressor(30, random_state=0).fit(features[: len(known)], np.log(known[metric]))
    return {
        "system": system,
        "stated": model._results().error(metric),
        "true": mean_error(true, found["predicted"].to_numpy()),
        "inside": found[metric].between(found["predicted_low"], found["predicted_high"]).mean(),
        "forest": mean_error(true, np.exp(forest.predict(features[len(known) :]))),
    }


def main() -> None:
    first, count = [*map(int, sys.argv[1:]), *(100, 5)[len(sys.argv) - 1 :]]
    with ProcessPoolExecutor(2) as pool:
        trials = pd.DataFrame(
            pool.map(trial, *zip(*product(SYSTEMS, range(first, first + count)), strict=True))
        )
    rows = []
    for system, own in trials.groupby("system"):
        ratios, inside = own["true"] / own["stated"], own["inside"]
        errors = (f"{own[name].mean():.1%}" for name in ("stated", "true", "forest"))
        within = f"{ratios.between(1 / 1.5, 1.5).sum()} of {count} ({ratios.min():.2f} to {ratios.max():.2f})"
        rows.append(
            [system, *errors, within, f"{inside.mean():.0%} ({inside.min():.0%} to {inside.max():.0%})"]
        )
    header = [
        "System",
        "Stated error",
        "True error",
        "A forest's",
        "Within a factor of 1.5",
        "Inside the interval",
    ]
    print_table(header, rows)


if __name__ == "__main__":
    main()
