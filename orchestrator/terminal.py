"""Showing events on standard error: messages, and progress as one line that is redrawn or as plain lines."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.names import VERSION
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.tables.cells import printable
from perfcamp.learners.progress import watching
from perfcamp.orchestrator.aims import describe_aim
from perfcamp.orchestrator.events import (
    BuildBegan,
    BuildEnded,
    Event,
    ForeignCommands,
    HostChanged,
    Notice,
    Progress,
    RunEnded,
    StepPrinted,
    log_entry,
)
from perfcamp.orchestrator.output import say
from perfcamp.orchestrator.records import HostState, Job, Result, RunStatus
from perfcamp.orchestrator.status import Status
from perfcamp.orchestrator.wording import duration, forecast, percent, quantity, settings

_REDRAW_SECONDS = 0.4
_LINE_SECONDS, _QUIET_SECONDS = 5, 60
_REPLACED = "A job's walltime is nearly over. Jobs that end so are in the log, and are not shown here."


class Screen(Protocol):
    """Where a line of progress can be redrawn below the messages."""

    def print(self, message: str) -> None: ...

    def redraw(self, line: str) -> None: ...


class Terminal:
    """A listener that shows the events that a person needs, or if `verbose` each one as the log has it."""

    retry: Callable[[Configuration, str], str] | None = None  # the command to repeat a host's failure
    asks = False  # whether to ask before running the commands of someone else's folder
    most_failures = sys.maxsize  # the number of failed runs to show
    prints_results = False  # what `try` runs may print to standard output

    def __init__(self, verbose: bool = False, screen: Screen | None = None) -> None:
        self._verbose, self._screen = verbose, screen
        self._shown: Status | None = None
        self._shown_at = 0.0
        self._warned: set[str] = set()
        self._host_states: dict[str, HostState] = {}
        self._are_jobs_replaced = False
        self._failures = 0
        self._is_mid_line = False
        self._building: dict[int, str] = {}  # what each job builds

    def __call__(self, event: Event) -> None:
        if isinstance(event, BuildBegan):
            side = event.job.configuration.get(VERSION)
            self._building = self._building | {
                event.job.id: f"building the {side} version" if side else "building"
            }
        elif isinstance(event, BuildEnded):
            self._building = {job: doing for job, doing in self._building.items() if job != event.job.id}
        match event:
            case Progress(status):
                self._update(status)
            case StepPrinted():
                self._echo(event)
            case ForeignCommands(message):
                self._print(message)
                if self.asks and _has_keyboard():
                    _ask_to_go_on()
            case _ if self._verbose:
                self._print(log_entry(event))
            case Notice(message):
                self._print(message)
            case HostChanged():
                self._on_host(event)
            case RunEnded(job, result):
                self._on_result(job, result)

    @contextmanager
    def working(self, doing: str) -> Iterator[None]:
        """Shows the time while long work goes on, and how far it is. Work that ends soon shows nothing."""
        ended, began = threading.Event(), time.monotonic()

        def tick(positions: dict[str, str]) -> None:
            while not ended.wait(1 if self._screen else _LINE_SECONDS + (time.monotonic() - began) / 2):
                said = ", ".join([doing, *positions.copy().values()])
                self._redraw(f"{duration(time.monotonic() - began)}  {said}")

        with watching() as positions:
            thread = threading.Thread(target=tick, args=[positions], daemon=True)
            thread.start()
            try:
                yield
            finally:
                ended.set()
                thread.join()

    def end_line(self) -> None:
        """Ends the output of `try` with a newline, if it lacks one."""
        if self._is_mid_line:
            self._is_mid_line = False
            print(file=sys.stdout if self.prints_results else sys.stderr, flush=True)

    def _print(self, message: str) -> None:
        self._screen.print(printable(message)) if self._screen else say(message)

    def _redraw(self, line: str) -> None:
        self._screen.redraw(printable(line)) if self._screen else say(line)

    def _echo(self, printed: StepPrinted) -> None:
        text = printed.text.replace("\r\n", "\n").replace("\r", "\n")
        if printed.stream == "command":
            self.end_line()
            text = f"[{printed.step} on {printed.host}] $ {text}\n"
        is_result = self.prints_results and printed.stream != "stderr"
        with suppress(OSError):
            print(printable(text), end="", file=sys.stdout if is_result else sys.stderr, flush=True)
        self._is_mid_line = not text.endswith("\n")

    def _on_host(self, event: HostChanged) -> None:
        """Batch jobs come and go all night, which is no news. The log has each."""
        state, text = event.status.state, str(event)
        was_down = self._host_states.get(event.name) == HostState.DOWN
        if state != HostState.STARTING:
            self._host_states[event.name] = state
        if state == HostState.ENDED:
            self._are_jobs_replaced, text = True, _REPLACED
        is_routine = state == HostState.READY and self._are_jobs_replaced and not was_down
        if is_routine or text in self._warned or (state == HostState.STARTING and not event.status.reason):
            return
        if state in (HostState.ENDED, HostState.QUEUED):
            self._warned.add(text)
        self._print(text)

    def _on_result(self, job: Job, result: Result) -> None:
        if result.status == RunStatus.CUT_SHORT:
            return
        if not result.worked:
            self._failures += 1
            what = result.status + (
                f" on {result.host}" if self._shown and len(self._shown.hosts) > 1 else ""
            )
            if self._failures == self.most_failures + 1:
                self._print("More runs have failed. runs(output=True) has them all, with their output.")
            elif self._failures <= self.most_failures and self.retry and result.command:
                self._print(f"{what}: it {result.reason}\n  {self.retry(job.configuration, result.host)}")
            elif self._failures <= self.most_failures:
                self._print(f"{what}: {settings(job.configuration)}: it {result.reason}")
        elif result.reason and result.reason not in self._warned:
            self._warned.add(result.reason)
            self._print(f"warning: {result.reason}")

    def _update(self, status: Status) -> None:
        if not self._is_due(status):
            return
        self._shown, self._shown_at = status, time.monotonic()
        goal = describe_aim(status)
        error = f"error {percent(status.error)}" if goal.shows_error else ""
        if status.front:
            error = f"front of {len(status.front)}"
        elif status.nearest:
            error = "none within the limits"
        elif status.best:
            error = f"best {quantity(status.best['value'], status.units.get(status.best['metric'], ''))}"
        if status.error_bound is not None:
            error += f"  bound {percent(status.error_bound)}"
        if goal.has_target:
            error += f" (target {percent(status.target)})"
        if ahead := forecast(status):
            error += f"  {ahead}"
        if building := next(iter(self._building.values()), ""):
            error += f"  {building}"
        counts = f"measured {status.measured}  failed {status.failed}"
        if status.cut_short:
            counts += f"  cut short {status.cut_short}"
        self._redraw(f"{duration(status.elapsed)}  {counts}  runs {status.runs}  {error.strip()}".rstrip())

    def _is_due(self, status: Status) -> bool:
        if self._shown is None or status.error != self._shown.error:
            return True
        pause: float = _LINE_SECONDS if status.runs != self._shown.runs else _QUIET_SECONDS
        if self._building:  # the lines of a long build come ever more seldom
            pause = min(pause, _LINE_SECONDS + status.elapsed / 4)
        return time.monotonic() - self._shown_at >= (_REDRAW_SECONDS if self._screen else pause)


def _has_keyboard() -> bool:
    """A job in the background would be stopped by a question."""
    with suppress(OSError, ValueError, AttributeError):
        return sys.stderr.isatty() and os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    return False


def _ask_to_go_on() -> None:
    say("Run these commands? [y/N]")
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise InputError("the folder", "was not run", "Read its files, and answer yes if you trust them.")


class _RichScreen:
    """A terminal that can move its cursor. The line of progress is gone at the end."""

    def __init__(self) -> None:
        from rich.console import Console
        from rich.live import Live

        options = {"auto_refresh": False, "redirect_stdout": False, "redirect_stderr": False}
        self.live = Live(console=Console(stderr=True), transient=True, **options)  # type: ignore[arg-type]

    def print(self, message: str) -> None:
        with suppress(OSError):
            self.live.console.print(message, markup=False, highlight=False, emoji=False, soft_wrap=True)

    def redraw(self, line: str) -> None:
        from rich.text import Text

        with suppress(OSError):
            self.live.start()
            self.live.update(Text(line, style="bold"), refresh=True)


class _NotebookScreen:
    """The output of a notebook's cell, in which the line of progress is one display that is updated."""

    def __init__(self) -> None:
        self._handle = sys.modules["IPython.display"].DisplayHandle()
        self._is_shown = False

    def print(self, message: str) -> None:
        print(message, flush=True)

    def redraw(self, line: str) -> None:
        (self._handle.update if self._is_shown else self._handle.display)({"text/plain": line}, raw=True)
        self._is_shown = True


@contextmanager
def live_terminal(verbose: bool = False) -> Iterator[Terminal]:
    """With a line of progress that is redrawn, where a terminal or a notebook can show that."""
    if "IPython.display" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel"):
        notebook = _NotebookScreen()
        yield Terminal(verbose, notebook)
        notebook.redraw("")
    elif not sys.stderr.isatty() or os.environ.get("TERM", "").lower() in ("dumb", "unknown"):
        yield Terminal(verbose)
    else:
        screen = _RichScreen()
        try:
            yield Terminal(verbose, screen)
        finally:
            with suppress(OSError):
                screen.live.stop()


@contextmanager
def working(doing: str) -> Iterator[None]:
    """For a command whose only progress is that one long step goes on."""
    with live_terminal() as terminal, terminal.working(doing):
        yield
