"""The flags of the commands that use hosts."""

from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.flags import (
    CampaignFile,
    Hosts,
    Json,
    Scheduler,
    Slots,
    SshConfig,
    TlsCa,
    TlsCert,
    TlsKey,
    Wait,
)
from orchestrator.clusters.choice import Choice


def run(
    campaign: CampaignFile,
    folder: Annotated[
        Path | None,
        typer.Option("--dir", metavar="DIR", help="Where results are kept. [default: ./NAME.perfcamp]"),
    ] = None,
    seed: Annotated[
        int | None,
        typer.Option(min=0, max=2**32 - 1, metavar="N", help="[default: 0, or that of the last run]"),
    ] = None,
    hosts: Hosts = None,
    ssh_config: SshConfig = None,
    scheduler: Scheduler = None,
    tls_ca: TlsCa = None,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
    slots: Slots = 1,
    wait: Wait = None,
    as_json: Json = False,
) -> None:
    """Start or resume a campaign."""
    choice = Choice(hosts, ssh_config, scheduler, (tls_ca, tls_cert, tls_key), slots, wait)
    from orchestrator.cli.run import run_campaign

    raise typer.Exit(run_campaign(campaign, folder, seed, choice, as_json))


def check(
    campaign: CampaignFile,
    hosts: Hosts = None,
    ssh_config: SshConfig = None,
    scheduler: Scheduler = None,
    tls_ca: TlsCa = None,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
    as_json: Json = False,
) -> None:
    """Try a campaign on each host: login, Python, tools, disk, load, and one build and run."""
    from orchestrator.cli.check import check_hosts

    raise typer.Exit(
        check_hosts(campaign, Choice(hosts, ssh_config, scheduler, (tls_ca, tls_cert, tls_key)), as_json)
    )


def clean(
    hosts: Hosts = None,
    ssh_config: SshConfig = None,
    scheduler: Scheduler = None,
    tls_ca: TlsCa = None,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
    as_json: Json = False,
) -> None:
    """Remove the agent, shipped files, set-up data and builds from hosts. Results are not touched."""
    from orchestrator.cli.clean import clean_hosts

    raise typer.Exit(clean_hosts(Choice(hosts, ssh_config, scheduler, (tls_ca, tls_cert, tls_key)), as_json))
