"""An agent's parts in runs that span hosts. Each is a generator, which the orchestrator's requests advance.

All parts pause after their build, before the timed command, and after it. A helper also pauses once it is
ready. `orchestrator/dispatch/spanning.py` has the order.
"""

import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

from .nodes.launcher import Launcher
from .nodes.links import linked
from .ports import reserved_port
from .process.processes import Supervisor
from .process.recording import Buffers
from .protocol import Outcome, Part, Pause, RunSpec
from .run import Phases, Run
from .steps import HostEnvironment


@dataclass
class _Held:
    """A part that has begun."""

    phases: Phases
    supervisor: Supervisor
    lock: threading.Lock = field(default_factory=threading.Lock)


class HeldParts:
    """The parts that have begun and not ended, by the name of their run. Any thread may end one."""

    def __init__(self) -> None:
        self._held: dict[str, _Held] = {}

    def begin(self, run: str, phases: Phases, supervisor: Supervisor) -> Pause | Outcome:
        """It closes the supervisor at the part's end."""
        self._held[run] = _Held(phases, supervisor)
        return self.advance(run, None)

    def advance(self, run: str, values: Mapping[str, str] | None) -> Pause | Outcome:
        if (held := self._held.get(run)) is None:
            raise OSError("its part in the run has been ended")
        try:
            with held.lock:
                return next(held.phases) if values is None else held.phases.send(values)
        except BaseException as ended:
            self.abandon(run)
            if not isinstance(ended, StopIteration):
                raise
            if not isinstance(ended.value, Outcome):
                raise OSError("its part in the run has been ended") from None
            return ended.value

    def interrupt(self, run: str) -> None:
        if held := self._held.get(run):
            held.supervisor.stop()

    def abandon(self, run: str) -> None:
        if held := self._held.pop(run, None):
            held.supervisor.stop()
            with held.lock:
                held.phases.close()
            held.supervisor.close()

    def close(self) -> None:
        for run in list(self._held):
            self.abandon(run)


def part_phases(
    part: Part,
    spec: RunSpec,
    folder: Path,
    host: HostEnvironment,
    supervisor: Supervisor,
    cpus: Sequence[int],
    buffers: Buffers,
) -> Phases:
    """From the end of its build."""
    with ExitStack() as stack:
        own = {
            "port": str(stack.enter_context(reserved_port())),
            "folder": str(folder),
            "data": host.values["data"],
            "node": host.job.node if host.job else "",
        }
        launcher = None
        if part.key:
            launcher = stack.enter_context(closing(Launcher(part, folder, supervisor.scratch, cpus)))
            own["launcher"] = str(launcher.port)
        values = yield Pause(own)
        host = host.with_values(
            **{name: values[name] for name in ("port", "service_host", "hosts", "secret", "mark")}
        )
        if launcher:
            host = host.with_values(nodes=values["nodes"])
            host = launcher.serve(host, spec.run, values["launchers"].split(","))
            for name in ("folder", "data"):
                stack.enter_context(linked(Path(values[name]), Path(own[name])))
        run = Run(spec, folder, host, supervisor, cpus)
        if not part.is_lead:
            return (yield from run.helping(launcher))
        return (yield from run.phases(buffers, launcher))
