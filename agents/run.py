"""One timed run, with the untimed steps around it."""

import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from .metrics import MetricReader, NoMetricError
from .ports import is_listening, reserved_port
from .process import cores
from .process.processes import RunOptions, Supervisor
from .process.recording import MOST_BYTES, Buffers
from .protocol import Outcome, RunSpec, Step
from .service import Service
from .statuses import RunStatus
from .steps import HostEnvironment, run_step

_HARMLESS_SHARE, _HARMLESS_SECONDS = 0.01, 0.001  # of a run, that keeping its output may take
_SLOWED = (
    f"Patterns and `check` need its output, and keeping over {MOST_BYTES >> 20} MB of that has slowed the "
    "program. Have it print less, or write the metric to a file."
)
_LONG_ENOUGH = 0.05  # seconds. The kernel counts busy time in hundredths.


class Run:
    """Makes one run in its folder: the timed command, and the untimed steps around it."""

    def __init__(
        self, spec: RunSpec, folder: Path, host: HostEnvironment, supervisor: Supervisor, cpus: Sequence[int]
    ) -> None:
        self._spec, self._folder, self._host = spec, folder, host
        self._supervisor, self._cpus = supervisor, cpus
        self.needs_repeating = False  # its output had too little room, and will have enough next time

    def make(self, buffers: Buffers) -> Outcome:
        """The order is service, before, run, check, after. `after` follows a failure too."""
        spec, service = self._spec, None
        reader = MetricReader(self._folder, buffers, spec.patterns, spec.expect, bool(spec.check))
        with closing(reader):
            with ExitStack() as stack:
                port = stack.enter_context(reserved_port()) if spec.uses_port else 0
                self._host = self._host.with_values(port=str(port))
                self._host.write_files(spec.run, self._folder)
                if spec.service:
                    options, scratch = RunOptions(self._cpus), self._supervisor.scratch
                    service = Service(spec.service, self._folder, self._host, options, scratch)
                    stack.enter_context(closing(service))
                    if failure := service.wait(lambda: self._is_ready(port), spec.ready.timeout or 0):
                        return failure
                outcome = self._untimed("before", spec.before) or self._timed(reader)
                outcome = self._undelayed(outcome, reader, buffers)
                if service and (failure := service.failure()):
                    outcome, service = failure, None  # which has the service's output already
                outcome = self._checked(outcome, reader)
                failure = self._untimed("after", spec.after)
            # Only now, since a service may write a metric's file as it ends.
            outcome = (failure or _with_metrics(outcome, reader)) if outcome.worked else outcome
        return service.with_output(outcome) if service and not outcome.worked else outcome

    def _is_ready(self, port: int) -> bool:
        if self._spec.ready.commands:
            return self._untimed("ready", self._spec.ready) is None
        return not port or is_listening(port)

    def _untimed(
        self, name: str, step: Step, stdin: str = "", status: RunStatus = RunStatus.FAILED
    ) -> Outcome | None:
        """A failure, or None."""
        if not step.commands:
            return None
        outcome = run_step(step, self._folder, self._host, self._supervisor, RunOptions(self._cpus, stdin))
        if outcome.worked:
            return None
        return outcome.as_failure(f"has a step `{name}` that {outcome.reason}", status)

    def _timed(self, reader: MetricReader) -> Outcome:
        spec, cpus, stdin = self._spec, self._cpus, self._host.fill(self._spec.stdin)
        if stdin and not (self._folder / stdin).exists():
            return Outcome().as_failure(f"has no file {stdin} for its standard input")
        options = RunOptions(
            cpus, stdin, spec.memory_limit, spec.memory_matters, spec.exit_codes, is_timed=True
        )
        busy, started = cores.busy_seconds(cpus), time.monotonic()
        outcome = run_step(spec.run, self._folder, self._host, self._supervisor, options, reader.streams)
        seconds = time.monotonic() - started
        if not outcome.worked or seconds <= _LONG_ENOUGH or spec.service:
            return outcome
        others = cores.busy_seconds(cpus) - busy - outcome.metrics["cpu"]
        return replace(outcome, busy=round(max(others, 0) / seconds, 2))

    def _undelayed(self, outcome: Outcome, reader: MetricReader, buffers: Buffers) -> Outcome:
        """The outcome, unless the command may have waited for its output to be kept."""
        recordings = reader.recordings.values()
        harmless = max(_HARMLESS_SHARE * outcome.metrics.get("time", 0), _HARMLESS_SECONDS)
        if not outcome.worked or sum(one.delay for one in recordings) <= harmless:
            return outcome
        if not buffers.grow(max(one.size for one in recordings)):
            return replace(outcome, reason=outcome.reason or _SLOWED)
        self.needs_repeating = True
        return outcome.as_failure("printed more each time than there was room for", RunStatus.LOST)

    def _checked(self, outcome: Outcome, reader: MetricReader) -> Outcome:
        """The outcome, or a failure if its output does not pass `expect` or `check`."""
        spec = self._spec
        if not outcome.worked:
            return outcome
        try:
            if not reader.is_as_expected():
                why = f"wrote nothing that matches '{spec.expect}'"
                return outcome.as_failure(why, RunStatus.WRONG_OUTPUT)
            if spec.check is None:
                return outcome
            with tempfile.NamedTemporaryFile(dir=str(self._folder.parent)) as output:
                output.writelines(reader.output("stdout"))
                output.flush()
                return self._untimed("check", spec.check, output.name, RunStatus.WRONG_OUTPUT) or outcome
        except NoMetricError as error:
            return outcome.as_failure(str(error))


def _with_metrics(outcome: Outcome, reader: MetricReader) -> Outcome:
    try:
        return replace(outcome, metrics=outcome.metrics | reader.metrics())
    except NoMetricError as error:
        return outcome.as_failure(str(error))
