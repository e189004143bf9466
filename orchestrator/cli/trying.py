"""`perfcamp try`."""

from contextlib import suppress
from dataclasses import asdict
from typing import Annotated

import typer

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.tables.cells import printable
from perfcamp.orchestrator.cli.flags import CampaignFile, Json, Verbose, Wait, on_slots, with_cluster_flags
from perfcamp.orchestrator.cli.printing import print_json
from perfcamp.orchestrator.cli.signals import stop_on_signals
from perfcamp.orchestrator.clusters.spec import ClusterSpec
from perfcamp.orchestrator.wording import aligned, counted, metrics_text, quantity, value_text

_MOST_COMPLETIONS = 50  # of one option's values


def _settings(context: typer.Context, incomplete: str) -> list[str]:
    """Completes the name=value words in a shell."""
    from perfcamp.inventory.campaigns.definition import load_space

    with suppress(InputError, TypeError):
        options = load_space(context.params.get("campaign") or "").options
        # Bash ends a word at an equals sign, so the name may stand among the words before.
        second_last, last = ["", "", *(context.params.get("values") or [])][-2:]
        split = second_last if last == "=" else ("" if incomplete else last)
        name, equals, _ = (f"{split}=" if split in options else incomplete).partition("=")
        values = options[name].values[:_MOST_COMPLETIONS] if equals and name in options else ()
        words = [f"{name}={value_text(value)}" for value in values] or [f"{option}=" for option in options]
        words = [word.removeprefix(f"{split}=") for word in words]
        return [word for word in words if word.startswith(incomplete)]
    return []


@with_cluster_flags
def try_(
    campaign: CampaignFile,
    values: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME=VALUE]...",
            help="Other options are as in [baseline], or have their default or first value.",
            autocompletion=_settings,
        ),
    ] = None,
    keep: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="Leave the run's folder there, with a script that repeats it."),
    ] = None,
    *,
    cluster: ClusterSpec,
    wait: Wait = None,
    verbose: Verbose = False,
    as_json: Json = False,
) -> None:
    """Build and run one configuration, and show its commands and their output."""
    from perfcamp.inventory.tables.settings import read_pairs
    from perfcamp.orchestrator.operations.folders import load_to_run
    from perfcamp.orchestrator.operations.trying import try_configuration
    from perfcamp.orchestrator.terminal import Terminal

    stop_on_signals()
    terminal = Terminal(verbose)
    terminal.asks, terminal.prints_results = True, not as_json
    definition = load_to_run(campaign, terminal)
    given = read_pairs(values or [], "the configuration", definition.space.options)
    tried = try_configuration(definition, given, keep, on_slots(cluster, 1, wait), terminal)
    run = tried.run
    terminal.end_line()
    if as_json:
        print_json({"configuration": tried.configuration, **asdict(run), "script": tried.script})
    else:
        outcome = metrics_text(run.metrics, tried.units) if run.worked else f"it {run.reason}"
        lines = [f"\n{run.status}: {outcome}"]
        if run.worked and run.benchmarks:
            times = (
                [name, "failed" if time is None else quantity(time, "s")]
                for name, time in run.benchmarks.items()
            )
            lines = [
                f"\n{run.status}: {counted(len(run.benchmarks), 'benchmark')}",
                aligned(["benchmark", "time"], times),
            ]
        if run.worked and run.reason:
            lines.append(f"warning: {run.reason}")
        if tried.script:
            where = "" if cluster.is_local else f" on {run.host}"
            lines.append(f"To repeat it{where}: {tried.script}")
        print(printable("\n".join(lines)))
    raise typer.Exit(0 if run.worked else 1)
