"""Running a campaign on a cluster, to its end or until it is interrupted."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from inventory.campaigns.definition import load_campaign
from orchestrator.campaign.campaign import Campaign
from orchestrator.clusters.spec import ClusterSpec
from orchestrator.dispatch.loop import drive
from orchestrator.errors import HostError
from orchestrator.events import Listener, Notice, ignore
from orchestrator.status import Status
from orchestrator.wording import counted, error_text


class Stopped(NamedTuple):
    """A campaign that is no longer running. Unless it has ended, it is ready to resume."""

    directory: Path
    status: Status
    host_error: HostError | None  # if that is what stopped it


def run_campaign(
    name: str,
    directory: Path | None = None,
    seed: int | None = None,
    cluster: ClusterSpec | None = None,
    listener: Listener = ignore,
) -> Stopped:
    """`name` is a campaign file or a built-in. Ctrl-C ends it as `interrupted`, and raises nothing."""
    cluster, host_error = cluster or ClusterSpec(), None
    definition, opener = load_campaign(name).runnable(), cluster.opener()
    with Campaign(definition, directory, seed) as campaign, suppress(KeyboardInterrupt):
        campaign.listen(listener)
        runs = campaign.status.runs
        doing = f"Resuming after {counted(runs, 'run')}" if runs else "Starting"
        for message in (*campaign.notices, *cluster.notices, f"{doing}. Results go to {campaign.directory}"):
            campaign.emit(Notice(message))
        try:
            drive(campaign, opener, cluster.wait)
        except HostError as error:
            host_error = error
            campaign.emit(Notice(f"error: {error_text(error)}"))
    return Stopped(campaign.directory, campaign.status, host_error)
