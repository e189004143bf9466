"""Live progress on standard error: one line that is redrawn, or plain lines when there is no terminal."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich.console import Console
from rich.live import Live
from rich.text import Text

from inventory.tables.cells import printable
from orchestrator.cli.printing import say
from orchestrator.records import Job, Result, Status
from orchestrator.wording import duration, forecast, percent, settings

_REDRAW_SECONDS = 0.4
_LINE_SECONDS, _QUIET_SECONDS = 5, 60


class Progress:
    def __init__(self, live: Live | None) -> None:
        self._live = live
        self._shown: Status | None = None
        self._shown_at = 0.0
        self._warned: set[str] = set()

    def announce(self, message: str) -> None:
        if self._live:
            with suppress(OSError):
                self._live.console.print(Text(printable(message)), soft_wrap=True)
        else:
            say(message)

    def ended(self, job: Job, result: Result) -> None:
        if result.status != "ok":
            where = f" on {result.host}" if self._shown and len(self._shown.hosts) > 1 else ""
            self.announce(f"{result.status}{where}: {settings(job.configuration)}: it {result.reason}")
        elif result.reason and result.reason not in self._warned:
            self._warned.add(result.reason)
            self.announce(f"warning: {result.reason}")

    def update(self, status: Status) -> None:
        if not self._is_due(status):
            return
        self._shown, self._shown_at = status, time.monotonic()
        error = f"error {percent(status.error)}"
        if status.best:
            error = f"best {status.best['value']:.4g}"
        if status.error_bound is not None:
            error += f"  bound {percent(status.error_bound)}"
        if status.has_target:
            error += f" (target {percent(status.target)})"
        if ahead := forecast(status):
            error += f"  {ahead}"
        line = f"{duration(status.elapsed)}  measured {status.measured}  failed {status.failed}  {error}"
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
def progress() -> Iterator[Progress]:
    console = Console(stderr=True)
    if not sys.stderr.isatty() or console.is_dumb_terminal:
        yield Progress(None)
        return
    live = Live(
        console=console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
    )
    live.start()
    try:
        yield Progress(live)
    finally:
        with suppress(OSError):
            live.stop()
