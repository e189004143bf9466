"""A real campaign on each built-in named, and its model's true error on 30 fresh configurations.

The peer is the simplest model there is: the median of the campaign's own measurements.
Some of those are measured again among the fresh ones, which shows how far the machine has drifted since.
NAME:SECONDS limits a campaign to that time, and to three repeats.
"""

import random
import statistics
import sys
import tempfile
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.common import answer, measure_listed, print_table
from inventory.spaces.solving.population import Population
from inventory.systems import built_ins
from learners.errors import mean_error
from orchestrator.analysis.results import Results

FRESH, AGAIN, SLOTS = 30, 15, 2
HEADER = [
    *("System", "Space", "State", "Measured", "Failed", "Time", "Noise", "Bound"),
    *("True error", "Drift", "Without it", "A constant's"),
]


def trial(name: str, seconds: str, folder: Path) -> list[object]:
    slots, rng = ("--slots", SLOTS), random.Random(1)
    repeats = "[measure]\nrepeats = 3" * bool(seconds)
    limit = f"[stop]\nmax_time = '{seconds}'" * bool(seconds)
    folder.with_suffix(".toml").write_text(f"[system]\nuse = '{name}'\n{repeats}\n{limit}")
    status = answer("run", folder.with_suffix(".toml"), "--dir", folder / "model", *slots)
    known = Results.load(folder / "model")
    space, metric = known.model.space, known.metric(None)
    before, population = {key: one[metric] for key, one in known.values.items()}, Population(space)
    keys = list(map(space.key, islice(population.fresh(rng, {*before, *known.failed}), FRESH)))
    keys += rng.sample(list(before), min(AGAIN, len(before)))
    measured = measure_listed(name, rng.sample(keys, len(keys)), folder / "fresh", repeats, slots)

    drift = statistics.median(one[metric] / before[key] for key, one in measured.items() if key in before)
    fresh = [key for key in measured if key not in before]
    truth = np.array([measured[key][metric] for key in fresh])
    predicted = known.model.predict(list(map(space.configuration, fresh)))
    constant = np.full(len(fresh), statistics.median(before.values()))
    return [
        f"`{name}`",
        f"{population.size:,}",
        *(status[field] for field in ("state", "measured", "failed")),
        f"{status['elapsed']:.0f} s",
        *("none" if status[field] is None else f"{status[field]:.1%}" for field in ("noise", "error_bound")),
        f"{mean_error(truth, predicted):.1%}",
        f"{drift - 1:+.0%}",
        *(f"{mean_error(truth, guesses * drift):.1%}" for guesses in (predicted, constant)),
    ]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        cases = (word.partition(":") for word in sys.argv[1:] or built_ins())
        print_table(HEADER, (trial(name, seconds, Path(folder, name)) for name, _, seconds in cases))


if __name__ == "__main__":
    main()
