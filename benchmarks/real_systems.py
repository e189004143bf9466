"""A default campaign on each built-in named, and its model's true error on 30 fresh configurations.

The truth is the geometric mean of shuffled passes, so that a configuration's runs are spread over time.
Some of the campaign's own configurations are among them, which shows how far the machine has drifted since.
The peer is the simplest model there is: the median of the campaign's own measurements.
"""

import random
import statistics
import sys
import tempfile
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.common import answer, measure_listed, print_table
from perfcamp.inventory.spaces.solving.population import Population
from perfcamp.inventory.spaces.space import Key
from perfcamp.inventory.systems import built_ins
from perfcamp.learners.errors import Floats, mean_error
from perfcamp.orchestrator.analysis.results import Results

FRESH, AGAIN, PASSES, SLOTS, SEED = 30, 8, 4, 2, 100
MAX_TIME = "15m"
HEADER = [
    *("System", "Space", "State", "Measured", "Runs", "Time", "Noise", "Bound"),
    *("True error", "Its noise", "Drift", "Without drift", "A constant's"),
]


def in_passes(name: str, keys: list[Key], metric: str, folder: Path) -> Floats:
    """A row for each pass, and a column for each configuration."""
    settings, passes = "[measure]\nrepeats = 1\ncalibrate = false", []
    for turn in range(PASSES):
        shuffled = random.Random(turn).sample(keys, len(keys))
        found = measure_listed(name, shuffled, folder / f"pass-{turn}", settings, ("--slots", SLOTS))
        passes.append([found[key][metric] for key in keys])
    return np.array(passes)


def typical(passes: Floats) -> Floats:
    return np.asarray(np.exp(np.log(passes).mean(axis=0)))


def trial(name: str, folder: Path) -> list[object]:
    file, rng = folder.with_suffix(".toml"), random.Random(SEED)
    file.write_text(f"[system]\nuse = '{name}'\n[stop]\nmax_time = '{MAX_TIME}'")
    status = answer("run", file, "--dir", folder / "model", "--slots", SLOTS, "--seed", SEED)
    known = Results.load(folder / "model")
    space, metric = known.model.space, known.metric(None)
    before, population = {key: one[metric] for key, one in known.values.items()}, Population(space)
    fresh = list(islice(population.fresh(rng, {*before, *known.failed}), FRESH))
    again = rng.sample(list(before), min(AGAIN, len(before)))
    passes = in_passes(name, [*map(space.key, fresh), *again], metric, folder)
    passes, repeated = passes[:, : len(fresh)], passes[:, len(fresh) :]

    truth, predicted = typical(passes), known.model.predict(fresh)
    # Two halves differ by twice the error of the whole.
    noise = mean_error(typical(passes[::2]), typical(passes[1::2])) / 2
    drift = float(np.median(typical(repeated) / [before[key] for key in again]))
    constant = np.full(len(fresh), statistics.median(before.values()))
    return [
        f"`{name}`",
        f"{population.size:,}",
        *(status[field] for field in ("state", "measured", "runs")),
        f"{status['elapsed']:.0f} s",
        *("none" if status[field] is None else f"{status[field]:.1%}" for field in ("noise", "error_bound")),
        f"{mean_error(truth, predicted):.1%}",
        f"{noise:.1%}",
        f"{drift - 1:+.0%}",
        *(f"{mean_error(truth, guesses * drift):.1%}" for guesses in (predicted, constant)),
    ]


def main() -> None:
    names = sys.argv[1:] or [name for name in built_ins() if name != "demo"]
    with tempfile.TemporaryDirectory() as folder:
        print_table(HEADER, (trial(name, Path(folder, name)) for name in names))


if __name__ == "__main__":
    main()
