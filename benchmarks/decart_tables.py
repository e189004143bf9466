"""The DECART paper's worked example and its Tables 3 to 7 and 9, by `perfcamp study`, beside its figures.

An argument names a folder that keeps the studies, so that a second run goes on with them.

Beyond the causes in docs/decart.md, these explain differences from the paper:

1. The authors' sample quality seems not to round the metric. It agrees with ours where nearly all values are
   distinct whole numbers: on bdb-j, clasp and lrzip. By the paper's equations, the distance hardly falls as a
   sample grows.
2. Bayesian tuning is sometimes below the grid, because ties between splits are broken at random and each of
   its trials grows its own trees.
3. To judge by the errors, the published formula files are numbered the other way round from the columns of
   Table 9, so metric 1 is the file `metric2`.
4. Random tuning is far better here, where it tries 20 settings. The paper's times suggest very few.
5. With fewer than ten rows, as for apache at N, each row is left out in turn. The paper has no figure there.
   Its hold-out figures for apache look as if mean and margin were exchanged.

The worked example gives the leaves of the paper's Figure 2. In it, `x15` would do as well as `x16`.
"""

import os
import re
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.common import SHARED, answer, print_table, public_table
from benchmarks.systems import population
from perfcamp.learners.models.features import encode, learn_columns
from perfcamp.learners.models.growing import TreeBuilder, TreeParameters

SEEDS = 30
UNITS = {
    "ajstats": 19,
    "apache": 9,
    "bdb-c": 18,
    "bdb-j": 26,
    "clasp": 19,
    "hipacc": 52,
    "llvm": 11,
    "lrzip": 19,
    "sqlite": 39,
    "x264": 16,
}
LARGEST = {"bdb-j": 6, "hipacc": 20}  # times N, and 9 for the others
SIZES = ["N", "2N", "3N", "4N", "5N"]
VARIANTS = {
    "resampling": ["bootstrap", "cross-validation", "hold-out"],
    "tuning": ["bayesian", "grid", "random"],
}
ALLOWANCE = 1.5  # points

Row = dict[str, Any]
Studies = dict[str, dict[str, Any]]


@cache
def printed(table: int) -> list[list[str]]:
    """The cells of one of the paper's tables, without the systems' names."""
    text = (SHARED.parent / "papers" / "decart.txt").read_text()
    lines = text[text.index(f"\nTable {table} ", text.index("\nTable 2 Overview")) :].split("\n")
    rows = (line.split("\t")[1:] for line in lines[2:])
    wanted = 10 if table in (6, 7) else 50
    return [row for row in rows if len(row) > 3 and re.fullmatch(r"\d*N|-?[\d.]+", row[0].strip("$"))][
        :wanted
    ]


def paper(table: int, system: str, multiple: int, column: int) -> str:
    rows, place = printed(table), list(UNITS).index(system)
    return rows[place if len(rows) == len(UNITS) else 5 * place + multiple - 1][column].strip("$")


def studies_of(system: str, folder: Path) -> dict[str, Any]:
    """Those on its measurements share a folder, and so the trials that they have in common."""

    def study(name: str, *arguments: object) -> Any:
        return answer(
            "study",
            *arguments,
            "--unit",
            UNITS[system],
            "--seeds",
            SEEDS,
            "--workers",
            1,
            "--dir",
            folder / name,
        )

    table = public_table(system)
    model = SHARED / "models" / "papers" / f"{system}{'-2019' * (system == 'hipacc')}.xml"
    found = {
        "main": study(system, table, "--learner", "decart,cart", "--sizes", f"N-{LARGEST.get(system, 9)}N")
    }
    for flag, names in VARIANTS.items():
        found[flag] = study(system, table, f"--{flag}", ",".join(names))
    for formula in (SHARED / "thor" / f"{system}-metric{metric}.txt" for metric in (1, 2)):
        found[formula.stem[-1]] = study(formula.stem, model, "--formula", formula, "--learner", "decart")
    return found


def worked_example() -> None:
    frame, values = population("x264-worked-example")
    columns = learn_columns(frame)
    tree = TreeBuilder(encode(columns, frame), values, 0).tree(
        TreeParameters(minsplit=4, minbucket=2, cp=1e-6)
    )
    print("```", *tree.lines([feature for column in columns for feature in column.features]), "```", sep="\n")


