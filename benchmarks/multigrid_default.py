"""The default multigrid campaign on five seeds, beside the best cell of the paper's Table I.

That cell's sample and the test set are measured after the campaigns, in the same shuffled passes. So the
campaigns' true errors include the machine's drift, and the cell's does not.
"""

import tempfile
import warnings
from pathlib import Path

import numpy as np

from benchmarks.common import answer, print_table
from benchmarks.multigrid import PAPERS_BEST, SPACE, drawn, measured
from perfcamp.learners.errors import mean_error
from perfcamp.learners.frames import to_frame
from perfcamp.learners.models.influence import Influence
from perfcamp.orchestrator.analysis.results import Results

SEEDS, TESTS = range(100, 105), 300
HEADER = ["Sample", "State", "Configurations", "Runs", "Time", "Bound", "True error"]


def report(folder: Path) -> None:
    statuses = [answer("run", "multigrid", "--dir", folder / str(seed), "--seed", seed) for seed in SEEDS]
    models = [Results.load(folder / str(seed)).model for seed in SEEDS]
    design, strategy = PAPERS_BEST
    cell = drawn(strategy, design, 0)
    seen = {*cell, *(key for model in models for key in model.measured)}
    tests = [key for key in drawn("random", None, 99, 2 * TESTS) if key not in seen][:TESTS]
    (values,) = measured({"all": [*cell, *tests]}, folder)
    truth, configurations = np.array([values[key] for key in tests]), list(map(SPACE.configuration, tests))
    rows = [
        [
            f"The default, seed {status['seed']}",
            *(status[field] for field in ("state", "measured", "runs")),
            f"{status['elapsed']:.0f} s",
            f"{status['error_bound']:.1%}",
            f"{mean_error(truth, model.predict(configurations)):.1%}",
        ]
        for status, model in zip(statuses, models, strict=True)
    ]
    formula = Influence(validate=False).fit(to_frame(SPACE, cell), [values[key] for key in cell])
    error = mean_error(truth, formula.predict(to_frame(SPACE, tests)))
    print_table(
        HEADER, [*rows, [f"`{strategy}`, `{design}`", "", f"{len(cell):,}", "", "", "", f"{error:.1%}"]]
    )


def main() -> None:
    warnings.simplefilter("ignore", UserWarning)
    with tempfile.TemporaryDirectory() as folder:
        report(Path(folder))


if __name__ == "__main__":
    main()
