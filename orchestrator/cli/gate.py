"""What `compare` and `history` share: their flags, their files and their exit codes."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from perfcamp.orchestrator.cli.flags import MAX_SEED
from perfcamp.orchestrator.cli.signals import INTERRUPTED, stop_on_signals
from perfcamp.orchestrator.cli.status import print_status
from perfcamp.orchestrator.output import check_writable
from perfcamp.orchestrator.records import State

if TYPE_CHECKING:
    from perfcamp.orchestrator.events import Listener
    from perfcamp.orchestrator.operations.run import Stopped

Where = Annotated[
    list[str] | None,
    typer.Option(metavar="CONDITION", help='Only a part of the space, such as "level >= 5".'),
]
Threshold = Annotated[str, typer.Option(metavar="PERCENT", help="The smallest change that matters.")]
Share = Annotated[
    str, typer.Option(metavar="PERCENT", help="The smallest part of the space to rule a regression out in.")
]
MaxRuns = Annotated[
    int | None,
    typer.Option(
        min=2, metavar="N", help="[default: 2000, more for a long list, and the limits under [stop]]"
    ),
]
MaxTime = Annotated[str | None, typer.Option(metavar="TIME", help="A time limit, such as 30m.")]
Profile = Annotated[bool, typer.Option("--profile", help="Also name the functions whose time has changed.")]
Markdown = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write a summary for a pull request or a CI job.")
]
Junit = Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML.")]
Html = Annotated[Path | None, typer.Option(metavar="FILE", help="Write a report.")]
Seed = Annotated[int | None, typer.Option(min=0, max=MAX_SEED, metavar="N", help="[default: 0]")]

_EXIT_CODES = {State.CLEAN: 0, State.FAILED: 1, State.UNDECIDED: 3, State.REGRESSED: 4}


def run_gate(
    command: str,
    measure: "Callable[[Listener], Stopped]",
    outputs: tuple[Path | None, Path | None, Path | None],
    verbose: bool,
    as_json: bool,
) -> NoReturn:
    """`outputs` are the files of --markdown, --junit and --html."""
    from perfcamp.orchestrator.report.files import errors_written_to, write_comparison, write_error
    from perfcamp.orchestrator.terminal import live_terminal

    files = {
        flag: path for flag, path in zip(("--markdown", "--junit", "--html"), outputs, strict=True) if path
    }
    stop_on_signals()
    with errors_written_to(files, command), live_terminal(verbose) as terminal:
        for flag, path in files.items():
            check_writable(path, flag)
        terminal.asks = True
        directory, status, host_error = measure(terminal)
    print_status(directory, as_json)
    if host_error:
        write_error(host_error, files, command)
        raise typer.Exit(1)
    write_comparison(directory, files)
    raise typer.Exit(_EXIT_CODES.get(status.state, INTERRUPTED))
