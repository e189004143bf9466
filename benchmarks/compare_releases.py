"""The verdicts of `compare` on consecutive releases of four public systems, beside what the whole tables say.

The tables' answer is the largest mean change in any region of up to three conditions that holds a tenth of
the space, found by going through all of them.
"""

import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import SHARED, print_table
from benchmarks.compare import compared
from perfcamp.inventory.campaigns.definition import load_campaign
from perfcamp.inventory.campaigns.versions import Versions
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.regions import Regions
from perfcamp.inventory.tables.measurements import Measurements

SYSTEMS, SEED, THRESHOLD, SHARE = ("fastdownward", "lrzip", "vp8", "z3"), 100, 0.1, 0.1


def releases(system: str) -> dict[str, pd.DataFrame]:
    """The oldest first, each with its options and then `performance`."""
    table = pd.read_csv(SHARED / "versions" / f"{system}.csv", sep=";", dtype={"revision": str})
    options = [
        name for name in table.columns[: list(table.columns).index("revision")] if table[name].nunique() > 1
    ]
    found = {
        str(name): rows[[*options, "performance"]] for name, rows in table.groupby("revision", sort=False)
    }
    return dict(reversed(found.items())) if system == "fastdownward" else found


def worst_region(table: pd.DataFrame) -> float:
    columns = [table[name] == value for name in table.columns[:-1] for value in table[name].unique()]
    meets = np.unique(np.array([np.ones(len(table)), *columns], dtype=np.float32), axis=0)
    changes, worst = np.log(table.ratio.to_numpy(dtype=np.float32)), -np.inf
    for first in meets:
        counts, sums = ((meets * first * weights) @ meets.T for weights in (1, changes))
        worst = max(worst, (sums / np.maximum(counts, 1))[counts >= SHARE * len(table)].max(initial=-np.inf))
    return float(np.expm1(worst))


def trial(case: tuple[str, str, str, pd.DataFrame, pd.DataFrame]) -> dict[str, object]:
    system, before, after, *tables = case
    with tempfile.TemporaryDirectory() as folder:
        for place, table in enumerate(tables):
            table.to_csv(Path(folder, f"{place}.csv"), index=False)
            Path(folder, f"{place}.toml").write_text(f"[system]\nreplay = '{place}.csv'")
        both = Versions.of(
            load_campaign(Path(folder, "0.toml")), load_campaign(Path(folder, "1.toml")), (before, after)
        )

    def measure(configuration: Configuration) -> float:
        place, values = both.locate(configuration)
        table = both.versions[place].system
        assert isinstance(table, Measurements)
        return table.values[table.space.key(values)]["performance"]

    status, findings = compared(both, measure, SEED)
    options = list(tables[0].columns[:-1])
    old, new = (table.groupby(options).performance.median() for table in tables)
    ratios = (new / old).dropna().rename("ratio").reset_index()
    true_change = None
    if worst := next((one for one in findings.regions if one.is_worse), None):
        region = Regions(both.new.space, [worst.where])
        inside = [bool(region.holding(row)) for row in ratios[options].to_dict("records")]  # type: ignore[arg-type]
        true_change = float(np.expm1(np.log(ratios.ratio[inside]).mean()))
    return {
        "system": system,
        "releases": f"{before} to {after}",
        "verdict": str(status.state),
        "runs": status.runs,
        "largest": worst_region(ratios),
        "where": worst and f"`{worst.where}` ({worst.share:.0%}): {worst.change:+.0%}",
        "true_change": true_change,
    }


def summary(trials: pd.DataFrame) -> Iterator[list[object]]:
    for name, own in [*trials.groupby("system"), ("All", trials)]:
        counts = (
            " / ".join(str((part.verdict == one).sum()) for one in ("regressed", "undecided", "clean"))
            for part in (own[own.largest >= THRESHOLD], own[own.largest < THRESHOLD])
        )
        yield [name, len(own), *counts, f"{own.runs.mean():.0f}"]


def main() -> None:
    cases = [
        (system, before, after, old, new)
        for system in SYSTEMS
        for (before, old), (after, new) in pairwise(releases(system).items())
    ]
    with ProcessPoolExecutor() as pool:
        trials = pd.DataFrame(pool.map(trial, cases))
    verdicts = "`regressed` / `undecided` / `clean`"
    header = [
        "System",
        "Pairs of releases",
        f"The tables show a regression: {verdicts}",
        "They show none",
        "Mean runs",
    ]
    print_table(header, summary(trials))
    print_table(
        [
            "System",
            "Releases",
            "The tables' worst region",
            "Verdict",
            "Runs",
            "Worst region named",
            "In the tables",
        ],
        (
            [
                one.system,
                one.releases,
                f"{one.largest:+.0%}",
                one.verdict,
                one.runs,
                one.where or "",
                f"{one.true_change:+.0%}" if one.where else "",
            ]
            for one in trials[(trials.verdict != "clean") | (trials.largest >= THRESHOLD)].itertuples()
        ),
    )


if __name__ == "__main__":
    main()
