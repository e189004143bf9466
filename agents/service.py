"""A background service that a run talks to: the wait until it is ready, and its end."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from .process.output import OutputCapture
from .process.processes import LostRunError, RunOptions, Supervisor, Usage
from .protocol import Outcome, Step
from .steps import STREAMS, HostEnvironment, run_step

_GRACE_SECONDS = 2


class Service:
    """The service of one run, from its start to its end.

    It has a supervisor of its own, so that it counts in no metric and ends even if the agent is killed.
    """

    def __init__(
        self, step: Step, folder: Path, host: HostEnvironment, options: RunOptions, scratch: Path
    ) -> None:
        self._supervisor = Supervisor(scratch, tidies=False)
        self._outputs = [OutputCapture() for _ in STREAMS]
        self._secrets = host.secrets_of(step)
        self._ended: Outcome | None = None
        arguments = (step, folder, host, replace(options, hold=True))
        self._thread = threading.Thread(target=self._serve, args=arguments, daemon=True)
        self._thread.start()

    def wait(self, is_ready: Callable[[], bool], seconds: float) -> Outcome | None:
        """A failure, or None once it is ready."""
        waited = 0.0  # a pause counts as long as it was meant to be, in case the job is suspended in it
        while not self._ended:
            asked = time.monotonic()
            if is_ready():
                break
            if (waited := waited + time.monotonic() - asked) > seconds:
                return self.output.as_failure(f"has a `service` that was not ready within {seconds:g} s")
            time.sleep(pause := min(0.005 + waited / 10, 0.5))
            waited += pause
        return self.failure()

    @property
    def pid(self) -> int:
        """Of the process that it runs under."""
        return self._supervisor.pid

    def usage(self) -> Usage:
        return self._supervisor.usage()

    def failure(self) -> Outcome | None:
        return self._ended and self._ended.as_failure(f"has a `service` that {self._ended.reason}")

    @property
    def output(self) -> Outcome:
        """With the end of what it has printed so far."""
        return Outcome(
            stdout=self._outputs[0].tail(self._secrets), stderr=self._outputs[1].tail(self._secrets)
        )

    def close(self) -> None:
        self._supervisor.ask_to_end(_GRACE_SECONDS)
        self._supervisor.stop()
        self._thread.join()
        self._supervisor.close()

    def _serve(self, step: Step, folder: Path, host: HostEnvironment, options: RunOptions) -> None:
        with suppress(LostRunError):  # which is how it ends when it is told to
            self._ended = run_step(step, folder, host, self._supervisor, options, self._outputs)
