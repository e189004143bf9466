"""Keeping a long campaign's memory bounded. What it evicts stays in the store.

First the single runs of old configurations go, and then those configurations themselves.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import groupby, islice
from typing import Any

from perfcamp.inventory.spaces.space import Key
from perfcamp.orchestrator.loop.history import History
from perfcamp.orchestrator.records import RunStatus
from perfcamp.orchestrator.store.reader import StoreReader
from perfcamp.orchestrator.store.schema import Archive, AuditScope

EVERY = 2500  # runs, between two looks at what is held
MOST_CONFIGURATIONS, MOST_RUNS = 20_000, 60_000  # that are held. Past either, half of it goes.

_AT_ONCE = 5000  # configurations whose runs are read back


def next_archive(
    archive: Archive, history: History, store: StoreReader, references: list[int], busy: Collection[Key]
) -> Archive | None:
    """None if nothing has to be evicted. The oldest configuration that is `busy` and all later ones stay."""
    end = min(map(history.ids.__getitem__, busy), default=max(history.keys, default=0) + 1)
    old = [key for key in history.drawn if history.ids[key] < end and history.ids[key] not in references]
    evicted = old[: -(MOST_CONFIGURATIONS // 2)] if len(old) > MOST_CONFIGURATIONS else []
    unheld_before = history.ids[evicted[-1]] + 1 if evicted else archive.unheld_before
    summed_before = max(archive.summed_before, unheld_before)
    whole = [key for key in old if history.ids[key] >= summed_before]
    if (runs := sum(len(history.timings.get(key, ())) for key in whole)) > MOST_RUNS:
        for key in whole:
            summed_before = history.ids[key] + 1
            if (runs := runs - len(history.timings.get(key, ()))) <= MOST_RUNS // 2:
                break
    if (unheld_before, summed_before) == (archive.unheld_before, archive.summed_before):
        return None
    settled = Counter(archive.settled) + Counter(
        str(history.failures.get(key, RunStatus.OK)) for key in evicted
    )
    work = _merged([*archive.work, *store.work(archive.summed_before, summed_before, references)])
    return Archive(unheld_before, summed_before, dict(settled), work, archive.is_scaled)


def evict(archive: Archive, history: History, references: Collection[int]) -> list[Key]:
    """Makes the history agree with it. Returns the configurations that are held without their runs."""
    summed = []
    for number, key in list(history.keys.items()):
        if number < archive.unheld_before and number not in references:
            history.forget(key)
        elif number < archive.summed_before and number not in references:
            history.sum_up(key)
            summed.append(key)
    history.evicted = archive.settled
    return summed


def shifted(scope: AuditScope, archive: Archive, history: History, references: Collection[int]) -> AuditScope:
    """With its places among the draws as they will be once the archive has been evicted."""

    def place(before: int) -> int:
        numbers = islice(history.keys, before)
        return sum(number >= archive.unheld_before or number in references for number in numbers)

    return AuditScope(scope.basis, place(scope.draws_since), place(scope.errors_since), scope.avoided)


def rescaled(
    archive: Archive, history: History, store: StoreReader
) -> Iterator[tuple[int, dict[str, float]]]:
    """The id and the values of each configuration whose runs are not held, by the latest estimator."""
    for first in range(0, archive.summed_before, _AT_ONCE):
        end = min(first + _AT_ONCE, archive.summed_before)
        measured = store.measured_ids(first, end)
        counted = (
            outcome
            for outcome in store.outcomes_between(first, end)
            if outcome[1].counts and outcome[2].worked
        )
        yield from [
            (number, history.estimator.values([result.timing for _, _, result in runs]))
            for number, runs in groupby(counted, lambda outcome: outcome[0])
            if number in measured
        ]


def _merged(work: list[list[Any]]) -> list[list[Any]]:
    totals: dict[tuple[Any, ...], list[float]] = {}
    for *kind, runs, seconds in work:
        before = totals.get(tuple(kind), [0, 0.0])
        totals[tuple(kind)] = [before[0] + runs, before[1] + seconds]
    return [[*kind, *figures] for kind, figures in totals.items()]
