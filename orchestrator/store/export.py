"""A store's contents as tables."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain, compress

from learners.timings.repeats import outliers
from learners.timings.scale import Scale, Timing
from orchestrator.records import COUNTED, Result
from orchestrator.store.reader import StoredRun, StoreReader

Rows = tuple[list[str], Iterator[Sequence[object]]]

_OUTPUT = ("reason", "command", "exit_code", "stdout", "stderr")
_FACTS = ("cpu", "kernel", "governor")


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
    """With the values as they were measured. `_factor` is what the first learned metric is divided by."""
    options, metrics = store.get("options"), store.get("metrics")
    scale, learned = stored_scale(store), store.get("learned") or metrics[:1]
    wild = outlying(store, scale, learned)
    imported = (
        StoredRun(0, row.options, "import", Result("ok", row.metrics, row.source)) for row in store.imported()
    )
    rows = (
        [
            *map(run.options.get, options),
            *map(run.result.metrics.get, metrics),
            *(run.result.status, run.result.host, run.purpose),
            *(getattr(run.result, name) for name in (_OUTPUT if output else ())),
            scale.factor(learned[0], run.result.host, run.result.started) if run.result.metrics else None,
            place in wild,
            *_provenance(run.result),
        ]
        for place, run in enumerate(chain(store.runs(), imported))
    )
    extra = (*(_OUTPUT if output else ()), "factor", "outlier", "started", "load", "busy", *_FACTS, "tools")
    return [*options, *metrics, "status", "host", "purpose", *(f"_{name}" for name in extra)], rows


def stored_scale(store: StoreReader) -> Scale:
    return Scale.from_data((store.get("calibration") or {}).get("scale"))


def outlying(store: StoreReader, scale: Scale, metrics: Sequence[str]) -> set[int]:
    """The places, among the runs, of those that are far from their configuration's others."""
    repeats: dict[tuple[int, str], dict[int, float]] = {}
    for place, (number, purpose, result) in enumerate(store.outcomes()):
        for metric in metrics if purpose in COUNTED else ():
            for value in scale.values(metric, [Timing(result.host, result.started, result.metrics)]):
                repeats.setdefault((number, metric), {})[place] = value
    return {place for runs in repeats.values() for place in compress(runs, outliers(list(runs.values())))}


def _provenance(result: Result) -> list[object]:
    started = result.started and datetime.fromtimestamp(result.started, UTC).isoformat(
        timespec="milliseconds"
    )
    tools = "; ".join(
        f"{name}: {version}" for name, version in sorted(result.machine.get("tools", {}).items())
    )
    return [started, result.load, result.busy, *map(result.machine.get, _FACTS), tools]
