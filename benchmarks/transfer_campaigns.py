"""The runs that a default campaign needs with an older model and without, and its false stops.

The old model has 100 rows. It is of the release before or of another workload, or it misleads: its values
are shuffled, or inverted. Each run is on a simulated machine.

A campaign that reaches its limit counts with all its runs. A ratio is given with its standard error.
"""

import math
import random
import statistics
import tempfile
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise, permutations, product
from pathlib import Path

import pandas as pd

from benchmarks.common import print_table
from benchmarks.contexts import GROUPS, contexts
from benchmarks.simulation import Case, Ending, simulate
from perfcamp import learn
from perfcamp.inventory.spaces.space import Key
from perfcamp.learners.threads import one_thread

SEEDS, OLD_ROWS, TARGET, LIMIT = range(400, 404), 100, 0.1, 200
MACHINES = ("quiet", "shared")
WAYS = ("From nothing", "`--from`", "`import`", "`--from`, shuffled", "`--from`, inverted")


def trial(case: tuple[str, str, int]) -> list[Ending]:
    """One for each way. The machines take turns."""
    warnings.simplefilter("ignore", UserWarning)
    group, system, seed = case
    (space, values), rng = contexts(group, system), random.Random(seed)
    old, new = rng.choice(list(pairwise(values) if group == "versions" else permutations(values, 2)))
    keys = rng.sample([key for key in values[old] if key in values[new]], OLD_ROWS)
    known = [values[old][key] for key in keys]
    with tempfile.TemporaryDirectory(dir="/dev/shm") as name, one_thread():

        def table(stem: str, rows: dict[Key, float]) -> str:
            frame = pd.DataFrame(list(rows), columns=[f"${option}" for option in space.options])
            frame.assign(value=list(rows.values())).to_csv(path := Path(name, f"{stem}.csv"), index=False)
            return str(path)

        def model(stem: str, column: list[float]) -> str:
            rows = dict(zip(keys, column, strict=True))
            learn(table(stem, rows), "value", progress=False).save(path := Path(name, f"{stem}.json"))
            return str(path)

        alone = Case(table("new", values[new]), MACHINES[seed % 2], TARGET, seed, LIMIT)
        cases = [
            alone,
            alone._replace(older=model("old", known)),
            alone._replace(imported=str(Path(name, "old.csv"))),
            alone._replace(older=model("shuffled", rng.sample(known, len(known)))),
            alone._replace(older=model("inverted", [1 / one for one in known])),
        ]
        return [simulate(one, Path(name, str(place))) for place, one in enumerate(cases)]


def summary(trials: list[list[Ending]]) -> Iterator[list[object]]:
    for place, way in enumerate(WAYS):
        endings = [one[place] for one in trials]
        met = [one for one in endings if one.state == "met"]
        logs = [math.log(one[place].runs / one[0].runs) for one in trials]
        yield [
            way,
            f"{statistics.fmean(one.runs for one in endings):.0f}",
            f"{math.exp(statistics.fmean(logs)):.2f} ± {statistics.stdev(logs) / len(logs) ** 0.5:.2f}",
            f"{sum(one.error > TARGET for one in met)} of {len(met)}",
            f"{statistics.geometric_mean(one.error for one in endings if one.error):.1%}",
        ]


def by_system(group: str, trials: list[list[Ending]]) -> Iterator[list[object]]:
    for system, start in zip(GROUPS[group], range(0, len(trials), len(SEEDS)), strict=True):
        ways = zip(*trials[start : start + len(SEEDS)], strict=True)
        yield [system, *(f"{statistics.geometric_mean(one.runs for one in way):.0f}" for way in ways)]


def main() -> None:
    for group in ("versions", "workloads"):
        with ProcessPoolExecutor() as pool:
            trials = list(pool.map(trial, product([group], GROUPS[group], SEEDS)))
        header = [group, "Mean runs", "Over those from nothing", "Wrong of met", "True error"]
        print_table(header, summary(trials))
        print_table(["Runs", *WAYS], by_system(group, trials))


if __name__ == "__main__":
    main()
