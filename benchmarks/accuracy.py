"""Each learner's true error on random samples, over the best published error for that system and size.

The published errors are those of the DECART, DeepPerf, HINNPerf and DaL studies. Sizes of up to 300 rows have
ten samples, and larger sizes three. A model is tested on up to 2,000 other rows.

The blend's members were compared on two halves of these systems, with other samples, and kept because they
helped on both. Its kernel and priors were chosen on all fifteen, so no system is wholly unseen. Trees as a
further member, and a second kernel, gained under 1% and are left out.
"""

from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.common import SHARED, print_table
from benchmarks.systems import population
from perfcamp.learners.errors import mean_error
from perfcamp.learners.models import create

LEARNERS = ("auto", "decart")
SEEDS, LARGE_SEEDS, MAX_ROWS, TEST_ROWS = 10, 3, 300, 2000


def trial(system: str, size: int, seed: int) -> dict[str, object]:
    frame, values = population(system)
    train, test = np.split(
        np.random.default_rng([seed, size]).permutation(len(values))[: size + TEST_ROWS], [size]
    )
    figures: dict[str, object] = {"system": system, "size": size}
    with threadpool_limits(1):
        for name in LEARNERS:
            model = create(name, seed=seed, **({"validate": False} if name == "auto" else {}))
            model.fit(frame.iloc[train], values[train])
            figures[name] = 100 * mean_error(values[test], model.predict(frame.iloc[test]))
            if interval := model.predict_interval(frame.iloc[test]):
                figures["held"] = ((interval[0] <= values[test]) & (values[test] <= interval[1])).mean()
    return figures


def compare(published: pd.DataFrame, seeds: int) -> None:
    best = published.groupby(["system", "size"])["error"].min()
    cases = [(system, size, seed) for system, size in best.index for seed in range(seeds)]
    with ProcessPoolExecutor() as pool:
        cells = pd.DataFrame(pool.map(trial, *zip(*cases, strict=True))).groupby(["system", "size"]).mean()
    ratios = cells[list(LEARNERS)].div(best, axis=0)
    logs = ratios.apply(np.log)
    systems = logs.groupby("system").mean().apply(np.exp).assign(held=cells["held"].groupby("system").mean())
    systems.loc[f"All {len(best)} cells"] = [*np.exp(logs.mean()), systems["held"].mean()]
    rows = (
        [name, *(f"{one[learner]:.2f}" for learner in LEARNERS), f"{one['held']:.0%}"]
        for name, one in systems.iterrows()
    )
    print_table(["System", *LEARNERS, "In the 90% interval"], rows)
    print(f"auto: {np.exp(logs['auto'].mean()):.3f}. Its worst cells:\n{ratios['auto'].nlargest(3)}")


if __name__ == "__main__":
    errors = pd.read_csv(SHARED / "published" / "published-errors.csv")
    compare(errors.query(f"size <= {MAX_ROWS}"), SEEDS)
    compare(errors.query(f"size > {MAX_ROWS}"), LARGE_SEEDS)
