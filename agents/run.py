"""One timed run, with the untimed steps around it."""

import shutil
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import IO

from .metrics import MetricReader, NoMetricError
from .ports import is_listening, reserved_port
from .process import cores
from .process.processes import RunOptions, Supervisor
from .protocol import Outcome, RunSpec, Step
from .service import Service
from .statuses import RunStatus
from .steps import HostEnvironment, run_step

_SPOOL_BYTES = 32 << 20
_LONG_ENOUGH = 0.05  # seconds. The kernel counts busy time in hundredths.


class Run:
    """Makes one run in its folder: the timed command, and the untimed steps around it."""

    def __init__(
        self, spec: RunSpec, folder: Path, host: HostEnvironment, supervisor: Supervisor, cpus: Sequence[int]
    ) -> None:
        self._spec, self._folder, self._host = spec, folder, host
        self._supervisor, self._cpus = supervisor, cpus

    def make(self) -> Outcome:
        """The order is service, before, run, check, after. `after` follows a failure too."""
        spec = self._spec
        with ExitStack() as stack:
            port = stack.enter_context(reserved_port()) if spec.uses_port else 0
            self._host = self._host.with_values(port=str(port))
            self._host.write_files(spec.run, self._folder)
            service = None
            if spec.service:
                service = Service(spec.service, self._folder, self._host, RunOptions(self._cpus))
                stack.enter_context(closing(service))
                if failure := service.wait(lambda: self._is_ready(port), spec.ready.timeout or 0):
                    return failure
            copy = None
            if spec.check:
                copy = stack.enter_context(
                    tempfile.SpooledTemporaryFile(_SPOOL_BYTES, dir=str(self._folder.parent))
                )
            reader = MetricReader(spec.patterns, spec.expect, copy)
            outcome = self._untimed("before", spec.before) or self._timed(reader)
            outcome = (service and service.failure()) or outcome
            if outcome.worked:
                outcome = self._wrong_output(outcome, reader, copy) or outcome
            failure = self._untimed("after", spec.after)
        if not outcome.worked:
            return outcome
        try:
            return failure or replace(outcome, metrics=outcome.metrics | reader.metrics(self._folder))
        except NoMetricError as error:
            return outcome.as_failure(str(error))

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
        options = RunOptions(cpus, stdin, spec.memory_limit, spec.memory_matters, spec.exit_codes)
        busy, started = cores.busy_seconds(cpus), time.monotonic()
        outcome = run_step(spec.run, self._folder, self._host, self._supervisor, options, reader.streams)
        seconds = time.monotonic() - started
        if not outcome.worked or seconds <= _LONG_ENOUGH or spec.service:
            return outcome
        others = cores.busy_seconds(cpus) - busy - outcome.metrics["cpu"]
        return replace(outcome, busy=round(max(others, 0) / seconds, 2))

    def _wrong_output(self, outcome: Outcome, reader: MetricReader, copy: IO[bytes] | None) -> Outcome | None:
        spec = self._spec
        if not reader.is_as_expected():
            return outcome.as_failure(f"wrote nothing that matches '{spec.expect}'", RunStatus.WRONG_OUTPUT)
        if copy is None or spec.check is None:
            return None
        with tempfile.NamedTemporaryFile(dir=str(self._folder.parent)) as output:
            copy.seek(0)
            shutil.copyfileobj(copy, output)
            output.flush()
            return self._untimed("check", spec.check, output.name, RunStatus.WRONG_OUTPUT)
