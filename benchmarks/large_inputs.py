"""`learn`, `best` and `report` on large generated tables, beside the last release.

Name any of `long`, `longer`, `wide` and `metrics` to run only those.
The true error is that of `predict` on new rows. The loss is how far `best` is behind the true optimum.
"""

import io
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from benchmarks.common import PERFCAMP, print_table
from benchmarks.release import RELEASE, ROOT, environment, unpack_to_import
from benchmarks.scale import system
from perfcamp.learners.errors import Floats, mean_error

SEED = 11
Command = Callable[..., tuple[float, str]]  # gives its seconds and its output
Row = tuple[str, float, str]  # what was done, its seconds, and its accuracy


def long_table(rows: int, seed: int) -> pd.DataFrame:
    options, values = system(rows, seed)
    return pd.DataFrame(options.astype(int)).add_prefix("o").assign(time=values)


def long(perfcamp: Command, folder: Path, rows: int, repeats: int) -> Iterator[Row]:
    """Of a short run it takes the median time, since the first also compiles Python's modules."""
    long_table(rows, SEED).to_csv(folder / "table.csv", index=False)
    (new := long_table(5000, SEED + 1)).to_csv(folder / "new.csv", index=False)
    seconds = statistics.median(perfcamp("learn", "table.csv", "-o", "model.json")[0] for _ in range(repeats))
    predicted = pd.read_csv(io.StringIO(perfcamp("predict", "model.json", "new.csv")[1]))["predicted"]
    yield (
        f"`learn`, {rows:,} rows",
        seconds,
        f"error {mean_error(new['time'].to_numpy(), predicted.to_numpy()):.2%}",
    )


def wide(perfcamp: Command, folder: Path) -> Iterator[Row]:
    """Twenty of 2,000 switches matter, in 300 rows."""
    rng = np.random.default_rng(SEED)
    effects = np.zeros(2000)
    effects[rng.choice(2000, 20, replace=False)] = rng.choice([-1, 1], 20) * 0.5 * 0.8 ** np.arange(20)

    def cost(switches: ArrayLike) -> Floats:
        return np.asarray(np.exp(np.asarray(switches) @ effects))

    switches = rng.integers(2, size=(300, 2000))
    table = pd.DataFrame(switches).add_prefix("s")
    table.assign(time=cost(switches) * rng.lognormal(0, 0.01, 300)).to_csv(folder / "table.csv", index=False)
    perfcamp("learn", "table.csv", "-o", "model.json")
    seconds, printed = perfcamp("best", "model.json", "--json")
    first = json.loads(printed)["configurations"][0]["configuration"]
    loss = cost(np.array([first[name] for name in table], dtype=float)) / cost(1.0 * (effects < 0)) - 1
    yield "`best`, 2,000 options", seconds, f"loss {loss:.2%}"
    yield "`report`, 2,000 options", perfcamp("report", "model.json")[0], ""


def many_metrics(perfcamp: Command, folder: Path) -> Iterator[Row]:
    rng = np.random.default_rng(SEED)
    options = np.column_stack([rng.integers(2, size=(200, 7)), rng.integers(1, 9, (200, 3))])
    levels = options / options.max(axis=0) @ rng.normal(0, 0.4, (10, 50)) + rng.normal(0, 0.02, (200, 50))
    parts = pd.DataFrame(options).add_prefix("$o"), pd.DataFrame(np.exp(levels)).add_prefix("time")
    pd.concat(parts, axis=1).to_csv(folder / "table.csv", index=False)
    perfcamp("learn", "table.csv", "-o", "model.json", *(f"--metric={name}" for name in parts[1]))
    yield "`report`, 50 metrics", perfcamp("report", "model.json")[0], ""


CASES: dict[str, Callable[[Command, Path], Iterator[Row]]] = {
    "long": lambda perfcamp, folder: long(perfcamp, folder, 20_000, 3),
    "longer": lambda perfcamp, folder: long(perfcamp, folder, 200_000, 1),
    "wide": wide,
    "metrics": many_metrics,
}


def rows_of(case: str, tree: Path) -> list[Row]:
    def perfcamp(*arguments: str) -> tuple[float, str]:
        started = time.perf_counter()
        done = subprocess.run(
            [*PERFCAMP, *arguments], cwd=folder, env=environment(tree), capture_output=True, text=True
        )
        if done.returncode:
            sys.exit(done.stderr)
        return time.perf_counter() - started, done.stdout

    with tempfile.TemporaryDirectory() as folder:
        return list(CASES[case](perfcamp, Path(folder)))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        release = unpack_to_import(RELEASE, Path(folder))
        print_table(
            ["Command", "Time", "Accuracy", f"Time of {RELEASE}", "Its accuracy", "Ratio of the times"],
            (
                [what, f"{seconds:.1f} s", accuracy, f"{before:.1f} s", earlier, f"{seconds / before:.2f}"]
                for case in sys.argv[1:] or CASES
                for (what, seconds, accuracy), (_, before, earlier) in zip(
                    rows_of(case, ROOT), rows_of(case, release), strict=True
                )
            ),
        )


if __name__ == "__main__":
    main()
