"""One timed run, with the untimed steps around it."""

import shutil
import tempfile
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from .metrics import MetricReader, NoMetricError
from .ports import is_listening, reserved_port
from .process import cores
from .process.processes import RunOptions, Supervisor
from .service import Service
from .steps import HostEnvironment, Result, failed, run_step

_SPOOL_BYTES = 32 << 20
_LONG_ENOUGH = 0.05  # seconds. The kernel counts busy time in hundredths.


class Run:
    """Makes one run in its folder: the timed command, and the untimed steps around it."""

    def __init__(
        self,
        job: Mapping[str, Any],
        folder: Path,
        host: HostEnvironment,
        supervisor: Supervisor,
        options: RunOptions,
    ) -> None:
        self._job, self._folder, self._environment, self._supervisor, self._options = (
            job,
            folder,
            host,
            supervisor,
            options,
        )

    def make(self) -> Result:
        """The order is service, before, run, check, after. `after` follows a failure too."""
        job = self._job
        with ExitStack() as stack:
            port = stack.enter_context(reserved_port()) if job.get("port") else 0
            self._environment = replace(
                self._environment, values={**self._environment.values, "port": str(port)}
            )
            self._environment.write_files(job["run"], self._folder)
            service = None
            if "service" in job:
                service = Service(job["service"], self._folder, self._environment, self._options)
                stack.enter_context(closing(service))
                if failure := service.wait(lambda: self._is_ready(port), job["ready"]["timeout"]):
                    return failure
            copy = None
            if "check" in job:
                copy = stack.enter_context(
                    tempfile.SpooledTemporaryFile(_SPOOL_BYTES, dir=str(self._folder.parent))
                )
            reader = MetricReader(job["patterns"], job.get("expect"), copy)
            result = self._untimed("before") or self._timed(reader)
            result = (service and service.failure()) or result
            if result["status"] == "ok":
                result = self._wrong_output(result, reader, copy) or result
            failure = self._untimed("after")
        if result["status"] != "ok":
            return result
        try:
            return failure or {**result, "metrics": result["metrics"] | reader.metrics(self._folder)}
        except NoMetricError as error:
            return failed(result, str(error))

    def _is_ready(self, port: int) -> bool:
        if self._job["ready"]["commands"]:
            return self._untimed("ready") is None
        return not port or is_listening(port)

    def _untimed(self, name: str, stdin: str = "", status: str = "failed") -> Result | None:
        """A failure, or None."""
        if not (step := self._job.get(name)) or not step["commands"]:
            return None
        result = run_step(
            step, self._folder, self._environment, self._supervisor, replace(self._options, stdin=stdin)
        )
        if result["status"] == "ok":
            return None
        return failed(result, f"has a step `{name}` that {result['reason']}", status)

    def _timed(self, reader: MetricReader) -> Result:
        job, cpus = self._job, self._options.cpus
        stdin = self._environment.fill(job.get("stdin") or "")
        if stdin and not (self._folder / stdin).exists():
            return failed({}, f"has no file {stdin} for its standard input")
        options = RunOptions(cpus, stdin, job.get("memory_limit"), job.get("memory_matters", False))
        busy, started = cores.busy_seconds(cpus), time.monotonic()
        result = run_step(
            job["run"], self._folder, self._environment, self._supervisor, options, reader.streams
        )
        seconds = time.monotonic() - started
        if result["status"] == "ok" and seconds > _LONG_ENOUGH and "service" not in job:
            others = cores.busy_seconds(cpus) - busy - result["metrics"]["cpu"]
            result["busy"] = round(max(others, 0) / seconds, 2)
        return result

    def _wrong_output(self, result: Result, reader: MetricReader, copy: IO[bytes] | None) -> Result | None:
        if not reader.is_as_expected():
            return failed(result, f"wrote nothing that matches '{self._job['expect']}'", "wrong-output")
        if copy is None:
            return None
        with tempfile.NamedTemporaryFile(dir=str(self._folder.parent)) as output:
            copy.seek(0)
            shutil.copyfileobj(copy, output)
            output.flush()
            return self._untimed("check", output.name, "wrong-output")
