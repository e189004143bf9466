"""Showing events on standard error: messages, and progress as one line that is redrawn or as plain lines."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich.console import Console
from rich.live import Live
from rich.text import Text

from inventory.tables.cells import printable
from orchestrator.cli.printing import say
from orchestrator.events import Event, HostChanged, Notice, Progress, RunEnded, log_entry
from orchestrator.goals import goal_type
from orchestrator.records import HostState, Job, Result, RunStatus
from orchestrator.status import Status
from orchestrator.wording import duration, forecast, percent, quantity, settings

_REDRAW_SECONDS = 0.4
_LINE_SECONDS, _QUIET_SECONDS = 5, 60


class Terminal:
    """A listener that shows the events that a person needs, or if `verbose` each one as the log has it."""

    def __init__(self, verbose: bool = False, live: Live | None = None) -> None:
        self._verbose, self._live = verbose, live
        self._shown: Status | None = None
        self._shown_at = 0.0
        self._warned: set[str] = set()

    def __call__(self, event: Event) -> None:
        match event:
            case Progress(status):
                self._update(status)
            case _ if self._verbose:
                self._print(log_entry(event))
            case Notice(message):
                self._print(message)
            case HostChanged(_, host) if host.state != HostState.STARTING or host.reason:
                self._print(str(event))
            case RunEnded(job, result):
                self._on_result(job, result)

    def _print(self, message: str) -> None:
        if self._live:
            with suppress(OSError):
                self._live.console.print(Text(printable(message)), soft_wrap=True)
        else:
            say(message)

    def _on_result(self, job: Job, result: Result) -> None:
        if result.status == RunStatus.CUT_SHORT:
            return
        if not result.worked:
            where = f" on {result.host}" if self._shown and len(self._shown.hosts) > 1 else ""
            self._print(f"{result.status}{where}: {settings(job.configuration)}: it {result.reason}")
        elif result.reason and result.reason not in self._warned:
            self._warned.add(result.reason)
            self._print(f"warning: {result.reason}")

    def _update(self, status: Status) -> None:
        if not self._is_due(status):
            return
        self._shown, self._shown_at = status, time.monotonic()
        error = f"error {percent(status.error)}" if goal_type(status.rule).learns else f"runs {status.runs}"
        if status.front:
            error = f"front of {len(status.front)}"
        elif status.nearest:
            error = "none within the limits"
        elif status.best:
            error = f"best {quantity(status.best['value'], status.units.get(status.best['metric'], ''))}"
        if status.error_bound is not None:
            error += f"  bound {percent(status.error_bound)}"
        if status.has_target:
            error += f" (target {percent(status.target)})"
        if ahead := forecast(status):
            error += f"  {ahead}"
        counts = f"measured {status.measured}  failed {status.failed}"
        counts += f"  cut short {status.cut_short}" * bool(status.cut_short)
        line = f"{duration(status.elapsed)}  {counts}  {error}"
        if self._live:
            with suppress(OSError):
                self._live.update(Text(line, style="bold"), refresh=True)
        else:
            say(line)

    def _is_due(self, status: Status) -> bool:
        if self._shown is None or status.error != self._shown.error:
            return True
        pause = _LINE_SECONDS if status.runs != self._shown.runs else _QUIET_SECONDS
        return time.monotonic() - self._shown_at >= (_REDRAW_SECONDS if self._live else pause)


@contextmanager
def live_terminal(verbose: bool) -> Iterator[Terminal]:
    """With a line of progress that is redrawn, where standard error can show that."""
    console = Console(stderr=True)
    if not sys.stderr.isatty() or console.is_dumb_terminal:
        yield Terminal(verbose)
        return
    live = Live(
        console=console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
    )
    live.start()
    try:
        yield Terminal(verbose, live)
    finally:
        with suppress(OSError):
            live.stop()
