"""Running a campaign on a cluster, to its end or until it is interrupted."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from perfcamp.inventory.campaigns.function import Function
from perfcamp.orchestrator.campaign import Campaign
from perfcamp.orchestrator.clusters.batch.systems import cancel_leftovers
from perfcamp.orchestrator.clusters.spec import ClusterSpec, Opener
from perfcamp.orchestrator.dispatch.driving import check_a_host, drive
from perfcamp.orchestrator.errors import HostError
from perfcamp.orchestrator.events import Listener, Notice, ignore
from perfcamp.orchestrator.loop.aim import Aim
from perfcamp.orchestrator.loop.loop import Loop
from perfcamp.orchestrator.loop.resuming import as_begun
from perfcamp.orchestrator.operations.experiments import folder_for
from perfcamp.orchestrator.operations.folders import CampaignName, folder_of, load_to_run, make_self_contained
from perfcamp.orchestrator.operations.previewing import list_benchmarks
from perfcamp.orchestrator.status import Status
from perfcamp.orchestrator.wording import counted, error_text


class Stopped(NamedTuple):
    """A campaign that is no longer running. Unless it has ended, it is ready to resume."""

    directory: Path
    status: Status
    host_error: HostError | None  # if that is what stopped it


def run_campaign(
    name: CampaignName,
    directory: Path | None = None,
    seed: int | None = None,
    cluster: ClusterSpec | None = None,
    listener: Listener = ignore,
    start_from: Sequence[Path] = (),
    function: Function | None = None,
    learner: Any = None,
    retry: bool = False,
) -> Stopped:
    """Ctrl-C ends it as `interrupted`, and raises nothing."""
    cluster, definition = cluster or ClusterSpec(), load_to_run(name, listener, function)
    opener, directory = cluster.opener_for(definition), directory or folder_of(name)
    directory = folder_for(definition, directory, cluster)
    if definition.is_suite and not (definition := as_begun(definition, directory)).benchmarks:
        definition = definition.with_benchmarks(list_benchmarks(definition, cluster, listener))
    with Campaign(
        definition,
        directory,
        seed,
        learner=learner,
        start_from=start_from,
        retry=retry,
        walltime=cluster.walltime(),
    ) as campaign:
        notices = [*campaign.notices, *make_self_contained(campaign.definition, campaign.directory)]
        host_error = run_to_end(campaign, notices, cluster, opener, listener)
    return Stopped(campaign.directory, campaign.status, host_error)


def run_to_end(
    campaign: Loop[Aim],
    notices: Sequence[str],
    cluster: ClusterSpec,
    opener: Opener | None,
    listener: Listener,
) -> HostError | None:
    """Returns the error of the hosts, if that is what stopped it."""
    with suppress(KeyboardInterrupt):
        campaign.listen(listener)
        campaign.name_hosts(cluster.flags)
        cancel_leftovers(campaign.directory)
        runs = campaign.status.runs
        doing = f"Resuming after {counted(runs, 'run')}" if runs else "Starting"
        for message in (*notices, *cluster.notices, f"{doing}. Results go to {campaign.directory}"):
            campaign.emit(Notice(message))
        try:
            has_run = drive(campaign, opener, cluster.wait)
            if (
                opener
                and campaign.identity.hosts
                and not (has_run or cluster.can_survey(campaign.definition))
            ):
                campaign.emit(
                    Notice("Nothing is left to run. Checking that the results still apply to the hosts.")
                )
                check_a_host(campaign, opener, cluster.wait)
        except HostError as error:
            campaign.emit(Notice(f"error: {error_text(error)}"))
            return error
    return None
