"""A study's tables, for a person to read."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import pandas as pd

from perfcamp.orchestrator.study.tables import label
from perfcamp.orchestrator.wording import aligned, percent


def records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """With None for what is unknown, and sizes as whole numbers."""
    table = table.astype({name: "Int64" for name in table.columns if name.startswith("size_")})
    return table.astype(object).where(table.notna(), None).to_dict("records")


def sections(tables: dict[str, pd.DataFrame], target: float) -> Iterable[str]:
    def section(name: str, header: Sequence[str], cells: Callable[[dict[Any, Any]], Sequence[object]]) -> str:
        rows = ([label(row, tables["curves"]), *cells(row)] for row in records(tables[name]))
        return aligned(header, ([("-" if cell is None else cell) for cell in row] for row in rows))

    yield section(
        "curves",
        ["Learning curves", "size", "validation error", "true error", "seconds", "distance"],
        lambda row: [
            row["measurements"],
            *(_with_margin(row, name, percent) for name in ("validation_error", "true_error")),
            f"{row['seconds']:.2f}",
            _with_margin(row, "quality", "{:.1f}".format),
        ],
    )
    yield section(
        "targets",
        [f"Size for {percent(target)}", "by validation error", "true error there", "by true error"],
        lambda row: [
            row["size_by_validation_error"],
            row["true_error_there"] and percent(row["true_error_there"]),
            row["size_by_true_error"],
        ],
    )
    yield section(
        "correlations",
        ["Correlation with true error", "validation: Pearson", "Spearman", "distance: Pearson", "Spearman"],
        lambda row: [None if figure is None else f"{figure:.2f}" for figure in list(row.values())[-4:]],
    )
    yield section(
        "pareto",
        ["Pareto front", "size", "true error"],
        lambda row: [row["measurements"], _with_margin(row, "true_error", percent)],
    )


def _with_margin(row: dict[Any, Any], name: str, write: Callable[[float], str]) -> str:
    figures = row[name], row[f"{name}_margin"]
    return " ± ".join(write(figure) for figure in figures if figure is not None) or "-"
