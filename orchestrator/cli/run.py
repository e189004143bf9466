"""`perfcamp run`."""

import os
import signal
from pathlib import Path
from types import FrameType

from inventory.campaigns.definition import Definition, load_campaign
from inventory.errors import InputError
from orchestrator.campaign.campaign import Campaign
from orchestrator.cli import INTERRUPTED
from orchestrator.cli.printing import say
from orchestrator.cli.progress import progress
from orchestrator.cli.summary import last_failure, print_summary
from orchestrator.cli.wording import counted, failure
from orchestrator.clusters.choice import Choice
from orchestrator.dispatch.loop import drive, open_runner
from orchestrator.dispatch.runner import HostError
from orchestrator.store.reader import StoreReader

_TIDYING_SECONDS = 8
_EXIT_CODES = {"met": 0, "exhausted": 0, "found": 0, "budget": 3, "noisy": 3, "failed": 1}


def run_campaign(name: str, folder: Path | None, seed: int | None, choice: Choice, as_json: bool) -> int:
    """Returns the exit code."""
    stop_on_signals()
    definition, opener, wait = runnable(name), choice.opener(), choice.wait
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
            watcher.announce(f"error: {error}" + (f"\n{failure(error.result)}" if error.result else ""))
    if campaign.status.state == "failed":
        with StoreReader(campaign.directory) as store:
            if last := store.last_failure():
                say(f"\nNo configuration worked. {last_failure(last)}\n")
    status = print_summary(campaign.directory, as_json)
    if (status.state, status.rule) == ("budget", "budget"):
        return 0
    return 1 if host_failed else _EXIT_CODES.get(status.state, INTERRUPTED)


def runnable(name: str) -> Definition:
    definition = load_campaign(name)
    if definition.system is None:
        remedy = 'Add [system] with the command to time: run = "./app {option}".'
        raise InputError(definition.path, "has no [system] run", remedy)
    return definition


def stop_on_signals() -> None:
    """Makes a polite kill or a closed terminal act like Ctrl-C, which may be pressed more than once."""
    signals = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        signals.append(signal.SIGHUP)

    def leave(number: int, frame: FrameType | None) -> None:
        # Leaving at once is safe, since the store is always whole and the wardens clean up.
        os._exit(INTERRUPTED)

    def interrupt(number: int, frame: FrameType | None) -> None:
        for one in signals:
            signal.signal(one, lambda *_: None)
        signal.signal(signal.SIGALRM, leave)
        signal.alarm(_TIDYING_SECONDS)
        raise KeyboardInterrupt

    for one in signals:
        signal.signal(one, interrupt)
