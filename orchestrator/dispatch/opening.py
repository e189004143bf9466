"""Opening the runner that a campaign needs: a table, or a cluster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from inventory.campaigns.definition import Definition
from inventory.tables.measurements import Measurements
from orchestrator.clusters.choice import Opener
from orchestrator.dispatch.replay import ReplayRunner
from orchestrator.dispatch.runner import Runner


@contextmanager
def open_runner(
    definition: Definition, opener: Opener, folder: Path, wait: float | None, announce: Callable[[str], None]
) -> Iterator[Runner]:
    if isinstance(definition.system, Measurements):
        yield ReplayRunner(definition.system)
        return
    from orchestrator.dispatch.running import cluster_runner

    with opener(folder) as cluster, cluster_runner(cluster, definition, wait, announce) as runner:
        yield runner
