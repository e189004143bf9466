"""The multigrid paper's Table I on our solver, its hypotheses, and the default campaign on five seeds.

Everything is measured in shuffled passes, and corrected as the last campaign before them has learned to.
The same runs without the correction are the peer.
"""

import statistics
import tempfile
import warnings
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import answer, print_table
from benchmarks.hypotheses import hypotheses
from benchmarks.passes import SLOTS, Passes, scale_of
from perfcamp.inventory.campaigns.definition import load_space
from perfcamp.inventory.spaces.space import Key
from perfcamp.learners.errors import mean_error
from perfcamp.learners.frames import to_frame
from perfcamp.learners.models.influence import Influence
from perfcamp.learners.sampling.plan import sample
from perfcamp.learners.search.improvement import pareto_front
from perfcamp.learners.timings.scale import Scale
from perfcamp.orchestrator.analysis.results import Results

SPACE, METRIC = load_space("multigrid"), "iteration"
TESTS, SEEDS = 2000, 2  # the seeds are those of the random designs
PASSES, DEFAULT_SEEDS = 6, range(100, 105)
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

Samples = dict[tuple[str, str], list[list[Key]]]  # by design and strategy, one for each seed


def drawn(strategy: str, design: str | None, seed: int, count: int | None = None) -> list[Key]:
    return list(map(SPACE.key, sample(SPACE, strategy, design, count, seed)))


def table(samples: Samples, tests: list[Key], values: dict[Key, float]) -> None:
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

    best = models[PAPERS_BEST][0]
    print(f"\nThe formula of {PAPERS_BEST}:\n{best.describe()}")
    print_table(["Hypothesis", "Verdict", "Evidence"], hypotheses(best, frame))
    clean = sum(next(hypotheses(seeds[0], frame))[2].endswith("none") for seeds in models.values())
    print(f"\n{clean} of {len(models)} formulas have none of the options that should not matter.")


def default_row(status: dict[str, Any], folder: Path, passes: Passes, tests: list[Key]) -> list[object]:
    """The truth is corrected to that campaign's typical speed."""
    model = Results.load(folder).model
    tests = [key for key in tests if key not in model.measured]
    truth, predicted = (
        passes.values(tests, METRIC, scale_of(folder)),
        model.predict(list(map(SPACE.configuration, tests))),
    )
    return [
        *(status[field] for field in ("seed", "state", "measured", "runs")),
        f"{status['elapsed']:.0f} s",
        f"{status['error_bound']:.1%}",
        f"{mean_error(truth, predicted):.1%}",
    ]


def report(folder: Path) -> None:
    samples = {
        (design, strategy): [
            drawn(strategy, design, seed) for seed in range(SEEDS if "random" in design else 1)
        ]
        for design, strategy in product(PAPER, STRATEGIES)
    }
    trained = dict.fromkeys(key for seeds in samples.values() for keys in seeds for key in keys)
    tests = [key for key in drawn("random", None, 99, 2 * TESTS) if key not in trained][:TESTS]
    statuses = {
        seed: answer("run", "multigrid", "--dir", folder / str(seed), "--slots", SLOTS, "--seed", seed)
        for seed in DEFAULT_SEEDS
    }
    passes = Passes("multigrid", keys := [*trained, *tests], PASSES, folder)
    rows = (default_row(status, folder / str(seed), passes, tests) for seed, status in statuses.items())
    print_table(["Seed", "State", "Configurations", "Runs", "Time", "Bound", "True error"], rows)
    for name, scale in {"Corrected": scale_of(folder / str(DEFAULT_SEEDS[-1])), "Raw": Scale()}.items():
        print(f"\n{name}: {len(keys):,} measured. Noise floor: {passes.noise(tests, METRIC, scale):.2%}")
        table(samples, tests, dict(zip(keys, passes.values(keys, METRIC, scale).tolist(), strict=True)))


def main() -> None:
    warnings.simplefilter("ignore", UserWarning)
    with tempfile.TemporaryDirectory() as folder:
        report(Path(folder))


if __name__ == "__main__":
    main()
