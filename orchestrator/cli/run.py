"""`perfcamp run`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from perfcamp.orchestrator.aims import describe_aim
from perfcamp.orchestrator.cli.flags import (
    MAX_SEED,
    CampaignFile,
    From,
    Json,
    Slots,
    Verbose,
    Wait,
    on_slots,
    with_cluster_flags,
)
from perfcamp.orchestrator.cli.signals import INTERRUPTED, stop_on_signals
from perfcamp.orchestrator.cli.status import print_status
from perfcamp.orchestrator.clusters.spec import ClusterSpec
from perfcamp.orchestrator.output import say
from perfcamp.orchestrator.records import State
from perfcamp.orchestrator.report.summary import last_failure
from perfcamp.orchestrator.store.reader import StoreReader
from perfcamp.orchestrator.wording import try_line

_EXIT_CODES = {
    State.MET: 0,
    State.EXHAUSTED: 0,
    State.FOUND: 0,
    State.BUDGET: 3,
    State.NOISY: 3,
    State.INFEASIBLE: 3,
    State.FAILED: 1,
}


@with_cluster_flags
def run(
    campaign: CampaignFile,
    folder: Annotated[
        Path | None,
        typer.Option("--dir", metavar="DIR", help="Where results are kept. [default: ./NAME.perfcamp]"),
    ] = None,
    seed: Annotated[
        int | None,
        typer.Option(min=0, max=MAX_SEED, metavar="N", help="[default: 0, or that of the last run]"),
    ] = None,
    older: From = None,
    retry: Annotated[
        bool, typer.Option("--retry", help="Run failed, timed-out and lost configurations again.")
    ] = False,
    *,
    cluster: ClusterSpec,
    slots: Slots = 1,
    wait: Wait = None,
    verbose: Verbose = False,
    as_json: Json = False,
) -> None:
    """Start or resume a campaign."""
    from perfcamp.orchestrator.operations.run import run_campaign
    from perfcamp.orchestrator.terminal import live_terminal

    stop_on_signals()
    cluster = on_slots(cluster, slots, wait)
    with live_terminal(verbose) as terminal:
        terminal.asks, terminal.retry = True, partial(try_line, campaign, flags=cluster.flags)
        directory, status, host_error = run_campaign(
            campaign, folder, seed, cluster, terminal, older or (), retry=retry
        )
    if status.state == State.FAILED:
        with StoreReader(directory) as store:
            for text in last_failure(store):
                say(f"\nNo configuration worked. {text}\n")
    print_status(directory, as_json)
    if status.state == State.BUDGET and describe_aim(status).succeeds_at_limit:
        return
    raise typer.Exit(1 if host_error else _EXIT_CODES.get(status.state, INTERRUPTED))
