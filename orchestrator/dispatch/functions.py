"""Measuring a Python function in this process, and reading what any call of it has returned."""

import math
import socket
from collections import deque
from collections.abc import Mapping
from typing import Any

from agents import calls, machine, protocol
from inventory.campaigns.definition import Definition
from inventory.campaigns.function import Function
from inventory.campaigns.versions import SIDES
from inventory.errors import InputError, listing
from inventory.names import is_reserved
from inventory.spaces.options import Configuration
from orchestrator.campaign.calls import facts_of_a_call
from orchestrator.records import HostState, HostStatus, Job, Result, RunStatus


class _UnusableError(Exception):
    """What a function has returned cannot be a result. The message completes "it returned"."""


class CallReader:
    """Turns calls into results. Until one has worked, an unusable value is a mistake, not a failed run."""

    def __init__(self, definition: Definition, label: str) -> None:
        assert isinstance(definition.system, Function)
        self._definition, self.function, self._label = definition, definition.system, label
        formulas = definition.formulas
        needed = [*definition.needed, *formulas.inputs]
        self._needed = [one for one in needed if one not in (*formulas.by_name, *definition.space.options)]
        self._has_worked = False

    def result(
        self, values: Configuration, call: protocol.Call, host: str, facts: Mapping[str, Any]
    ) -> Result:
        arguments = ", ".join(f"{name}={value!r}" for name, value in values.items())
        details: dict[str, Any] = {"host": host, "command": f"{self.function.name}({arguments})"}
        details |= {"started": call.started, "seconds": call.seconds}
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
        facts = facts_of_a_call(facts, self.function, self._label, is_timed="time" not in returned)
        return Result(RunStatus.OK, {"time": call.seconds} | returned, machine=facts, **details)

    def _returned(self, call: protocol.Call) -> dict[str, float]:
        definition, given = self._definition, call.returned
        if not isinstance(given, dict):
            given = {} if given is None else {(self._needed or ["time"])[0]: given}
        numbers = {}
        for name, value in given.items():
            if isinstance(value, str):
                raise _UnusableError(f"a value of type {value} for {name}, which is no number")
            if name in definition.space.options or is_reserved(name):
                raise _UnusableError(f"the metric '{name}', whose name is an option's or is reserved")
            numbers[name] = value
        may_be_timed = not numbers or definition.settings.learn.metric
        for name in self._needed:
            if name not in numbers and not (name == "time" and may_be_timed):
                raise _UnusableError(f"no '{name}'" + f", only {listing(numbers)}" * bool(numbers))
        return numbers


def readers_of(definition: Definition) -> list[CallReader]:
    """One for each version. Its label names the function among the tools of a run."""
    labels = ["the function"] if len(definition.versions) == 1 else [f"the {side} function" for side in SIDES]
    return list(map(CallReader, definition.versions, labels))


class FunctionRunner:
    """A runner that calls the function in the campaign's own thread, where an interrupt reaches it."""

    slots = 1
    shares_cores = True

    def __init__(self, definition: Definition) -> None:
        self._definition, self._readers = definition, readers_of(definition)
        self._name, self._facts = socket.gethostname(), machine.facts({})
        self.hosts = {self._name: HostStatus(HostState.READY, 1)}
        self._jobs: deque[Job] = deque()

    def submit(self, job: Job) -> None:
        self._jobs.append(job)

    def collect(self, timeout: float) -> tuple[Job, Result] | None:
        if not self._jobs:
            return None
        job = self._jobs.popleft()
        version, values = self._definition.locate(job.configuration)
        reader = self._readers[version]
        return job, reader.result(values, calls.call(reader.function.call, values), self._name, self._facts)

    def set_aside(self, host: str, reason: str) -> None:
        """Its only host never is."""
