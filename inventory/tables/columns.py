"""Which of a table's columns hold its metrics, and which are left unread."""

from collections.abc import Collection, Sequence

from inventory.errors import InputError, listing, suggest
from inventory.names import BUILT_IN_METRICS, is_reserved
from inventory.tables import roles
from inventory.tables.cells import read_switch
from inventory.tables.table import Table, plain_name


def metric_columns(
    table: Table, wanted: Sequence[str], options: Collection[str]
) -> tuple[dict[str, str], list[str]]:
    """Each metric's column, and the other columns that are no options. `options` are known to be."""
    marked = list(map(plain_name, _marked(table)))
    results, labels = ([], []) if marked else _unmarked(table, {*options, *wanted})
    columns = _chosen(table, wanted, marked, results, labels, options)
    return columns, [one for one in (*results, *labels) if one not in columns.values()]


def _unmarked(table: Table, taken: Collection[str]) -> tuple[list[str], list[str]]:
    """The results and the labels among the other columns, in a table that marks no metric."""
    columns = [one for one in table.columns if not is_reserved(one)]
    labels = [one for one in roles.labels(table, columns) if one not in taken]
    results = roles.results(table, [one for one in columns if one not in labels])
    return [one for one in results if one not in taken and not one.startswith("$")], labels


def _marked(table: Table) -> list[str]:
    """The metrics that are marked, or those of an export."""
    columns = [one for one in table.columns if not is_reserved(one)]
    if "status" in table.columns and all(name in columns for name in BUILT_IN_METRICS):
        return columns[columns.index(BUILT_IN_METRICS[0]) :]
    return [one for one in columns if one.startswith(("$<", "<$"))]


def _chosen(
    table: Table,
    wanted: Sequence[str],
    marked: list[str],
    results: list[str],
    labels: list[str],
    options: Collection[str],
) -> dict[str, str]:
    """Those named, those marked, the one that looks like a result, or else the last."""
    columns = {plain_name(column): column for column in table.columns if not is_reserved(column)}
    for name in wanted:
        if plain_name(name) not in columns:
            raise InputError(table.path, f"has no column for the metric '{name}'", suggest(name, columns))
    names = [name for name in columns if name not in labels]
    remedy = "Name the metric, with --metric or under [learn]."
    unclear = results if marked[:1] == ["time"] else results or marked
    if not wanted and len(unclear) > 1:
        raise InputError(
            table.path, f"has several columns that could be the metric: {listing(unclear)}", remedy
        )
    found = [name for name in (*map(plain_name, wanted), *marked) if name not in options] or results
    if not found:
        found = names[-1:]
        if found and all(read_switch(cell) is not None for cell in table.columns[columns[found[0]]]):
            why = f"its last column, '{found[0]}', looks like a switch and not like the metric"
            raise InputError(table.path, why, remedy)
    return {name: columns[name] for name in found}
