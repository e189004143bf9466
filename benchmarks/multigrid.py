"""The multigrid paper's Table I on our solver, and its hypotheses.

Everything is measured once in each of a few shuffled passes, without calibration. A configuration's runs
are then minutes apart, and their median leaves out a slow spell of the machine.
A folder may be named to keep the measurements in.
"""

import random
import statistics
import sys
import tempfile
import warnings
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.common import measure_listed, print_table
from benchmarks.hypotheses import hypotheses
from perfcamp.inventory.campaigns.definition import load_space
from perfcamp.inventory.spaces.space import Key
from perfcamp.learners.errors import mean_error
from perfcamp.learners.frames import to_frame
from perfcamp.learners.models.influence import Influence
from perfcamp.learners.sampling.plan import sample
from perfcamp.learners.search.improvement import pareto_front

SPACE, METRIC = load_space("multigrid"), "iteration"
TESTS, REPEATED, SEEDS = 2000, 300, 2  # the seeds are those of the random designs
PASSES = 3
PAPERS_BEST = ("d-optimal:125", "pair-wise")  # the cell whose formula it discusses
STRATEGIES = ("option-wise", "pair-wise", "negative-option-wise")
PAPER = {  # its errors in percent, by strategy
    "random:49": (7.2, 5.4, 7.7),
    "random:125": (5.6, 4.8, 7.2),
    "plackett-burman:9,3": (5.9, 5.4, 6.9),
    "plackett-burman:49,7": (5.4, 4.4, 6.6),
    "plackett-burman:125,5": (5.7, 4.4, 7.1),
    "central-composite": (8.5, 4.9, 12.9),
    "d-optimal:49": (5.7, 4.4, 6.9),
    "d-optimal:125": (5.6, 4.1, 6.9),
}


def drawn(strategy: str, design: str | None, seed: int, count: int | None = None) -> list[Key]:
    return list(map(SPACE.key, sample(SPACE, strategy, design, count, seed)))


def measured(sets: dict[str, list[Key]], folder: Path) -> Iterator[dict[Key, float]]:
    """The sets take turns within each pass."""
    runs: dict[str, list[dict[Key, dict[str, float]]]] = {name: [] for name in sets}
    for turn, (name, keys) in product(range(PASSES), sets.items()):
        shuffled = random.Random(turn).sample(keys, len(keys))
        settings = "[measure]\nrepeats = 1\ncalibrate = false"
        runs[name].append(measure_listed("multigrid", shuffled, folder / f"{name}-{turn}", settings))
    for name, keys in sets.items():
        yield {key: statistics.median(one[key][METRIC] for one in runs[name]) for key in keys}


def report(folder: Path) -> None:
    samples = {
        (design, strategy): [
            drawn(strategy, design, seed) for seed in range(SEEDS if "random" in design else 1)
        ]
        for design, strategy in product(PAPER, STRATEGIES)
    }
    trained = dict.fromkeys(key for seeds in samples.values() for keys in seeds for key in keys)
    tests = [key for key in drawn("random", None, 99, 2 * TESTS) if key not in trained][:TESTS]
    values, again = measured({"all": [*trained, *tests], "again": tests[:REPEATED]}, folder)
    frame, truth = to_frame(SPACE, tests), np.array([values[key] for key in tests])

    def fitted(keys: list[Key]) -> Influence:
        return Influence(validate=False).fit(to_frame(SPACE, keys), [values[key] for key in keys])

    models = {cell: list(map(fitted, seeds)) for cell, seeds in samples.items()}
    errors = {
        cell: statistics.fmean(mean_error(truth, one.predict(frame)) for one in models[cell])
        for cell in models
    }
    sizes = {cell: len(seeds[0]) for cell, seeds in samples.items()}
    cells = (
        [
            f"`{design}`",
            *(
                f"{errors[design, one]:.1%} ({sizes[design, one]:,}); {paper}%"
                for one, paper in zip(STRATEGIES, PAPER[design], strict=True)
            ),
        ]
        for design in PAPER
    )
    print_table(["Error (configurations); the paper's", *STRATEGIES], cells)
    front = [
        list(errors)[place] for place in pareto_front(np.array([[sizes[one], errors[one]] for one in errors]))
    ]
    print_table(
        ["Pareto front", "Configurations", "Error"],
        ([" + ".join(one[::-1]), sizes[one], f"{errors[one]:.2%}"] for one in front),
    )
    floor = statistics.fmean(abs(again[key] / values[key] - 1) for key in again) / 2**0.5
    print(
        f"\n{len(values):,} measured. Noise floor: {floor:.2%}, from {len(again)} that were measured again."
    )

    best = models[PAPERS_BEST][0]
    print(f"\nThe formula of {PAPERS_BEST}:\n{best.describe()}")
    print_table(["Hypothesis", "Verdict", "Evidence"], hypotheses(best, frame))
    clean = sum(next(hypotheses(seeds[0], frame))[2].endswith("none") for seeds in models.values())
    print(f"\n{clean} of {len(models)} formulas have none of the options that should not matter.")


def main() -> None:
    warnings.simplefilter("ignore", UserWarning)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(sys.argv[1] if sys.argv[1:] else scratch)
        folder.mkdir(exist_ok=True)
        report(folder)


if __name__ == "__main__":
    main()
