"""The `cv_results_` of scikit-learn's searches. More is better in every score, since losses are negated."""

import re
from dataclasses import replace

from perfcamp.inventory.goals import implied_goal
from perfcamp.inventory.tables.table import FURTHER_RESULT, Reading, Role, Table
from perfcamp.inventory.tables.tools.building import CONTEXT, LABEL, METRIC

_PARAMETER, _MEAN = "param_", "mean_test_"
_SCORE = re.compile(r"(mean|split\d+)_(test|train)_.+")
_RESULT = re.compile(r"(mean|std|rank|split\d+)_((test|train)_.+|(fit|score)_time)")
_TIMES = {f"{statistic}_{step}_time": "s" for statistic in ("mean", "std") for step in ("fit", "score")}
_MASKED = "--"  # a parameter that this candidate does not have


def from_csv(table: Table) -> Table | None:
    parameters = [name for name in table.columns if name.startswith(_PARAMETER)]
    if not (parameters and any(name.startswith(_MEAN) for name in table.columns)):
        return None
    stated = {name: reading for name in table.columns if (reading := _reading(name))}
    unmasked = {
        name: ["" if cell == _MASKED else cell for cell in table.columns[name]] for name in parameters
    }
    scores = [name for name in table.columns if _SCORE.fullmatch(name) and not _is_loss(table, name)]
    return replace(
        table,
        columns=table.columns | unmasked,
        stated=stated,
        maximized=lambda _: scores,
        units=lambda _: _TIMES,
    )


def _is_loss(table: Table, column: str) -> bool:
    """Other libraries have the same layout, and do not negate an error."""
    return implied_goal(column) == "min" and all((number or 0) >= 0 for number in table.numbers(column))


def _reading(column: str) -> Reading | None:
    if column.startswith(_PARAMETER):
        return Reading(Role.OPTION, name=column.removeprefix(_PARAMETER))
    if _RESULT.fullmatch(column):
        return METRIC if column == f"{_MEAN}score" else FURTHER_RESULT
    if column == "n_resources":  # of a halving search, whose rounds train on ever more
        return CONTEXT
    return LABEL if column in ("params", "iter") or column.startswith("params.") else None
