"""Optuna's `study.trials_dataframe()`, saved as a table. It does not say whether the study maximized."""

from dataclasses import replace

from perfcamp.inventory.tables.table import FURTHER_RESULT, Reading, Role, Table
from perfcamp.inventory.tables.tools.building import LABEL, METRIC

_PARAMETER = "params_"
_UNFINISHED = ("PRUNED", "RUNNING", "WAITING")


def from_csv(table: Table) -> Table | None:
    stated = {name: _reading(name) for name in table.columns if name != "state"}
    if not {Role.OPTION, Role.METRIC} <= {reading.role for reading in stated.values()}:
        return None
    states = table.columns.get("state", [""] * len(table.lines))
    table = table.leaving_out(
        [state in _UNFINISHED for state in states], "trials that were pruned or had not ended"
    )
    own = {name: reading for name, reading in stated.items() if _is_optunas(name)}
    return replace(table, stated=own, hides_goals=True)


def _reading(column: str) -> Reading:
    if column.startswith(_PARAMETER):
        return Reading(Role.OPTION, name=column.removeprefix(_PARAMETER))
    if column.partition("_")[0] in ("value", "values"):
        return METRIC
    return FURTHER_RESULT if column.startswith(("user_attrs_", "intermediate_values_")) else LABEL


def _is_optunas(column: str) -> bool:
    """Whether Optuna wrote the column, and not its user."""
    own = column in ("number", "duration", "trial_id") or column.startswith(("datetime_", "system_attrs_"))
    return own or _reading(column) is not LABEL
