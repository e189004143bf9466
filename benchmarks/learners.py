"""`decart`'s grid beside scikit-learn's GridSearchCV, and `influence` on planted formulas."""

import time
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeRegressor

from benchmarks.common import SHARED, print_table
from perfcamp.learners.errors import mean_error
from perfcamp.learners.models import create
from perfcamp.learners.models.tuning import GRID
from perfcamp.learners.resampling import cross_validation

SEEDS, PLANTED_SEEDS, NOISE = 5, 20, 0.02

PLANTED: dict[str, tuple[set[str], Callable[[pd.DataFrame], "pd.Series[float]"]]] = {
    "switches": ({"a", "b", "c * d"}, lambda x: 10 + 5 * x.a - 3 * x.b + 8 * x.c * x.d),
    "multigrid-like": (
        {"n", "m", "a * n", "[mode = q] * m"},
        lambda x: 3 + 1.5 * x.n + 2 * x.m + 0.8 * x.a * x.n + 1.2 * (x["mode"] == "q") * x.m,
    ),
    "non-linear": (
        {"n^2", "(1/m)", "a * log2(k)"},
        lambda x: 20 + 0.5 * x.n**2 + 40 / x.m + 4 * x.a * np.log2(x.k),
    ),
}


def race(system: str, rows: int) -> list[object]:
    """On the same rows, grid and folds. The true error is on all other rows."""
    table = pd.read_csv(SHARED / "measurements" / f"{system}.csv").to_numpy(dtype=float)
    figures = []
    for seed in range(SEEDS):
        train, test = np.split(np.random.default_rng(seed).permutation(table), [rows])
        scale = train[:, -1].var()
        grid = [
            {"min_samples_split": [max(split, 2)], "min_samples_leaf": [bucket], "ccp_alpha": [cp * scale]}
            for split, bucket, cp in GRID
        ]
        folds = cross_validation(rows, np.random.default_rng(seed))
        scoring = "neg_mean_absolute_percentage_error"
        peer = GridSearchCV(DecisionTreeRegressor(random_state=seed), grid, scoring=scoring, cv=folds)
        for model in (create("decart", seed=seed), peer):
            started = time.perf_counter()
            model.fit(train[:, :-1], train[:, -1])
            figures += [time.perf_counter() - started, mean_error(test[:, -1], model.predict(test[:, :-1]))]
    ours, our_error, theirs, their_error = np.reshape(figures, (SEEDS, 4)).mean(axis=0)
    return [system, rows, f"{ours:.2f} s", f"{theirs:.1f} s", f"{our_error:.1%}", f"{their_error:.1%}"]


def planted(rows: int, seed: int) -> pd.DataFrame:
    """Twelve options, of which a formula uses three or four."""
    rng = np.random.default_rng(seed)
    switches = {name: rng.integers(2, size=rows) for name in "abcdef"}
    numbers = {name: rng.integers(1, 9, size=rows) for name in "nmk"} | {"idle": rng.integers(90, size=rows)}
    choices = {name: rng.choice(list("pqr"), size=rows) for name in ("mode", "kind")}
    return pd.DataFrame(switches | choices | numbers)


def recoveries() -> Iterator[list[object]]:
    for name, (terms, formula) in PLANTED.items():
        counts = []
        for rows in (60, 200):
            exact = 0
            for seed in range(PLANTED_SEEDS):
                frame = planted(rows, seed)
                values = formula(frame) * np.random.default_rng([seed, 1]).normal(1, NOISE, rows)
                lines = create("influence", seed=seed).fit(frame, values).describe().split("\n")
                exact += {line.split(" * ", 1)[1] for line in lines[1:]} == terms
            counts.append(f"{exact} of {PLANTED_SEEDS}")
        yield [name, *counts]


def main() -> None:
    print_table(["Formula", "60 rows", "200 rows"], recoveries())
    create("decart")  # so that importing it is not timed
    header = [
        "System",
        "Rows",
        "`decart`",
        "`GridSearchCV`",
        "True error, `decart`",
        "True error, `GridSearchCV`",
    ]
    print_table(header, (race(*case) for case in (("x264", 80), ("llvm", 55), ("bdb-c", 90))))


if __name__ == "__main__":
    main()
