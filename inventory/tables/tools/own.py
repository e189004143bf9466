"""What `perfcamp export` prints: options, then metrics, then `status` and perhaps more about each run."""

from dataclasses import replace

from perfcamp.inventory.metrics import BUILT_IN_METRICS, UNITS
from perfcamp.inventory.names import EXPORT_ENDINGS, is_reserved
from perfcamp.inventory.tables.table import Table
from perfcamp.inventory.tables.tools.building import METRIC, OPTION


def from_csv(table: Table) -> Table | None:
    """`time`, `cpu` and `memory` show where its options end. Only a campaign with a program has those.

    A table of someone's own may have the same names, in another order and with anything before them.
    """
    columns = list(table.columns)
    if not {"status", *BUILT_IN_METRICS} <= set(columns):
        return None
    data, end = [column for column in columns if not is_reserved(column)], columns.index("status")
    first = data.index("time")
    metrics = dict.fromkeys(data[first:], METRIC)
    is_in_order = columns[:end] == data and data[first : first + 3] == list(BUILT_IN_METRICS)
    if not (is_in_order and columns[end : end + 3] in EXPORT_ENDINGS):
        return replace(table, stated=metrics)
    options = {name: OPTION._replace(name=name) for name in data[:first]}
    return replace(table, stated=options | metrics, is_exact=True, units=lambda _: UNITS)
