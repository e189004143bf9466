"""Sharing a study's trials among Dask workers."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby, islice
from pathlib import Path

from distributed import KilledWorker, as_completed

from orchestrator.clusters.local import process_cluster
from orchestrator.dispatch.runner import HostError
from orchestrator.study.design import Trial
from orchestrator.study.subject import SubjectSource
from orchestrator.study.trial import Figures, run_trials

_BATCH = 10


def run_all(
    source: SubjectSource, digest: str, trials: Sequence[Trial], workers: int, folder: Path
) -> Iterator[list[tuple[Trial, Figures]]]:
    """Batches of results as they end. A batch has one sample, which is dear to draw for some strategies."""
    if not trials:
        return
    batches = list(_batches(trials))
    workers = min(workers, len(batches))
    with process_cluster(workers, folder.absolute() / ".dask-scratch") as client:
        futures = (client.submit(partial(run_trials, source, digest, one), pure=False) for one in batches)
        pending = as_completed(list(islice(futures, 2 * workers)), loop=client.loop)
        for future in pending:
            try:
                yield future.result()
            except KilledWorker as error:
                remedy = "It may have run out of memory. Run the study again, with fewer --workers."
                raise HostError(f"A worker died.\n{remedy}") from error
            pending.update(list(islice(futures, 1)))


def _batches(trials: Sequence[Trial]) -> Iterator[list[Trial]]:
    for _, alike in groupby(trials, lambda trial: (trial.seed, trial.strategy)):
        while batch := list(islice(alike, _BATCH)):
            yield batch
