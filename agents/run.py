"""One timed run, with the untimed steps around it."""

import tempfile
import time
from collections.abc import Generator, Mapping, Sequence
from contextlib import ExitStack, closing, nullcontext
from dataclasses import replace
from pathlib import Path
from secrets import token_hex
from typing import cast

from .masking import Secrets
from .metrics import MetricReader, NoMetricError
from .nodes.launcher import Launcher
from .ports import is_listening, reserved_port
from .process import cores
from .process.processes import LostRunError, RunOptions, Supervisor, Usage
from .process.recording import MOST_BYTES, Buffers
from .protocol import Outcome, Pause, RunSpec, Step
from .service import Service
from .site.srun import SrunTasks
from .statuses import RunStatus
from .steps import STREAMS, HostEnvironment, past_memory_limit, run_step, what_hides_usage

_HARMLESS_SHARE, _HARMLESS_SECONDS = 0.01, 0.001  # of a run, that keeping its output may take
_SLOWED = (
    f"Patterns and `check` need the program's output, and keeping over {MOST_BYTES >> 20} MB of output has "
    "slowed the program. Have the program print less, or write the metric to a file."
)
_BETWEEN_SAMPLES = 0.25  # seconds of a run, within which its tasks may have been too brief to be seen
_LONG_ENOUGH = 0.05  # seconds. The kernel counts busy time in hundredths.


Phases = Generator[Pause, Mapping[str, str], Outcome]


class _Meter:
    """The CPU time of a service or of launched commands from now on, and their peak memory."""

    def __init__(self, source: Service | Launcher | None) -> None:
        self._source, self._start = source, source.usage().cpu if source else 0.0

    def read(self) -> Usage:
        used = self._source.usage() if self._source else Usage(0.0, 0)
        return Usage(round(max(used.cpu - self._start, 0), 6), used.memory)


