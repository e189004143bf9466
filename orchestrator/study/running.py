"""Running a study: its trials on Dask workers, and its tables and plots into its folder."""

import time
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from dask.system import CPU_COUNT
from distributed import KilledWorker, as_completed

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.saving import replacing
from perfcamp.inventory.tables.cells import printable
from perfcamp.inventory.tables.writing import write_csv
from perfcamp.learners.errors import has_relative_error
from perfcamp.orchestrator.clusters.local import process_cluster
from perfcamp.orchestrator.errors import HostError
from perfcamp.orchestrator.events import Listener, Notice
from perfcamp.orchestrator.study.design import Trial, plan_trials, read_sizes
from perfcamp.orchestrator.study.plots import PLOTS, draw
from perfcamp.orchestrator.study.population import MAX_GENERATED, KnownPopulation, PopulationSource
from perfcamp.orchestrator.study.tables import TABLES, tabulate
from perfcamp.orchestrator.study.text import records
from perfcamp.orchestrator.study.trial import TrialResult, run_trials
from perfcamp.orchestrator.study.trial_store import open_trial_store
from perfcamp.orchestrator.wording import counted

_BATCH = 10
_PROGRESS_SECONDS = 5


class Design(NamedTuple):
    """What a study compares. Each field is the flag of `perfcamp study` with that name."""

    learner: Sequence[str]
    resampling: Sequence[str]
    tuning: Sequence[str]
    strategy: Sequence[str]
    sizes: str
    unit: int | None
    seeds: int


class Study(NamedTuple):
    """A study that has ended."""

    title: str
    tables: dict[str, pd.DataFrame]
    notes: list[str]
    population: KnownPopulation
    folder: Path


def run_study(
    source: PopulationSource,
    design: Design,
    target: float,
    folder: Path | None,
    workers: int | None,
    emit: Listener,
) -> Study:
    """Makes the trials that the folder does not hold yet."""
    population, tuned = source.read(), (design.resampling, design.tuning)
    sizes, notices = read_sizes(
        design.sizes, design.unit or len(population.space.options), len(population.keys)
    )
    learners = design.learner or (["decart"] if any(tuned) else ["auto", "decart"])
    trials = plan_trials(population, learners, *tuned, design.strategy or ["random"], sizes, design.seeds)
    for notice in (*population.notes, *notices):
        emit(Notice(notice))
    folder = folder or Path(f"{(source.formula or Path(source.data)).stem}.study")
    digest, title = population.digest, f"{population.metric} of {Path(source.data).name}"
    if Path(source.data).resolve() in {(folder / f"{name}.csv").resolve() for name in TABLES}:
        raise InputError(source.data, "would be overwritten by the study's tables", "Give another --dir.")
    with open_trial_store(folder, digest, [*(f"{name}.csv" for name in TABLES), *PLOTS]) as store:
        ended = store.read()
        left = [trial for trial in trials if trial not in ended]
        emit(Notice(f"{counted(len(trials), 'trial')}, {len(left):,} to make. Results go to {folder}"))
        done, said = len(trials) - len(left), time.monotonic()
        for batch in _run_all(source, digest, left, workers or CPU_COUNT, folder):
            store.add(batch)
            ended.update(batch)
            done += len(batch)
            if time.monotonic() - said > _PROGRESS_SECONDS:
                emit(Notice(f"{done:,} of {len(trials):,}"))
                said = time.monotonic()
        tables = tabulate({trial: ended[trial] for trial in trials}, target)
        _write(tables, printable(title), target, folder)
    notes = []
    if source.formula and len(population.keys) == MAX_GENERATED:
        notes.append(f"The population is {MAX_GENERATED:,} uniform draws, and strategies choose among those.")
    if not has_relative_error(population.values):
        notes.append(
            "The metric is zero or negative somewhere, so errors are absolute errors divided by its mean "
            "magnitude."
        )
    return Study(title, tables, notes, population, folder)


def _write(tables: dict[str, pd.DataFrame], title: str, target: float, folder: Path) -> None:
    try:
        for name, table in tables.items():
            with replacing(folder / f"{name}.csv") as path, path.open("w", encoding="utf-8") as file:
                write_csv(file, list(table.columns), (list(row.values()) for row in records(table)))
        draw(tables, title, target, folder)
    except OSError as error:
        remedy = "The trials are kept. Make room or close the file, then run the same command."
        raise InputError(error.filename or folder, f"cannot be written: {error.strerror}", remedy) from None


def _run_all(
    source: PopulationSource, digest: str, trials: Sequence[Trial], workers: int, folder: Path
) -> Iterator[list[tuple[Trial, TrialResult]]]:
    """Batches of results as they end. A batch has one sample, which is slow to draw for some strategies."""
    if not trials:
        return
    batches = list(_batches(trials))
    workers = min(workers, len(batches))
    with process_cluster(workers, folder.absolute() / ".dask-scratch") as client:
        futures = (client.submit(partial(run_trials, source, digest, batch), pure=False) for batch in batches)
        pending = as_completed(list(islice(futures, 2 * workers)), loop=client.loop)
        for future in pending:
            try:
                yield future.result()
            except KilledWorker as error:
                remedy = "The worker may have run out of memory. Run the study again, with fewer --workers."
                raise HostError(f"A worker died.\n{remedy}") from error
            pending.update(list(islice(futures, 1)))


def _batches(trials: Sequence[Trial]) -> Iterator[list[Trial]]:
    for _, alike in groupby(trials, lambda trial: (trial.seed, trial.strategy)):
        while batch := list(islice(alike, _BATCH)):
            yield batch
