"""Adding measurements that were made elsewhere to the store of a campaign that is not running."""

from dataclasses import replace
from itertools import count
from pathlib import Path

from perfcamp.inventory.spaces.space import Space
from perfcamp.orchestrator.loop.history import Rows
from perfcamp.orchestrator.records import RunStatus
from perfcamp.orchestrator.store.schema import ImportedRow
from perfcamp.orchestrator.store.writer import Store


def store_imports(directory: Path, space: Space, name: str, values: Rows) -> int:
    """Adds the rows of the file of this name. Returns how many were new."""
    with Store(directory) as store:
        earlier = list(store.imported())
        before = {space.key(row.options): row.metrics for row in earlier}
        taken = {row.source for row in earlier}
        names = (name + (f" ({number})" if number > 1 else "") for number in count(1))
        source = next(name for name in names if name not in taken)
        new = [
            ImportedRow(space.configuration(key), source, row)
            for key, row in values.items()
            if before.get(key) != row
        ]
        measured = {
            space.key(stored.options) for stored in store.configurations() if stored.status == RunStatus.OK
        }
        with store.transaction():
            store.add_imported(new)
            store.save_status(replace(store.status(), imported=len({*before, *values} - measured)))
    return len(new)
