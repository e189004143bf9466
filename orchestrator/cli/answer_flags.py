"""The flags of the commands that answer from a model."""

from pathlib import Path
from typing import Annotated

import typer

from inventory.errors import InputError
from orchestrator.cli.flags import (
    Hosts,
    Json,
    Maximize,
    Metric,
    ModelPath,
    Scheduler,
    SshConfig,
    TlsCa,
    TlsCert,
    TlsKey,
)
from orchestrator.clusters.choice import Choice

_TURNS = 10
_END = '`best`, `baseline`, or options such as "level=3 threads=2".'


def report(
    model: ModelPath,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE", help="[default: ./NAME.html]")
    ] = None,
    svg: Annotated[Path | None, typer.Option(metavar="DIR", help="Also write each plot there.")] = None,
    metric: Metric = None,
    as_json: Json = False,
) -> None:
    """Write one HTML page on a campaign or a model. It works offline."""
    from orchestrator.cli.report import write_report

    write_report(model, output, svg, metric, as_json)


def best(
    model: ModelPath,
    metric: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Repeat it for the Pareto set of several.")
    ] = None,
    maximize: Maximize = None,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="CONDITION", help='On options or metrics, such as "size < 1e6".'),
    ] = None,
    count: Annotated[int, typer.Option("-n", min=1, max=1000, metavar="N", help="How many.")] = 10,
    confirm: Annotated[
        bool, typer.Option("--confirm", help="Measure them in turns, with the campaign's [baseline].")
    ] = False,
    turns: Annotated[
        int | None,
        typer.Option(min=2, max=100, metavar="N", help=f"Runs of each to confirm. [default: {_TURNS}]"),
    ] = None,
    campaign: Annotated[
        str | None, typer.Option(metavar="FILE", help="The campaign file, if it has moved.")
    ] = None,
    hosts: Hosts = None,
    ssh_config: SshConfig = None,
    scheduler: Scheduler = None,
    tls_ca: TlsCa = None,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
    as_json: Json = False,
) -> None:
    """Show the best configurations, with their commands."""
    choice, confirmation = Choice(hosts, ssh_config, scheduler, (tls_ca, tls_cert, tls_key)), None
    if confirm:
        from orchestrator.cli.confirm import Confirmation

        confirmation = Confirmation(campaign, turns or _TURNS, choice)
    elif turns or campaign or choice != Choice():
        raise InputError(
            "--turns, --campaign and hosts", "are for measuring", "Add --confirm, or leave them out."
        )
    from orchestrator.cli.best import print_best

    raise typer.Exit(
        print_best(model, metric or [], maximize or [], where or [], count, confirmation, as_json)
    )


def explain(
    model: ModelPath,
    metric: Metric = None,
    start: Annotated[str | None, typer.Option("--from", metavar="CONFIGURATION", help=_END)] = None,
    end: Annotated[
        str | None, typer.Option("--to", metavar="CONFIGURATION", help="As --from, or only what differs.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show what each option costs, or why two configurations differ."""
    from orchestrator.cli.explain import print_explanation

    print_explanation(model, metric, start, end, as_json)


def predict(
    model: ModelPath,
    configurations: Annotated[
        list[str],
        typer.Argument(
            metavar="CONFIGS.csv | NAME=VALUE...",
            help="A table with a column for each option, or one configuration.",
        ),
    ],
    metric: Metric = None,
    as_json: Json = False,
) -> None:
    """Predict the metric of configurations."""
    from orchestrator.cli.predict import print_predictions

    print_predictions(model, configurations, metric, as_json)
