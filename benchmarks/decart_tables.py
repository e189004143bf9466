"""The DECART paper's worked example and its Tables 3 to 7 and 9, by `perfcamp study`, beside its figures.

An argument names a folder that keeps the studies, so that a second run goes on with them.
"""

import re
import sys
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.common import SHARED, answer, print_table
from benchmarks.systems import population
from learners.models.features import encode, learn_columns
from learners.models.growing import Grower, Setting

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
ALLOWANCE = 1.5  # points

Row = dict[str, Any]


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


class Studies:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.main = {
            system: self.measured(system, "--learner", "decart", "--sizes", f"N-{LARGEST.get(system, 9)}N")
            for system in UNITS
        }

    def measured(self, system: str, *flags: str) -> Any:
        return self._study(system, system, min(SHARED.glob(f"measurements/{system}.*")), *flags)

    def generated(self, system: str, metric: int) -> Any:
        model = SHARED / "models" / "papers" / f"{system}{'-2019' * (system == 'hipacc')}.xml"
        formula = SHARED / "thor" / f"{system}-metric{metric}.txt"
        return self._study(formula.stem, system, model, "--formula", formula, "--learner", "decart")

    def _study(self, name: str, system: str, *arguments: object) -> Any:
        return answer(
            "study", *arguments, "--unit", UNITS[system], "--seeds", SEEDS, "--dir", self._folder / name
        )


def worked_example() -> None:
    frame, values = population("x264-worked-example")
    columns = learn_columns(frame)
    tree = Grower(encode(columns, frame), values, 0).tree(Setting(minsplit=4, minbucket=2, cp=1e-6))
    print("```", *tree.lines([feature for column in columns for feature in column.features]), "```", sep="\n")


def comparison(studies: Studies, table: int, flag: str, names: list[str]) -> None:
    def rows() -> Iterator[list[object]]:
        for system in UNITS:
            curves = studies.measured(system, f"--{flag}", ",".join(names))["curves"]
            for place, name in enumerate(names):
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
        plain = studies.measured(system, "--learner", "cart")["curves"]
        for size, ours, cart in zip(SIZES, studies.main[system]["curves"], plain, strict=False):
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
        (found,), unit = studies.main[system]["targets"], UNITS[system]
        by_validation, by_truth = (
            f"{size // unit}N" if size else "more"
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
        figures = list(studies.main[system]["correlations"][0].values())[-4:]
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
            study = studies.generated(system, metric)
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
    with tempfile.TemporaryDirectory() as scratch:
        studies = Studies(Path(sys.argv[1] if sys.argv[1:] else scratch))
        comparison(studies, 3, "resampling", ["bootstrap", "cross-validation", "hold-out"])
        comparison(studies, 4, "tuning", ["bayesian", "grid", "random"])
        table_5(studies)
        tables_6_and_7(studies)
        print_table(["System", "Metric", *SIZES, "Validation error at 5N"], table_9(studies))


if __name__ == "__main__":
    main()
