"""Making one run on a cluster, outside any campaign."""

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.orchestrator.clusters.cluster import Cluster
from perfcamp.orchestrator.dispatch.cluster_runner import cluster_runner
from perfcamp.orchestrator.dispatch.trials import Trial
from perfcamp.orchestrator.events import Listener
from perfcamp.orchestrator.identity import Identity
from perfcamp.orchestrator.loop.telling import with_formulas
from perfcamp.orchestrator.records import Job, Purpose, Result


def run_once(
    cluster: Cluster,
    definition: Definition,
    configuration: Configuration,
    wait: float | None,
    emit: Listener,
    trial: Trial | None = None,
) -> tuple[Result, dict[str, str]]:
    """On the first hosts that are ready. Also gives the units of the metrics."""
    identity = Identity(id="")
    with cluster_runner(cluster, definition, wait, emit, identity, trial) as runner:
        runner.submit(Job(0, configuration, Purpose.MEASURE))
        while not ((ended := runner.collect(0.5)) and (result := ended[1])):
            pass
    return with_formulas(definition, configuration, result), identity.units | definition.units
