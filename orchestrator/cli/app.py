"""The list of commands. Each has a file with its flags, and imports what it needs only when it is called.

So `--help` and `status` do not wait for NumPy or Dask.
"""

from collections.abc import Sequence
from typing import Annotated

import typer

from perfcamp.inventory.errors import InputError
from perfcamp.orchestrator.cli.best import best
from perfcamp.orchestrator.cli.check import check
from perfcamp.orchestrator.cli.clean import clean
from perfcamp.orchestrator.cli.compare import compare
from perfcamp.orchestrator.cli.explain import explain
from perfcamp.orchestrator.cli.export import export
from perfcamp.orchestrator.cli.history import history
from perfcamp.orchestrator.cli.importing import import_
from perfcamp.orchestrator.cli.init import init
from perfcamp.orchestrator.cli.learn import learn
from perfcamp.orchestrator.cli.predict import predict
from perfcamp.orchestrator.cli.report import report
from perfcamp.orchestrator.cli.run import run
from perfcamp.orchestrator.cli.sample import sample
from perfcamp.orchestrator.cli.space import space
from perfcamp.orchestrator.cli.status import status
from perfcamp.orchestrator.cli.study import study
from perfcamp.orchestrator.cli.systems import systems
from perfcamp.orchestrator.cli.trying import try_
from perfcamp.orchestrator.errors import HostError, StoreError
from perfcamp.orchestrator.output import say
from perfcamp.orchestrator.wording import error_text

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    *(init, systems, check, try_, run, report, best, explain, predict, compare, history),
    *(status, import_, export, learn, study, space, sample, clean),
):
    app.command(command.__name__.rstrip("_"))(command)


def run_app(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit code. By default, the arguments are those of this process."""
    try:
        app(arguments, prog_name="perfcamp")
    except (InputError, StoreError, HostError) as error:
        say(f"error: {error_text(error)}")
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
