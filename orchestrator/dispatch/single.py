"""Making single runs on a cluster, outside any campaign."""

from collections.abc import Iterator
from contextlib import contextmanager

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.orchestrator.clusters.cluster import Cluster
from perfcamp.orchestrator.dispatch.cluster_runner import ClusterRunner, cluster_runner
from perfcamp.orchestrator.dispatch.trials import Trial
from perfcamp.orchestrator.events import Listener
from perfcamp.orchestrator.identity import Identity
from perfcamp.orchestrator.loop.telling import with_formulas
from perfcamp.orchestrator.records import Job, Purpose, Result


class SingleRuns:
    """Makes one run at a time, on the first hosts that are ready."""

    def __init__(self, runner: ClusterRunner, definition: Definition, identity: Identity) -> None:
        self._runner, self._definition, self._identity = runner, definition, identity

    def run(self, configuration: Configuration) -> Result:
        self._runner.submit(Job(0, configuration, Purpose.MEASURE))
        while not ((ended := self._runner.collect(0.5)) and (result := ended[1])):
            pass
        return with_formulas(self._definition, configuration, result)

    @property
    def units(self) -> dict[str, str]:
        """Of the metrics so far."""
        return self._identity.units | self._definition.units


@contextmanager
def single_runs(
    cluster: Cluster, definition: Definition, wait: float | None, emit: Listener, trial: Trial | None = None
) -> Iterator[SingleRuns]:
    identity = Identity(id="")
    with cluster_runner(cluster, definition, wait, emit, identity, trial) as runner:
        yield SingleRuns(runner, definition, identity)
