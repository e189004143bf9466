"""The commands and their flags. Each imports what it needs when it is called, so `--help` is quick."""

from pathlib import Path
from typing import Annotated

import typer

from inventory.errors import InputError
from orchestrator.cli import printing
from orchestrator.cli.cluster_flags import check, clean, run
from orchestrator.cli.flags import LEARNERS, Data, Folder, Json, Seed, Source
from orchestrator.cli.study_flags import study
from orchestrator.dispatch.runner import HostError
from orchestrator.records import StoreError
from orchestrator.store.reader import StoreReader

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)


def run_app() -> int:
    """Returns the exit code."""
    try:
        app(prog_name="perfcamp")
    except (InputError, StoreError, HostError) as error:
        printing.say(f"error: {error}")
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


app.command()(run)
app.command()(check)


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
    as_json: Json = False,
) -> None:
    """Print a campaign's measurements as CSV."""
    from orchestrator.store.export import configuration_rows, run_rows

    with StoreReader(folder) as store:
        printing.print_table(
            *(run_rows(store, output) if runs or output else configuration_rows(store)), as_json
        )


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A campaign's folder or a model file.")],
    configurations: Annotated[Path, typer.Argument(metavar="CONFIGS.csv", help="A column for each option.")],
    metric: Annotated[
        str | None, typer.Option(metavar="NAME", help="Which metric to predict. [default: the first learned]")
    ] = None,
    as_json: Json = False,
) -> None:
    """Predict the metric of each configuration in a table."""
    from orchestrator.cli.predict import print_predictions

    print_predictions(model, configurations, metric, as_json)


@app.command()
def learn(
    data: Data,
    metric: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A column to learn. [default: the last]")
    ] = None,
    learner: Annotated[str, typer.Option(metavar="NAME", help=LEARNERS)] = "auto",
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="MODEL", help="Where to save the model.")
    ] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Learn a model from existing measurements."""
    from orchestrator.cli.learn import learn_model

    learn_model(data, metric or [], learner, seed, output, as_json)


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
