"""Adding measurements that were made elsewhere to a campaign."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from perfcamp.inventory.campaigns.fingerprint import formulas_in
from perfcamp.inventory.campaigns.formulas import NoValueError
from perfcamp.inventory.errors import InputError
from perfcamp.inventory.names import STORE_NAME
from perfcamp.inventory.systems import built_ins
from perfcamp.inventory.tables.imports import ImportedTable, read_imports
from perfcamp.inventory.tables.table import Table
from perfcamp.orchestrator.campaign import Campaign
from perfcamp.orchestrator.loop.imports import store_imports
from perfcamp.orchestrator.records import State
from perfcamp.orchestrator.store.reader import StoreReader

_MOST_SHOWN = 50


class Import(NamedTuple):
    """What a file held, and how many of its configurations were new."""

    table: ImportedTable
    new: int

    @property
    def repeated(self) -> int:
        return len(self.table.values) - self.new

    def to_data(self) -> dict[str, Any]:
        rejected = [{"line": line, "reason": reason} for line, reason in self.table.rejected]
        return {"imported": self.new, "already_imported": self.repeated, "rejected": rejected}


def import_measurements(
    folder: Path, data: Path | Table, campaign: str | None = None, column: str | None = None
) -> Import:
    """`campaign` is needed only if the folder is yet to be made. `column` holds the first metric."""
    if not os.path.exists(folder / STORE_NAME):
        Campaign(campaign or _campaign_of(folder), folder).close()
    with StoreReader(folder) as store:
        space, metrics, state = store.space(), store.layout().learned, store.status().state
        formulas, units = formulas_in(store.fingerprint()), store.status().units
    if state == State.FAILED:
        remedy = "Fix the campaign, and run it before you import."
        raise InputError(folder, "holds a campaign in which nothing works", remedy)
    if space is None or metrics is None:
        raise InputError(folder, "was made by an older perfcamp", "Run its campaign once more first.")
    inputs = {
        name: [needed for needed in formulas.needs(name) if needed not in space.options] for name in metrics
    }
    path = data.path if isinstance(data, Table) else data
    table = read_imports(data, space, metrics, column, inputs, units)
    for key, row in list(table.values.items()):
        try:
            found = formulas.applied(space.options, space.configuration(key), row)
            table.values[key] = {name: found[name] for name in metrics}
        except NoValueError as error:
            del table.values[key]
            table.notices.append(f"A row is left out, since it {error}.")
    if not table.values:
        why = "has no row that fits the campaign" + "".join(f"\n  {line}" for line in rejections(table))
        raise InputError(path, why, "Correct the rows, or widen the campaign's space.")
    return Import(table, store_imports(folder, space, path.name, table.values))


def rejections(table: ImportedTable) -> Iterator[str]:
    """The first rows that were rejected, each with the reason."""
    yield from (f"{table.unit} {line}: {reason}" for line, reason in table.rejected[:_MOST_SHOWN])
    if len(table.rejected) > _MOST_SHOWN:
        yield f"and {len(table.rejected) - _MOST_SHOWN:,} more, which --json lists"


def _campaign_of(folder: Path) -> str:
    """What `perfcamp run` would make this folder for."""
    if folder.suffix == ".perfcamp" and folder.with_suffix(".toml").is_file():
        return str(folder.with_suffix(".toml"))
    if folder.suffix == ".perfcamp" and folder.stem in built_ins():
        return folder.stem
    raise InputError(folder, "holds no campaign", "To import before its first run, add --campaign FILE.")
