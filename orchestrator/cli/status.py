"""`perfcamp status`. `run` and `compare` end by printing the same."""

import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from perfcamp.orchestrator.cli.flags import Folder, Json, Verbose
from perfcamp.orchestrator.cli.printing import print_json
from perfcamp.orchestrator.output import say
from perfcamp.orchestrator.report.changes import Outcome
from perfcamp.orchestrator.report.outcomes import as_data
from perfcamp.orchestrator.report.summary import summary
from perfcamp.orchestrator.report.watching import while_running
from perfcamp.orchestrator.store.reader import StoreReader

_REDRAW_SECONDS, _PRINT_SECONDS = 1, 5


def status(
    folder: Folder,
    watch: Annotated[bool, typer.Option("--watch", help="Keep updating until the campaign ends.")] = False,
    verbose: Verbose = False,
    as_json: Json = False,
) -> None:
    """Show a campaign's progress or result, also while it runs."""
    if verbose:
        from perfcamp.orchestrator.events import read_log

        for line in read_log(folder):
            say(line)
    if watch:
        _watch(folder, as_json)
    print_status(folder, as_json)


def print_status(folder: Path, as_json: bool) -> None:
    with StoreReader(folder, is_brief=True) as store:
        if not as_json:
            text = summary(store)
        elif comparison := Outcome.of(store):
            data = as_data(comparison)
        else:
            data = {**asdict(store.status()), "directory": str(folder)}
    print_json(data) if as_json else print(text)


def _watch(folder: Path, as_json: bool) -> None:
    """A terminal is redrawn. A file or a pipe gets one view after another."""
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    console = Console(stderr=as_json)
    with Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False) as live:
        printed = -float("inf")
        for _ in while_running(folder, _REDRAW_SECONDS):
            with StoreReader(folder, is_brief=True) as store:
                text = summary(store, is_watched=True)
            if console.is_interactive:
                live.update(Text(text), refresh=True)
            elif time.monotonic() - printed >= _PRINT_SECONDS:
                print(text, end="\n\n", file=sys.stderr if as_json else sys.stdout, flush=True)
                printed = time.monotonic()
