"""How far above the true best a search is after 50 measurements, beside Optuna's default sampler.

Optuna knows no constraints, so each of its suggestions is moved to the nearest row of the table. A row that
it has had before costs it no measurement.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np
import optuna
import pandas as pd

from benchmarks.common import print_table
from benchmarks.systems import PUBLIC, population, replayed
from inventory.campaigns.schema import LearnSection, StopSection

SEEDS, MEASUREMENTS, MOST_TRIALS = 6, 50, 200


def ours(system: str, seed: int) -> float:
    with replayed(
        system, seed, LearnSection(mode="search"), StopSection(max_configurations=MEASUREMENTS)
    ) as campaign:
        assert campaign.status.best
        return float(campaign.status.best["value"])


def theirs(system: str, seed: int) -> float:
    frame, values = population(system)
    levels = frame.rank(method="dense").astype(int) - 1
    tops, rows = levels.max().to_numpy(), levels.to_numpy()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study, rng = (
        optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed)),
        np.random.default_rng(seed),
    )
    measured: set[int] = set()
    while len(measured) < MEASUREMENTS and len(study.get_trials(deepcopy=False)) < MOST_TRIALS:
        trial = study.ask()
        wish = [
            trial.suggest_categorical(str(place), [0, 1])
            if top == 1
            else trial.suggest_int(str(place), 0, int(top))
            for place, top in enumerate(tops)
        ]
        distances = np.abs(rows - wish) @ (1 / np.maximum(tops, 1))
        measured.add(row := int(rng.choice(np.flatnonzero(distances <= distances.min() + 1e-9))))
        study.tell(trial, values[row])
    return float(study.best_value)


def trial(case: tuple[str, int]) -> dict[str, object]:
    best = population(case[0])[1].min()
    return {"system": case[0], "ours": ours(*case) / best - 1, "theirs": theirs(*case) / best - 1}


def main() -> None:
    with ProcessPoolExecutor() as pool:
        cases = product(PUBLIC, range(int(sys.argv[1]) if sys.argv[1:] else SEEDS))
        gaps = pd.DataFrame(pool.map(trial, cases)).groupby("system").mean()
    print_table(
        ["System", "perfcamp", "Optuna"],
        ([name, *(f"{gap:.2%}" for gap in row)] for name, row in gaps.iterrows()),
    )
    print(f"At least as close on {(gaps.ours <= gaps.theirs + 1e-12).sum()} of {len(gaps)} systems.")


if __name__ == "__main__":
    main()
