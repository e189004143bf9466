"""A real campaign on each built-in named, and its model's true error on 30 fresh configurations.

The peer is the simplest model there is: the median of the campaign's own measurements.
NAME:SECONDS limits a campaign to that time, and to three repeats.
"""

import random
import statistics
import sys
import tempfile
from itertools import islice
from pathlib import Path

from benchmarks.common import answer, measure_listed, print_table
from inventory.spaces.solving.population import Population
from inventory.systems import built_ins
from orchestrator.answers.knowledge import Knowledge

FRESH, SLOTS = 30, 2


def trial(name: str, seconds: str, folder: Path) -> list[object]:
    slots = ("--slots", SLOTS)
    repeats = "[measure]\nrepeats = 3" * bool(seconds)
    limit = f"[stop]\nmax_time = '{seconds}'" * bool(seconds)
    folder.with_suffix(".toml").write_text(f"[system]\nuse = '{name}'\n{repeats}\n{limit}")
    status = answer("run", folder.with_suffix(".toml"), "--dir", folder / "model", *slots)
    known = Knowledge.load(folder / "model")
    space, metric = known.model.space, known.metric(None)
    population = Population(space)
    fresh = list(islice(population.fresh(random.Random(1), {*known.values, *known.failed}), FRESH))
    values = measure_listed(name, list(map(space.key, fresh)), folder / "fresh", repeats, slots)
    truth = {key: one[metric] for key, one in values.items()}
    predicted = known.model.predict(list(map(space.configuration, truth)))
    constant = statistics.median(one[metric] for one in known.values.values())
    errors = (
        status["noise"],
        status["error_bound"],
        statistics.fmean(
            abs(guess / value - 1) for guess, value in zip(predicted, truth.values(), strict=True)
        ),
        statistics.fmean(abs(constant / value - 1) for value in truth.values()),
    )
    counts = [f"{population.size:,}", status["state"], status["measured"], status["failed"]]
    return [
        f"`{name}`",
        *counts,
        f"{status['elapsed']:.0f} s",
        *("none" if one is None else f"{one:.1%}" for one in errors),
    ]


def main() -> None:
    header = [
        "System",
        "Space",
        "State",
        "Measured",
        "Failed",
        "Time",
        "Noise",
        "Bound",
        "True error",
        "A constant's",
    ]
    with tempfile.TemporaryDirectory() as folder:
        cases = (word.partition(":") for word in sys.argv[1:] or built_ins())
        print_table(header, (trial(name, seconds, Path(folder, name)) for name, _, seconds in cases))


if __name__ == "__main__":
    main()
