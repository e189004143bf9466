"""The time and memory that `auto` takes as the rows grow, beside a random forest on all cores.

The system is generated: twenty switches and three numbers, with interactions and 2% noise.
"""

import resource
import time
from collections.abc import Iterator

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from benchmarks.common import print_table
from perfcamp.learners.errors import Floats, mean_error
from perfcamp.learners.models import create

ASKED = 1_000_000


def system(rows: int, seed: int) -> tuple[Floats, Floats]:
    rng = np.random.default_rng(seed)
    options = np.column_stack([rng.integers(2, size=(rows, 20)), rng.integers(1, 17, (rows, 3))]).astype(
        float
    )
    switches = 1 + options[:, :20] @ 0.7 ** np.arange(20) + 2 * options[:, 0] * options[:, 5]
    return options, switches * (options[:, 20] + 40 / options[:, 21]) * rng.lognormal(0, 0.02, rows)


def trials(name: str) -> Iterator[list[object]]:
    others, truth = system(ASKED, seed=1)
    for rows in (100, 1000, 100_000):
        model = create("auto") if name == "auto" else RandomForestRegressor(random_state=0, n_jobs=-1)
        started = time.perf_counter()
        model.fit(*system(rows, seed=0))
        fitted = time.perf_counter()
        error = mean_error(truth, model.predict(others))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        times = [f"{seconds:.1f} s" for seconds in (fitted - started, time.perf_counter() - fitted)]
        yield [name, f"{rows:,}", *times, f"{error:.1%}", f"{peak:.1f} GB" if name == "auto" else ""]


def main() -> None:
    header = ["Learner", "Rows", "Fit", "A million predictions", "True error", "Peak so far"]
    print_table(header, (row for name in ("auto", "random forest") for row in trials(name)))


if __name__ == "__main__":
    main()
