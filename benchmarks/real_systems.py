"""A default campaign on each built-in named, and its model's true error on 30 fresh configurations.

The truth comes from later passes. The peers are the same campaign with `calibrate = false` in the same
time, and the simplest model there is: the median of the campaign's own measurements.

The passes are corrected as the campaign's own runs were, and the truth is their geometric mean. Its noise is
half the difference between two halves of the passes. The error against raw passes also has the machine's
change of speed since the campaign. The probe does not see all that slows `multigrid`.
"""

import math
import random
import statistics
import sys
import tempfile
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import answer, print_table
from benchmarks.passes import SLOTS, Passes, scale_of
from perfcamp.inventory.spaces.solving.population import Population
from perfcamp.inventory.systems import built_ins
from perfcamp.learners.errors import mean_error
from perfcamp.learners.timings.scale import Scale
from perfcamp.orchestrator.analysis.results import Results

FRESH, SEED = 30, 100
LEAST_PASSES, MOST_PASSES = 4, 16
HEADER = [
    *("System", "Space", "State", "Measured", "Runs", "Time", "Noise", "Bound"),
    *("True error", "Its noise", "Against raw passes", "A constant's", "`calibrate = false`"),
]


def campaign(name: str, folder: Path, settings: str = "") -> Any:
    folder.with_suffix(".toml").write_text(f"[system]\nuse = '{name}'\n{settings}")
    return answer("run", folder.with_suffix(".toml"), "--dir", folder, "--slots", SLOTS, "--seed", SEED)


def percent(share: float | None) -> str:
    return "none" if share is None else f"{share:.1%}"


def trial(name: str, folder: Path) -> list[object]:
    folder.mkdir()
    status, known, rng = campaign(name, folder / "model"), Results.load(folder / "model"), random.Random(SEED)
    space, metric, scale = known.model.space, known.metric(None), scale_of(folder / "model")
    population = Population(space)
    keys = list(map(space.key, islice(population.fresh(rng, {*known.values, *known.failed}), FRESH)))
    keys += rng.sample(list(known.values), FRESH - len(keys))  # if too little of the space is left
    # So many that the truth's own noise is at most half the target, and an even number.
    wanted = 2 * math.ceil(2 * (status["noise"] / status["target"]) ** 2)
    passes = Passes(name, keys, min(max(wanted, LEAST_PASSES), MOST_PASSES), folder)
    limit = f"[stop]\nmax_time = '{math.ceil(status['elapsed'])}s'"
    peer = campaign(name, folder / "peer", f"[measure]\ncalibrate = false\n{limit}")

    truth, raw = passes.values(keys, metric, scale), passes.values(keys, metric, Scale())
    predicted = known.model.predict(list(map(space.configuration, keys)))
    constant = np.full(FRESH, statistics.median(values[metric] for values in known.values.values()))
    return [
        f"`{name}`",
        f"{population.size:,}",
        *(status[field] for field in ("state", "measured", "runs")),
        f"{status['elapsed']:.0f} s",
        *map(percent, (status["noise"], status["error_bound"], mean_error(truth, predicted))),
        *map(
            percent,
            (passes.noise(keys, metric, scale), mean_error(raw, predicted), mean_error(truth, constant)),
        ),
        f"{peer['state']}, {percent(peer['error_bound'])}",
    ]


def main() -> None:
    names = sys.argv[1:] or [name for name in built_ins() if name != "demo"]
    with tempfile.TemporaryDirectory() as folder:
        print_table(HEADER, (trial(name, Path(folder, name)) for name in names))


if __name__ == "__main__":
    main()