class Run:
    """Makes one run in its folder: the timed command, and the untimed steps around it."""

    def __init__(
        self, spec: RunSpec, folder: Path, host: HostEnvironment, supervisor: Supervisor, cpus: Sequence[int]
    ) -> None:
        self._spec, self._folder, self._host = spec, folder, host
        self._supervisor, self._cpus = supervisor, cpus
        self._tasks: SrunTasks | None = None

    def make(self, buffers: Buffers) -> Outcome:
        """On this host alone."""
        with reserved_port() if self._spec.uses_port else nullcontext(0) as port:
            self._host = self._host.with_values(port=str(port), secret=token_hex(16), mark=token_hex(8))
            phases = self.phases(buffers)
            try:
                while True:
                    next(phases)
            except StopIteration as ended:
                return cast(Outcome, ended.value)

    def phases(self, buffers: Buffers, launcher: Launcher | None = None) -> Phases:
        """The order is service, before, run, check, after. `after` follows a failure too.

        It pauses before the timed command and after it.
        """
        spec = self._spec
        with closing(reader := MetricReader(self._folder, buffers, spec)):
            with ExitStack() as stack:
                service, failure = self._prepare(stack)
                if failure:
                    return failure
                failure = self._untimed("before", spec.before)
                yield Pause()
                meters = _Meter(service if spec.service_metrics else None), _Meter(launcher)
                outcome = failure or self._timed(reader, service)
                served, launched = (meter.read() for meter in meters)
                yield Pause()
                outcome = self._undelayed(with_usage(outcome, spec, served, [launched]), reader, buffers)
                if service and (failure := service.failure()):
                    outcome, service = failure, None  # which has the service's output already
                outcome = self._checked(outcome, reader)
                failure = self._untimed("after", spec.after)
            # Only now, since a service may write a metric's file as it ends.
            if outcome.worked:
                outcome = failure or _with_metrics(outcome, reader, self._host.secrets_of(spec.run))
        return outcome.with_output_of(service.output) if service and not outcome.worked else outcome

    def helping(self, launcher: Launcher | None) -> Phases:
        """The part of a further node, or of the service's host. Its metrics are what it has used.

        It pauses once it is ready, and before the timed command and after it.
        """
        with ExitStack() as stack:
            service, failure = self._prepare(stack)
            if failure:
                return failure
            yield Pause()
            meter = _Meter(service or launcher)
            self._watch_tasks()
            yield Pause()
            used, tasks = meter.read(), (self._tasks and self._tasks.stop_watching()) or Usage(0, 0)
            used = Usage(used.cpu + tasks.cpu, max(used.memory, tasks.memory))
            yield Pause()
            if failure := (service and service.failure()) or self._past_limit(Outcome(), tasks):
                return failure
        return replace(service.output if service else Outcome(), metrics=used._asdict())

    def _prepare(self, stack: ExitStack) -> tuple[Service | None, Outcome | None]:
        """Writes the templates and starts the service, if there is one. Also gives its failure."""
        spec, job = self._spec, self._host.job
        if job and job.srun:
            self._tasks = stack.enter_context(closing(SrunTasks(self._host.mark, job.node)))
        self._host.write_files(spec.run, self._folder)
        if spec.suite and spec.suite not in STREAMS and (results := self._folder / spec.suite).is_file():
            results.unlink()  # it was shipped or built, and is no result of this run
        if not spec.service:
            return None, None
        if spec.service_metrics and (hidden_by := what_hides_usage(spec.service.commands, self._host)):
            return None, Outcome().as_failure(_unseen(spec.service_metrics[0], hidden_by))
        options, scratch = RunOptions(spec.service_cpus or self._cpus), self._supervisor.scratch
        service = stack.enter_context(
            closing(Service(spec.service, self._folder, self._host, options, scratch))
        )
        return service, service.wait(self._is_ready, spec.ready.timeout or 0)

    def _is_ready(self) -> bool:
        if not self._supervisor.alive:
            raise LostRunError("was ended while its service was starting")
        if self._spec.ready.commands:
            return self._untimed("ready", self._spec.ready) is None
        values = self._host.values
        return not self._spec.uses_port or is_listening(int(values["port"]), values["service_host"])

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

    def _timed(self, reader: MetricReader, service: Service | None) -> Outcome:
        spec, cpus, stdin = self._spec, self._cpus, self._host.fill(self._spec.stdin)
        if stdin and not (self._folder / stdin).exists():
            return Outcome().as_failure(f"has no file {self._host.shown(spec.stdin)} for its standard input")
        supervisor, marks = self._supervisor, []

        def on_start() -> None:
            if spec.probes:
                roots = [supervisor.pid, service.pid] if service else [supervisor.pid]
                supervisor.probe.begin(roots, [*cpus, *spec.service_cpus])
            self._watch_tasks()
            marks.extend([cores.busy_time(cpus).total, time.monotonic()])

        options = RunOptions(
            cpus,
            stdin,
            spec.memory_limit,
            "memory" in spec.needed_usage,
            spec.exit_codes,
            is_timed=True,
            awaits_work=True,
            on_start=on_start,
        )
        outcome = run_step(spec.run, self._folder, self._host, supervisor, options, reader.streams)
        if not marks:
            return outcome
        seconds, busy = time.monotonic() - marks[1], cores.busy_time(cpus).total - marks[0]
        if spec.probes:
            used = outcome.metrics.get("time", seconds), outcome.metrics.get("cpu", 0)
            outcome = replace(outcome, cores=supervisor.probe.end(supervisor.began, *used))
        if outcome.hidden_by:  # the program's own work would pass for that of other processes
            return self._with_hidden_usage(replace(outcome, cores=None))
        if not outcome.worked or seconds <= _LONG_ENOUGH or spec.service or "hosts" in self._host.values:
            return outcome
        others = busy - outcome.metrics["cpu"]
        return replace(outcome, busy=round(max(others, 0) / seconds, 2))

    @property
    def _needs_usage(self) -> bool:
        return bool(self._spec.needed_usage or self._spec.memory_limit)

    def _watch_tasks(self) -> None:
        if self._tasks and self._needs_usage:
            self._tasks.watch(self._spec.memory_limit)

    def _past_limit(self, outcome: Outcome, tasks: Usage) -> Outcome | None:
        return past_memory_limit(outcome, tasks.memory, self._spec.memory_limit)

    def _with_hidden_usage(self, outcome: Outcome) -> Outcome:
        """`cpu` and `memory` are those of the tasks that were sampled, or else they are left out."""
        tasks = None
        if self._tasks and self._needs_usage and outcome.hidden_by == "srun":
            is_brief = outcome.metrics.get("time", _BETWEEN_SAMPLES) < _BETWEEN_SAMPLES
            tasks = self._tasks.stop_watching() or (Usage(0, 0) if is_brief else None)
        if tasks and (failure := self._past_limit(outcome, tasks)):
            return failure
        if not outcome.worked:
            return outcome
        metrics = outcome.metrics
        if tasks:
            used = {
                "cpu": round(metrics["cpu"] + tasks.cpu, 6),
                "memory": max(metrics["memory"], tasks.memory),
            }
            return replace(outcome, metrics=metrics | used)
        if self._spec.needed_usage:
            return outcome.as_failure(_unseen(self._spec.needed_usage[0], outcome.hidden_by))
        unheld = f"`memory_limit` does not hold, since {outcome.hidden_by} hides the program's processes."
        return replace(
            outcome, metrics={"time": metrics["time"]}, reason=unheld if self._spec.memory_limit else ""
        )

    def _undelayed(self, outcome: Outcome, reader: MetricReader, buffers: Buffers) -> Outcome:
        """The outcome, unless the command may have waited for its output to be kept."""
        recordings = reader.recordings.values()
        harmless = max(_HARMLESS_SHARE * outcome.metrics.get("time", 0), _HARMLESS_SECONDS)
        if not outcome.worked or sum(recording.delay for recording in recordings) <= harmless:
            return outcome
        if not buffers.grow(max(recording.size for recording in recordings)):
            return replace(outcome, reason=outcome.reason or _SLOWED)
        lost = outcome.as_failure("printed more each time than there was room for", RunStatus.LOST)
        return replace(lost, needs_repeating=True)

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


def _unseen(metric: str, hidden_by: str) -> str:
    return (
        f"has no {metric} that perfcamp can see, since {hidden_by} hides the program's processes. Have the "
        "program print that figure under another name"
    )


def with_usage(outcome: Outcome, spec: RunSpec, service: Usage, nodes: Sequence[Usage]) -> Outcome:
    """`cpu` is that of all nodes together, and `memory` that of the largest."""
    if not outcome.worked:
        return outcome
    metrics = dict(outcome.metrics)
    if "cpu" in metrics:
        metrics["cpu"] += sum(node.cpu for node in nodes)
        metrics["memory"] = max([metrics["memory"], *(node.memory for node in nodes)])
    served = {"service_cpu": service.cpu, "service_memory": service.memory}
    return replace(outcome, metrics=metrics | {name: served[name] for name in spec.service_metrics})


def _with_metrics(outcome: Outcome, reader: MetricReader, secrets: Secrets) -> Outcome:
    try:
        matches, documents = reader.matches(secrets), reader.documents()
    except NoMetricError as error:
        return outcome.as_failure(str(error))
    masked = {source: secrets.masked(text) for source, text in documents.items() if secrets.are_in(text)}
    return replace(outcome, matches=matches, documents=documents, masked_documents=masked)
