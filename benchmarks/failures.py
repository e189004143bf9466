"""How often `best` recommends a GPU kernel that fails, beside the release, and how good the chances are."""

import json
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import release
from benchmarks.common import PERFCAMP, SHARED, print_table
from perfcamp.orchestrator.model import Model

ROWS, SEEDS, TOP = 150, range(3), 10
BANDS = (0, 0.05, 0.2, 0.5, 1)


def recommended(tree: Path, folder: Path, name: str) -> list[tuple[int, ...]]:
    def call(*arguments: str) -> str:
        env = release.environment(tree)
        return subprocess.run(
            [*PERFCAMP, *arguments], cwd=folder, env=env, capture_output=True, text=True, check=True
        ).stdout

    call("learn", "sample.csv", "-o", name)
    best = json.loads(call("best", name, "-n", str(TOP), "--json"))
    return [tuple(map(int, one["configuration"].values())) for one in best["configurations"]]


def rows(released: Path, folder: Path, chances: list[tuple[float, bool]]) -> Iterator[list[object]]:
    """A recommendation that is no row of the table breaks a constraint, and is not counted."""
    for path in sorted((SHARED / "kernels").glob("*.csv")):
        table = pd.read_csv(path)
        options, fails = list(table.columns[:-2]), table.status != "ok"
        if fails.mean() < 0.01:
            continue
        truth = dict(zip(map(tuple, table[options].to_numpy().tolist()), fails, strict=True))
        outcomes = Counter[bool](), Counter[bool]()
        for seed in SEEDS:
            sample = table.sample(ROWS, random_state=seed)
            sample.to_csv(folder / "sample.csv", index=False)
            with ThreadPoolExecutor(2) as pool:
                found = pool.map(
                    recommended, (released, release.ROOT), [folder] * 2, ("old.json", "new.json")
                )
                for counts, keys in zip(outcomes, found, strict=True):
                    counts.update(truth[key] for key in keys if key in truth)
            rest = table.drop(sample.index)
            asked = [dict(zip(options, row, strict=True)) for row in rest[options].to_numpy().tolist()]
            if (said := Model.load(folder / "new.json").failure_chances(asked)) is not None:
                chances += zip(said.tolist(), fails[rest.index], strict=True)
        yield [path.stem, f"{fails.mean():.0%}", *(f"{one[True]} of {one.total()}" for one in outcomes)]


def main() -> None:
    chances: list[tuple[float, bool]] = []
    with tempfile.TemporaryDirectory() as name:
        released = release.unpack(release.RELEASE, Path(name, "release"))
        header = ["Table", "Of its rows fail", "Release: recommended and fail", "Recommended and fail"]
        print_table(header, rows(released, Path(name), chances))
    said, failed = np.array(chances).T
    bands = np.digitize(said, BANDS[1:-1])
    print_table(
        ["Chance given", "Configurations", "Of those fail"],
        (
            [
                f"{BANDS[band]:.0%} to {BANDS[band + 1]:.0%}",
                f"{(bands == band).sum():,}",
                f"{failed[bands == band].mean():.1%}",
            ]
            for band in np.unique(bands).tolist()
        ),
    )


if __name__ == "__main__":
    main()
