"""`perfcamp run`."""

from pathlib import Path

from inventory.campaigns.definition import load_campaign
from orchestrator.campaign.campaign import Campaign
from orchestrator.cli import INTERRUPTED
from orchestrator.cli.printing import say
from orchestrator.cli.progress import progress
from orchestrator.cli.signals import stop_on_signals
from orchestrator.cli.summary import last_failure, print_summary
from orchestrator.clusters.choice import Choice
from orchestrator.dispatch.loop import drive
from orchestrator.dispatch.opening import open_runner
from orchestrator.dispatch.runner import HostError
from orchestrator.store.reader import StoreReader
from orchestrator.wording import counted, error_text

_EXIT_CODES = {"met": 0, "exhausted": 0, "found": 0, "budget": 3, "noisy": 3, "failed": 1}


def run_campaign(name: str, folder: Path | None, seed: int | None, choice: Choice, as_json: bool) -> int:
    """Returns the exit code."""
    stop_on_signals()
    definition, opener, wait = load_campaign(name).runnable(), choice.opener(), choice.wait
    host_failed = False
    with Campaign(definition, folder, seed) as campaign, progress() as watcher:
        try:
            runs = campaign.status.runs
            doing = f"Resuming after {counted(runs, 'run')}" if runs else "Starting"
            for message in (
                *campaign.notices,
                *choice.notices,
                f"{doing}. Results go to {campaign.directory}",
            ):
                watcher.announce(message)
            drive(
                campaign,
                lambda: open_runner(definition, opener, campaign.directory, wait, watcher.announce),
                watcher,
            )
        except KeyboardInterrupt:
            pass
        except HostError as error:
            host_failed = True
            watcher.announce(f"error: {error_text(error)}")
    if campaign.status.state == "failed":
        with StoreReader(campaign.directory) as store:
            if last := store.last_failure():
                say(f"\nNo configuration worked. {last_failure(last)}\n")
    status = print_summary(campaign.directory, as_json)
    if (status.state, status.rule) == ("budget", "budget"):
        return 0
    return 1 if host_failed else _EXIT_CODES.get(status.state, INTERRUPTED)
