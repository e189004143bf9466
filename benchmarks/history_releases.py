"""`history` on the releases of four public systems as replays, beside asv's step detection and Otava.

A true change is a release and a direction in which the whole tables differ by 10% in a region of up to three
conditions that holds a tenth of the space. The peers look at each configuration's series, and find a change
where any has a step of 10%. They get random configurations with as many runs as perfcamp took, and then all.

To install the peers, run `pip install -e '.[history-peers]'`.
"""

import tempfile
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from asv.step_detect import detect_steps
from otava.analysis import compute_change_points

import perfcamp
from benchmarks.common import print_table
from benchmarks.compare_releases import SEED, SYSTEMS, THRESHOLD, releases, worst_region
from benchmarks.repositories import commit_many

Changes = set[tuple[int, bool]]  # the number of a release, and whether it is slower
Steps = Callable[[list[float]], Iterator[tuple[int, float]]]  # each with the ratio of after to before


def by_asv(series: list[float]) -> Iterator[tuple[int, float]]:
    for before, after in pairwise(detect_steps(series)):
        yield after[0], after[2] / before[2]


def by_otava(series: list[float]) -> Iterator[tuple[int, float]]:
    for point in compute_change_points(series)[0]:
        yield point.index, point.stats.mean_2 / point.stats.mean_1


def flagged(series: pd.DataFrame, steps: Steps) -> Changes:
    with warnings.catch_warnings(action="ignore"):
        found = [step for row in series.to_numpy().tolist() for step in steps(row)]
    return {(int(number), ratio > 1) for number, ratio in found if abs(ratio - 1) >= THRESHOLD}


def truth(series: pd.DataFrame) -> Changes:
    found = set()
    for number, (before, after) in enumerate(pairwise(series.columns), 1):
        ratios = (series[after] / series[before]).dropna().rename("ratio")
        if worst_region(ratios.reset_index()) >= THRESHOLD:
            found.add((number, True))
        if worst_region((1 / ratios).reset_index()) >= THRESHOLD / (1 - THRESHOLD):
            found.add((number, False))
    return found


def trial(system: str) -> tuple[int, int, Counter[tuple[str, bool]]]:
    """The true changes, perfcamp's runs, and each tool's true and false findings."""
    tables = releases(system)
    with tempfile.TemporaryDirectory() as folder:
        campaign = {"c.toml": "[system]\nreplay = 'table.csv'\n"}
        hashes = commit_many(
            Path(folder), (campaign | {"table.csv": own.to_csv(index=False)} for own in tables.values())
        )
        result = perfcamp.history(
            Path(folder, "c.toml"),
            f"{hashes[0]}..HEAD",
            directory=Path(folder, "runs"),
            seed=SEED,
            max_runs=20_000,
            progress=False,
        )
        runs = result.status.runs
        changes = result.changes.dropna(subset="metric")
        ours = {
            (hashes.index(commit), is_worse)
            for commit, is_worse in zip(changes.commit, changes.is_worse, strict=True)
        }
    series = pd.DataFrame(
        {name: own.groupby(list(own.columns[:-1])).performance.median() for name, own in tables.items()}
    )
    true, whole = truth(series), series.dropna()
    some = whole.sample(min(runs // len(tables), len(whole)), random_state=np.random.default_rng(SEED))
    found = {"perfcamp": ours}
    for name, steps in {"asv": by_asv, "Otava": by_otava}.items():
        found |= {name: flagged(some, steps), f"{name}, whole table": flagged(whole, steps)}
    counts = Counter({(tool, is_true): 0 for tool in found for is_true in (True, False)})
    counts.update((tool, change in true) for tool, own in found.items() for change in own)
    return len(true), runs, counts


def main() -> None:
    with ProcessPoolExecutor() as pool:
        trials = dict(zip(SYSTEMS, pool.map(trial, SYSTEMS), strict=True))
    tools = list(dict.fromkeys(tool for tool, _ in trials[SYSTEMS[0]][2]))
    true, runs, counts = zip(*trials.values(), strict=True)
    trials["All"] = sum(true), sum(runs), sum(counts, Counter())
    print("Each cell has the true changes found, and then the false findings.")
    print_table(
        ["System", "True changes", "Runs", *tools],
        (
            [name, *sizes, *(f"{own[tool, True]}, {own[tool, False]}" for tool in tools)]
            for name, (*sizes, own) in trials.items()
        ),
    )


if __name__ == "__main__":
    main()
