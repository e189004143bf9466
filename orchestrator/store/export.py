"""A store's contents as tables."""

from collections.abc import Iterator, Sequence
from itertools import chain

from orchestrator.records import Result
from orchestrator.store.reader import StoredRun, StoreReader

Rows = tuple[list[str], Iterator[Sequence[object]]]

_OUTPUT = ("reason", "command", "exit_code", "stdout", "stderr")


def configuration_rows(store: StoreReader) -> Rows:
    """A row for each configuration whose runs have ended."""
    options, metrics = store.get("options"), store.get("metrics")
    rows = (
        [*map(one.options.get, options), *map(one.metrics.get, metrics), one.status]
        for one in store.configurations()
        if one.status
    )
    return [*options, *metrics, "status"], rows


def run_rows(store: StoreReader, output: bool) -> Rows:
    options, metrics = store.get("options"), store.get("metrics")
    extra = _OUTPUT if output else ()
    imported = (
        StoredRun(0, row.options, "import", Result("ok", row.metrics, row.source)) for row in store.imported()
    )
    rows = (
        [
            *map(run.options.get, options),
            *map(run.result.metrics.get, metrics),
            *(run.result.status, run.result.host, run.purpose),
            *(getattr(run.result, name) for name in extra),
        ]
        for run in chain(store.runs(), imported)
    )
    return [*options, *metrics, "status", "host", "purpose", *(f"_{name}" for name in extra)], rows
