"""The commands and their flags. Each imports what it needs when it is called, so `--help` is quick."""

from pathlib import Path
from typing import Annotated

import typer

from inventory.errors import InputError
from orchestrator.cli import printing
from orchestrator.cli.answer_flags import best, explain, predict, report
from orchestrator.cli.cluster_flags import check, clean, run
from orchestrator.cli.flags import LEARNERS, AsOptions, Data, Folder, Json, Maximize, Rows, Seed, Source
from orchestrator.cli.study_flags import study
from orchestrator.dispatch.runner import HostError
from orchestrator.records import StoreError
from orchestrator.wording import error_text

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)


def run_app() -> int:
    """Returns the exit code."""
    try:
        app(prog_name="perfcamp")
    except (InputError, StoreError, HostError) as error:
        printing.say(f"error: {error_text(error)}")
        return 2 if isinstance(error, InputError) else 1
    except SystemExit as exit_:
        return int(exit_.code or 0)
    return 0


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("perfcamp", version("perfcamp"))
        raise typer.Exit


@app.callback()
def _perfcamp(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """Learn how fast every configuration of a program is from a few benchmark runs."""


@app.command()
def init(
    name: Annotated[
        str | None, typer.Argument(metavar="[SYSTEM]", help="A built-in to copy. [default: a short example]")
    ] = None,
    folder: Annotated[Path, typer.Option("--dir", metavar="DIR", help="Where to write it.")] = Path(),
    as_json: Json = False,
) -> None:
    """Write a campaign file to edit."""
    from orchestrator.cli.init import write_copy

    write_copy(name, folder, as_json)


@app.command()
def systems(as_json: Json = False) -> None:
    """List the built-in systems, and what each needs."""
    from orchestrator.cli.systems import print_systems

    print_systems(as_json)


for command in (check, run, report, best, explain, predict):
    app.command()(command)


@app.command()
def status(folder: Folder, as_json: Json = False) -> None:
    """Show a campaign's progress, also while it runs."""
    from orchestrator.cli.summary import print_summary

    print_summary(folder, as_json)


@app.command("import")
def import_(
    folder: Folder,
    data: Data,
    campaign: Annotated[
        str | None, typer.Option(metavar="FILE", help="The campaign of DIR, if that has not been run yet.")
    ] = None,
    metric: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Where the metric is, if it has another name there.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Add measurements made elsewhere to a campaign, to learn from."""
    from orchestrator.cli.importing import import_measurements

    import_measurements(folder, data, campaign, metric, as_json)


@app.command()
def export(
    folder: Folder,
    runs: Annotated[bool, typer.Option("--runs", help="A row a run, not a row a configuration.")] = False,
    output: Annotated[
        bool, typer.Option("--output", help="A row a run, with its command and the end of its output.")
    ] = False,
    xlsx: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a workbook instead.")] = None,
    as_json: Json = False,
) -> None:
    """Print a campaign's measurements as CSV."""
    from orchestrator.cli.export import export_measurements

    export_measurements(folder, runs, output, xlsx, as_json)


@app.command()
def learn(
    data: Data,
    metric: Annotated[list[str] | None, typer.Option(metavar="NAME", help="A column to learn.")] = None,
    maximize: Maximize = None,
    where: Rows = None,
    as_options: AsOptions = None,
    learner: Annotated[str, typer.Option(metavar="NAME", help=LEARNERS)] = "auto",
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="MODEL", help="Where to save the model.")
    ] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Learn a model from existing measurements."""
    from orchestrator.cli.learn import learn_model

    goals = dict.fromkeys(metric or (), "min") | dict.fromkeys(maximize or (), "max")
    learn_model(data, goals, where or [], as_options or [], learner, seed, output, as_json)


app.command()(study)


@app.command()
def space(
    source: Source,
    timeout: Annotated[
        float, typer.Option(min=0, max=1e6, metavar="SECONDS", help="When to give up counting.")
    ] = 30,
    as_json: Json = False,
) -> None:
    """Show the options, and count the valid configurations."""
    from orchestrator.cli.space import print_space

    print_space(source, timeout, as_json)


@app.command()
def sample(
    source: Source,
    strategy: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="random, all, feature-wise, feature-frequency, option-wise, negative-option-wise, "
            "pair-wise, t-wise:T, distance-based, or list:FILE.",
        ),
    ] = "random",
    numeric: Annotated[
        str | None,
        typer.Option(
            metavar="DESIGN",
            help="To cross with it: central-composite, plackett-burman:9,3 or :49,7 or :125,5, d-optimal:N, "
            "random:N, box-behnken, full-factorial, latin-hypercube:N, or one-at-a-time.",
        ),
    ] = None,
    n: Annotated[
        int | None,
        typer.Option(
            "-n",
            min=1,
            max=10**18,
            metavar="N",
            help="At most so many. [default for random: one an option]",
        ),
    ] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Print a sample of valid configurations as CSV."""
    from orchestrator.cli.sample import print_sample

    print_sample(source, strategy, numeric, n, seed, as_json)


app.command()(clean)