def comparison(studies: Studies, table: int, flag: str) -> None:
    def rows() -> Iterator[list[object]]:
        for system in UNITS:
            curves = studies[system][flag]["curves"]
            for place, name in enumerate(VARIANTS[flag]):
                curve = [row for row in curves if row[flag] == name]
                cells = (
                    f"{100 * row['validation_error']:.1f} ({paper(table, system, n, 1 + 4 * place)})"
                    for n, row in enumerate(curve, 1)
                )
                seconds = f"{curve[-1]['seconds']:.2f} ({paper(table, system, 5, 3 + 4 * place)})"
                yield [system * (not place), name, *cells, f"{100 * curve[-1]['true_error']:.1f}", seconds]

    print_table(["System", flag.title(), *SIZES, "True error at 5N", "Seconds at 5N"], rows())


def interval(row: Row, name: str) -> str:
    return f"{100 * row[name]:.1f} ± {100 * row[f'{name}_margin']:.1f}"


def table_5(studies: Studies) -> None:
    published = (
        pd.read_csv(SHARED / "published" / "decart-table5.csv").set_index(["system", "size"]).to_dict("index")
    )
    rows, checks = [], []
    for system in UNITS:
        curves = studies[system]["main"]["curves"]
        plain = [row for row in curves if row["learner"] == "cart"]
        for size, ours, cart in zip(SIZES, curves, plain, strict=False):
            theirs = published.get((system, ours["measurements"]), {})
            figures = {
                "validation": f"{100 * ours['validation_error']:.1f}",
                "generalization": interval(ours, "true_error"),
                "plain_cart": f"{100 * cart['true_error']:.1f}",
                "seconds": f"{ours['seconds']:.2f}",
                "quality": f"{ours['quality']:.0f}",
            }
            rows.append(
                [
                    system * (size == "N"),
                    size,
                    *(f"{text} ({theirs.get(name, '-')})" for name, text in figures.items()),
                ]
            )
        limit = theirs["generalization"] + theirs["generalization_margin"] + ALLOWANCE
        checks.append(
            [
                system,
                f"{100 * ours['true_error']:.2f}",
                f"{limit:.2f}",
                "yes" if 100 * ours["true_error"] <= limit else "NO",
            ]
        )
    print_table(
        [
            "System",
            "Size",
            "Validation error",
            "True error",
            "`cart`'s true error",
            "Seconds",
            "Sample quality",
        ],
        rows,
    )
    print_table(["System", "True error at 5N", "Limit", "Within it"], checks)


def tables_6_and_7(studies: Studies) -> None:
    def needed(system: str) -> list[object]:
        found, unit = studies[system]["main"]["targets"][0], UNITS[system]
        by_validation, by_truth = (
            f"{size // unit}N".removeprefix("1" * (size == unit)) if size else "more"
            for size in (found["size_by_validation_error"], found["size_by_true_error"])
        )
        there = f"{100 * found['true_error_there']:.1f}" if found["true_error_there"] else "-"
        return [
            system,
            f"{by_validation} ({paper(6, system, 1, 0)})",
            f"{there} ({paper(6, system, 1, 4)})",
            by_truth,
        ]

    def correlations(system: str) -> list[object]:
        figures = list(studies[system]["main"]["correlations"][0].values())[-4:]
        return [system, *(f"{one:.2f} ({paper(7, system, 1, place)})" for place, one in enumerate(figures))]

    print_table(
        ["System", "Size by validation error", "True error there", "Size by true error"], map(needed, UNITS)
    )
    print_table(
        ["System", "Validation: Pearson", "Spearman", "Quality: Pearson", "Spearman"],
        map(correlations, UNITS),
    )


def table_9(studies: Studies) -> Iterator[list[object]]:
    for system in UNITS:
        for metric in (1, 2):
            study = studies[system][str(3 - metric)]  # the files are numbered the other way round
            cells = (
                f"{100 * row['true_error']:.1f} ({paper(9, system, n, 4 * metric - 1)})"
                for n, row in enumerate(study["curves"], 1)
            )
            validation = (
                f"{100 * study['curves'][-1]['validation_error']:.1f} ({paper(9, system, 5, 4 * metric - 3)})"
            )
            yield [system * (metric == 1), f"{metric}{'*' * bool(study['notes'])}", *cells, validation]


def main() -> None:
    worked_example()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        folder = Path(sys.argv[1] if sys.argv[1:] else scratch)
        order = sorted(UNITS, key=UNITS.__getitem__, reverse=True)
        studies = dict(zip(order, pool.map(partial(studies_of, folder=folder), order), strict=True))
    comparison(studies, 3, "resampling")
    comparison(studies, 4, "tuning")
    table_5(studies)
    tables_6_and_7(studies)
    print_table(["System", "Metric", *SIZES, "Validation error at 5N"], table_9(studies))


if __name__ == "__main__":
    main()
