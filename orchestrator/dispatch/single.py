"""Making one run on a cluster, outside any campaign."""

from dataclasses import replace

from inventory.campaigns.definition import Definition
from inventory.campaigns.formulas import NoValueError
from inventory.spaces.options import Configuration
from orchestrator.clusters.cluster import Cluster
from orchestrator.dispatch.cluster_runner import cluster_runner
from orchestrator.dispatch.trials import Trial
from orchestrator.events import Listener
from orchestrator.records import Job, Purpose, Result, RunStatus


def run_once(
    cluster: Cluster,
    definition: Definition,
    configuration: Configuration,
    wait: float | None,
    emit: Listener,
    trial: Trial | None = None,
) -> Result:
    """On the first hosts that are ready."""
    with cluster_runner(cluster, definition, wait, emit, trial) as runner:
        runner.submit(Job(0, configuration, Purpose.MEASURE))
        while not ((ended := runner.collect(0.5)) and (result := ended[1])):
            pass
    return with_formulas(definition, configuration, result)


def with_formulas(definition: Definition, configuration: Configuration, result: Result) -> Result:
    """As a campaign would store it."""
    try:
        return replace(
            result, metrics=definition.with_formulas(configuration, result.metrics) if result.worked else {}
        )
    except NoValueError as error:
        return replace(result, status=RunStatus.FAILED, metrics={}, reason=str(error))
