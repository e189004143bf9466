"""The true error after active sampling, over that after random sampling of as many configurations."""

from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.common import print_table
from benchmarks.systems import PUBLIC, outcome
from perfcamp.inventory.campaigns.schema import LearnSection, StopSection

SEEDS, SIZES = 4, (30, 70)

# The confident rule spends part of each round on its audit. Its target here is out of reach.
WAYS = {"random": ("random", "budget"), "active": ("active", "budget"), "audited": ("active", "confident")}


def trial(case: tuple[str, str, int, int]) -> dict[str, object]:
    way, system, size, seed = case
    sampling, rule = WAYS[way]
    stop = StopSection.model_validate({"rule": rule, "error": 0.001, "max_configurations": size})
    return {
        "way": way,
        "system": system,
        "size": size,
        "error": outcome(system, seed, LearnSection(sampling=sampling), stop)[1],
    }


def main() -> None:
    with ProcessPoolExecutor() as pool:
        trials = pd.DataFrame(pool.map(trial, product(WAYS, PUBLIC, SIZES, range(SEEDS))))
    errors = trials.pivot_table("error", ["system", "size"], "way")
    logs = errors[["active", "audited"]].div(errors["random"], axis=0).apply(np.log).groupby("system").mean()
    logs.loc["All"] = logs.mean()
    rows = ([name, *(f"{ratio:.2f}" for ratio in np.exp(row))] for name, row in logs.iterrows())
    print_table(["System", '`rule = "budget"`', '`rule = "confident"`'], rows)


if __name__ == "__main__":
    main()
