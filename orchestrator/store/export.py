"""A store's contents as tables."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.saving import replacing
from perfcamp.inventory.tables.cells import EMPTY_TEXT
from perfcamp.inventory.tables.writing import write_csv, write_workbook
from perfcamp.learners.timings.scale import Scale
from perfcamp.orchestrator.output import writing_to
from perfcamp.orchestrator.records import Purpose, Result, RunStatus
from perfcamp.orchestrator.store.damage import salvage
from perfcamp.orchestrator.store.reader import StoreReader
from perfcamp.orchestrator.store.schema import StoredRun
from perfcamp.orchestrator.store.stored_runs import StoredRuns, run_factors

if TYPE_CHECKING:
    import pandas as pd

Rows = tuple[list[str], Iterator[Sequence[object]]]

_OUTPUT = ("reason", "command", "exit_code", "stdout", "stderr")
_CORES = ("probe", "taken")
_FACTS = ("cpu", "kernel", "governor")


def results(directory: str | os.PathLike[str], runs: bool = False, output: bool = False) -> "pd.DataFrame":
    """What `perfcamp export` prints, with the same flags."""
    import pandas as pd

    with StoreReader(Path(directory)) as store:
        header, rows = exported(store, runs, output)
        return pd.DataFrame(list(rows), columns=header)


def export_file(folder: Path, path: Path, runs: bool, output: bool) -> None:
    """A workbook if its name ends in .xlsx, and else CSV."""
    if path.suffix not in (".xlsx", ".csv"):
        raise InputError(path, "is not a valid name for an export", "Give a name that ends in .csv or .xlsx.")
    with StoreReader(folder) as store, writing_to(path, "-o"), replacing(path) as unfinished:
        if path.suffix == ".xlsx":
            write_workbook(unfinished, *for_a_file(store, runs, output))
            return
        with unfinished.open("w", encoding="utf-8", errors="replace") as file:
            write_csv(file, *for_a_file(store, runs, output))


def exported(store: StoreReader, runs: bool, output: bool) -> Rows:
    return _run_rows(store, output) if runs or output else _configuration_rows(store)


def for_a_file(store: StoreReader, runs: bool, output: bool) -> Rows:
    """As `exported`. Where an option can be inactive or the empty text, the latter is written ''."""
    header, rows = exported(store, runs, output)
    options = store.layout().options
    seen = {
        (name, value)
        for stored in store.configurations()
        for name, value in stored.options.items()
        if not value
    }
    unclear = {place for place, name in enumerate(options) if {(name, ""), (name, None)} <= seen}
    if not unclear:
        return header, rows
    return header, (
        [EMPTY_TEXT if place in unclear and cell == "" else cell for place, cell in enumerate(row)]
        for row in rows
    )


def salvaged(folder: Path) -> Rows:
    """As `_configuration_rows`, from a damaged store. Only the model may have imported configurations."""
    if not (found := salvage(folder)):
        raise InputError(folder, "holds no measurement that can be read", "Restore it from a copy.")
    usual_names = Counter(frozenset(row[0]) for row in found).most_common(1)[0][0]
    rows = [row for row in found if row[0].keys() == usual_names]
    options, metrics = list(rows[0][0]), list(dict.fromkeys(name for row in rows for name in row[1]))
    return [*options, *metrics, "status"], (
        [*map(values.get, options), *map(figures.get, metrics), status] for values, figures, status in rows
    )


def _configuration_rows(store: StoreReader) -> Rows:
    """A row for each configuration whose runs have ended. If any is corrected, a last column says which."""
    layout, corrected = store.layout(), store.corrected_ids()
    options, metrics = layout.options, layout.metrics
    rows = (
        [
            *map(stored.options.get, options),
            *map(stored.metrics.get, metrics),
            stored.status,
            *([stored.id in corrected] if corrected else []),
        ]
        for stored in store.configurations()
        if stored.status
    )
    return [*options, *metrics, "status", *(["_corrected"] if corrected else [])], rows


def _run_rows(store: StoreReader, output: bool) -> Rows:
    """With the values as they were measured. `_factor` is what the first learned metric is divided by."""
    layout = store.layout()
    options, metrics = layout.options, layout.metrics
    scale, learned = store.scale(), layout.learned or metrics[:1]
    marked = StoredRuns(store, store.outcomes()).outlier_places(learned)
    spans, probed = store.has_runs_on_several_hosts(), store.has_probed_runs()
    confirming, scales = list(store.confirmation_runs()), store.confirmation_scales()
    outcomes = chain(store.outcomes(), ((run.configuration, run.purpose, run.result) for run in confirming))
    scales = dict.fromkeys((run.configuration for run in confirming), Scale()) | scales
    factors = run_factors(outcomes, learned[0], lambda number: scales.get(number, scale))
    imported = (
        StoredRun(0, row.options, Purpose.IMPORT, Result(RunStatus.OK, row.metrics, row.source))
        for row in store.imported()
    )
    rows = (
        [
            *map(run.options.get, options),
            *map(run.result.metrics.get, metrics),
            *(str(run.result.status), run.result.host, str(run.purpose)),
            *(getattr(run.result, name) for name in (_OUTPUT if output else ())),
            factors.get(place, 1.0) if run.result.metrics else None,
            place in marked,
            *_provenance(run.result),
            *([run.result.other_hosts] if spans else []),
            *(map((run.result.cores or {}).get, _CORES) if probed else []),
        ]
        for place, run in enumerate(chain(store.runs(), confirming, imported))
    )
    extra = (
        *(_OUTPUT if output else ()),
        "factor",
        "outlier",
        "started",
        "load",
        "busy",
        *_FACTS,
        "tools",
        *(["other_hosts"] if spans else []),
        *(_CORES if probed else []),
    )
    return [*options, *metrics, "status", "host", "purpose", *(f"_{name}" for name in extra)], rows


def _provenance(result: Result) -> list[object]:
    started = result.started and datetime.fromtimestamp(result.started, UTC).isoformat(
        timespec="milliseconds"
    )
    tools = "; ".join(
        f"{name}: {version}" for name, version in sorted(result.machine.get("tools", {}).items())
    )
    return [started, result.load, result.busy, *map(result.machine.get, _FACTS), tools]
