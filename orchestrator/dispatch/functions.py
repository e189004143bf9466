"""Measuring a Python function in this process, and reading what any call of it has returned."""

import math
import socket
from collections import deque
from collections.abc import Mapping
from typing import Any

from perfcamp.agents import calls, machine, protocol
from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.campaigns.secrets import SECRET_RULE
from perfcamp.inventory.errors import InputError, listing
from perfcamp.inventory.metrics import WALL_TIME, metric_named
from perfcamp.inventory.names import is_reserved
from perfcamp.inventory.spaces.options import Configuration, Value
from perfcamp.orchestrator.loop.calls import facts_of_a_call
from perfcamp.orchestrator.loop.hosts import Running
from perfcamp.orchestrator.records import HostState, HostStatus, Job, Result, RunStatus


class _UnusableError(Exception):
    """What a function has returned cannot be a result. The message completes "it returned"."""


class CallReader:
    """Turns calls into results. Until one has worked, an unusable value is a mistake, not a failed run."""

    def __init__(self, definition: Definition) -> None:
        assert definition.function
        self._definition, self._function = definition, definition.function
        self.callable = definition.function.call, definition.objects.by_option  # as `calls.Caller` takes it
        formulas = definition.formulas
        needed = [*definition.needed, *formulas.inputs]
        self._needed = [name for name in needed if name not in (*formulas.by_name, *definition.space.options)]
        self._has_worked = False

    def result(
        self, values: Configuration, call: protocol.Call, host: str, facts: Mapping[str, Any]
    ) -> Result:
        arguments = ", ".join(f"{name}={self._shown(name, value)}" for name, value in values.items())
        details: dict[str, Any] = {"host": host, "command": f"{self._function.name}({arguments})"}
        details |= {"started": call.started, "seconds": call.seconds, "cores": call.cores}
        if call.error:
            return Result(RunStatus.FAILED, reason=f"raised {call.error}", stderr=call.traceback, **details)
        try:
            returned = self._returned(call)
        except _UnusableError as error:
            if self._has_worked:
                return Result(RunStatus.FAILED, reason=f"returned {error}", **details)
            remedy = (
                "Return a number, a dictionary of numbers, or None to have the call timed. "
                'Name the metric to learn in the campaign: "learn": {"metric": "NAME"}.'
            )
            raise InputError("measure", f"returned {error}", remedy) from None
        for name in (name for name, value in returned.items() if not math.isfinite(value)):
            return Result(RunStatus.FAILED, reason=f"returned {returned[name]} for {name}", **details)
        self._has_worked = True
        facts = facts_of_a_call(facts, is_timed=WALL_TIME.name not in returned)
        return Result(RunStatus.OK, {WALL_TIME.name: call.seconds} | returned, machine=facts, **details)

    def _shown(self, option: str, value: Value | None) -> str:
        given = self._definition.objects.object_of(option, value)
        return repr(given) if isinstance(given, str | int | float | None) else str(value)

    def _returned(self, call: protocol.Call) -> dict[str, float]:
        """What is no finite number is left out, unless the campaign needs it."""
        definition, given = self._definition, call.returned
        if not isinstance(given, dict):
            given = {} if given is None else {(self._needed or [WALL_TIME.name])[0]: given}
        numbers = {}
        for name, value in given.items():
            if isinstance(value, str):
                if name in self._needed:
                    raise _UnusableError(f"a value of type {value} for {name}, which is no number")
            elif name in definition.space.options or is_reserved(name):
                raise _UnusableError(f"the metric '{name}', whose name is an option's or is reserved")
            elif math.isfinite(value) or name in self._needed:
                numbers[name] = value
        may_be_timed = not numbers or definition.settings.learn.metric
        for name in self._needed:
            if name not in numbers and not (metric_named(name).is_wall_time and may_be_timed):
                raise _UnusableError(f"no '{name}', only {listing(numbers)}" if numbers else f"no '{name}'")
        return numbers


class FunctionRunner:
    """A runner that calls the function in the campaign's own thread, where an interrupt reaches it."""

    slots = 1
    shares_cores, is_waiting = True, False

    def __init__(self, definition: Definition) -> None:
        self._definition, self._readers = definition, list(map(CallReader, definition.versions))
        versions = [reader.callable for reader in self._readers]
        self._caller = calls.Caller(versions, SECRET_RULE, definition.calibrates)
        self._name, self._facts = socket.gethostname(), machine.facts({})
        self.hosts = {self._name: HostStatus(HostState.READY, 1)}
        self.running: Running = {}
        self._jobs: deque[Job] = deque()

    def submit(self, job: Job) -> None:
        self._jobs.append(job)

    def collect(self, timeout: float) -> tuple[Job, Result] | None:
        if not self._jobs:
            return None
        job = self._jobs.popleft()
        version, values = self._definition.locate(job.configuration)
        call = self._caller.call(version, values)
        return job, self._readers[version].result(values, call, self._name, self._facts)

    def set_aside(self, host: str, reason: str) -> None:
        """Its only host never is."""

    def close(self) -> None:
        self._caller.close()
