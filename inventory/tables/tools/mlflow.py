"""MLflow's runs: the CSV that its web page exports, and the table of `mlflow.search_runs()`.

Only the second marks parameters and metrics. In the first, they are told apart as in any table.
"""

from dataclasses import replace

from perfcamp.inventory.tables.table import FURTHER_RESULT, Reading, Role, Table
from perfcamp.inventory.tables.tools.building import LABEL

_OF_THE_PAGE = ("Start Time", "Duration", "Run ID", "Name", "Source Type", "Source Name", "User")
_OF_THE_TABLE = ("run_id", "experiment_id", "artifact_uri", "start_time", "end_time")
_UNFINISHED = ("RUNNING", "SCHEDULED")


def from_csv(table: Table) -> Table | None:
    is_marked = all(any(name.startswith(kind) for name in table.columns) for kind in ("params.", "metrics."))
    if not (table.columns.keys() >= {"Run ID", "Source Type"} or (is_marked and "run_id" in table.columns)):
        return None
    stated = {name: reading for name in table.columns if (reading := _reading(name, table))}
    if states := table.columns.get("status") or table.columns.get("Status"):
        table = table.leaving_out([state in _UNFINISHED for state in states], "runs that had not ended")
    if is_marked:
        parameters = (cells for name, cells in table.columns.items() if name.startswith("params."))
        are_bare = [not any(row) for row in zip(*parameters, strict=True)]
        table = table.leaving_out(are_bare, "runs without parameters")
    return replace(table, stated=stated)


def _reading(column: str, table: Table) -> Reading | None:
    kind, _, name = column.partition(".")
    if kind == "params" and name:
        return Reading(Role.OPTION, name=name)
    if kind == "metrics" and name:
        return FURTHER_RESULT._replace(name=None if f"params.{name}" in table.columns else name)
    return LABEL if column in (*_OF_THE_PAGE, *_OF_THE_TABLE) or kind in ("tags", "mlflow") else None
