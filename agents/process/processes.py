"""Running commands through a supervisor, and collecting what they print."""

import marshal
import os
import selectors
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..ports import shut_down
from . import cores, marking, supervisor
from .cgroups import Cgroup
from .leftovers import Leftovers
from .memory import MemorySampler
from .output import READ_BYTES, OutputCapture
from .probe.probe import Probe

_FULL_PIPE = 1 << 15
_WAKE_SECONDS = 1.0
_SUPERVISOR_CPU_SECONDS = 0.01  # the most CPU time that a supervisor takes for itself in a run
_SUPERVISOR_CPU_SHARE = 0.001  # and of a long run's time, by looking at the clocks


class LostRunError(Exception):
    """A run says nothing about its configuration, and is worth making again."""


@dataclass(frozen=True)
class RunOptions:
    """How a list of commands is run."""

    cpus: Sequence[int] = ()  # all, if empty
    stdin: str = ""  # a file
    memory_limit: int | None = None
    memory_matters: bool = False
    exit_codes: Sequence[int] = (0,)  # that the last command may end with
    hold: bool = False  # keep what they leave running until the supervisor is stopped
    is_timed: bool = False
    awaits_work: bool = False  # that the commands leave running. An idle daemon is killed.
    lingers: bool = False  # as `hold`, but their exit is reported at once
    # In place of `stdin`. With a named pipe, the supervisor would wait for ever if the agent died first.
    input_pipe: int | None = None
    limits: Mapping[int, int] = field(default_factory=dict)  # soft resource limits, by their numbers
    on_start: Callable[[], None] = lambda: None  # is called just before the first command starts


class Entry(NamedTuple):
    """How commands that enter a container are told when to start. `inside.py` makes it."""

    gates: list[str]  # a folder for each command
    streams: list[str]  # named pipes for standard output and error, since a runtime may alter what it relays
    adopts: bool


class Usage(NamedTuple):
    """What a supervisor's commands have used so far."""

    cpu: float
    memory: int  # the peak


@dataclass(frozen=True)
class ProcessExit:
    """How a list of commands ended, and the time and memory that it used."""

    code: int | str  # the exit code, negative for a signal; "timeout"; or why it could not start
    command: int  # the position of the last command that ran
    time: float
    cpu: float
    memory: int
    unfinished: Sequence[str] = ()  # the names of the processes that were still at work when the wait ended
    leftover_code: int = 0  # of a process that has failed after the last command had ended
    launcher: str = ""  # a program that was seen to have others do its work, which `cpu` and `memory` lack


class Supervisor:
    """The agent's handle on one supervisor process.

    If the agent dies, the supervisor ends what it runs, and if it `tidies`, removes `scratch`.
    """

    def __init__(self, scratch: Path, tidies: bool = True) -> None:
        self.scratch = scratch
        self._channel, theirs = socket.socketpair()
        self._cgroup = Cgroup()
        self._parents: dict[int, int] = {}
        self._daemons: set[str] = set()
        self._resident: set[int] = set()  # a container's own processes
        with theirs:
            arguments = [str(theirs.fileno()), str(scratch) if tidies else "", str(self._cgroup.path or "")]
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", supervisor.__file__, *arguments],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                start_new_session=True,
            )
        marking.mark(self._process.pid, scratch)
        self._cgroup.adopt(self._process.pid)
        self._counted = 0.0  # the cgroup's CPU seconds after the last run
        self._watch = MemorySampler(self.members, None, False)
        self.began = 0.0  # when the latest commands started, by the monotonic clock
        self.probe = Probe()

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def run(
        self,
        commands: list[list[str]],
        folder: Path,
        env: dict[str, str],
        timeout: float | None,
        outputs: Sequence[OutputCapture],
        options: RunOptions,
        entry: Entry | None = None,
    ) -> ProcessExit:
        """Runs the commands in turn until one fails. `outputs` take standard output and error."""
        request = (
            commands,
            str(folder),
            env,
            timeout,
            options.stdin,
            list(options.cpus),
            options.hold,
            options.lingers,
            options.awaits_work,
            dict(options.limits),
            entry and entry.gates,
            entry and entry.adopts,
        )
        pipes = list(map(_open_named_pipe, entry.streams)) if entry else [os.pipe() for _ in outputs]
        readers = {reader: output for (reader, _), output in zip(pipes, outputs, strict=True)}
        self._parents.clear()
        self._resident = set()
        if not entry:
            options.on_start()
        try:
            try:
                inputs = [] if options.input_pipe is None else [options.input_pipe]
                socket.send_fds(self._channel, [b"\0"], [*(writer for _, writer in pipes), *inputs])
            finally:
                for _, writer in pipes:
                    os.close(writer)
            self._watch = watch = MemorySampler(self.members, options.memory_limit, options.memory_matters)
            watch.is_paused = bool(entry)
            self._channel.sendall(marshal.dumps(request))
            leftovers = Leftovers(self.members, self._daemons, timeout)
            reply = marshal.loads(self._await_reply(readers, watch, leftovers, options.on_start))
        except (ConnectionError, EOFError):
            self._clear_up_after()
            raise LostRunError("lost the process that watched it") from None
        except OSError:
            # Its output could not be kept, and the supervisor's reply would answer the next request.
            self._process.kill()
            self._clear_up_after()
            raise
        finally:
            for reader in readers:
                os.close(reader)
        code, command, self.began, seconds, cpu, memory, was_paused, (waited, leftover_code) = reply
        seconds += max(waited, leftovers.busy_seconds)
        if leftovers.has_timed_out:
            code = "timeout"
        # Only a cgroup sees children that nobody waited for. At first it also sees the supervisor start.
        before, self._counted = self._counted, self._cgroup.cpu_seconds()
        own = _SUPERVISOR_CPU_SECONDS * (1 if before else 10) + _SUPERVISOR_CPU_SHARE * seconds
        if self._counted - before > 1.01 * cpu + own and not entry:
            cpu = self._counted - before
        if was_paused and (options.is_timed or code == "timeout"):
            raise LostRunError("was suspended for a while, or its machine was asleep")
        watch.peak = max(memory, watch.peak)
        unfinished = leftovers.unfinished
        return ProcessExit(code, command, seconds, cpu, watch.peak, unfinished, leftover_code, watch.launcher)

    def usage(self) -> Usage:
        """It may be asked from another thread while commands run. The CPU time counts from any start."""
        members = self.members()
        cpu = self._cgroup.cpu_seconds() or sum(map(cores.cpu_seconds, [self._process.pid, *members]))
        return Usage(cpu, self._watch.peak_with(members))

    def members(self) -> list[int]:
        """The processes of its commands."""
        return [pid for pid in self._descendants() if pid not in self._resident]

    def _descendants(self) -> list[int]:
        own = self._process.pid
        if self._cgroup.path:
            return [pid for pid in self._cgroup.members() if pid != own]
        known = self._parents
        self._parents = parents = {
            pid: known.get(pid) or supervisor.parent_and_session(pid)[0] for pid in supervisor.pids()
        }
        parents |= {
            pid: supervisor.parent_and_session(pid)[0]
            for pid, parent in parents.items()
            if parent and parent not in parents
        }
        found: list[int] = []
        generation = {own}
        while generation := {pid for pid, parent in parents.items() if parent in generation} - {*found}:
            found += generation
        return found

    def ask_to_end(self, seconds: float) -> None:
        """Gives what is running the chance to tidy up."""
        for pid in self.members():
            with suppress(OSError):
                os.kill(pid, signal.SIGTERM)
        deadline = time.monotonic() + seconds
        while self.members() and time.monotonic() < deadline:
            time.sleep(0.005)

    def stop(self) -> None:
        """Ends what is running, from any thread, and waits until it has gone."""
        shut_down(self._channel)
        self._process.wait()

    def close(self) -> None:
        self.stop()
        self._watch.close()
        self.probe.close()
        self._channel.close()
        self._cgroup.remove()

    def _await_reply(
        self,
        readers: dict[int, OutputCapture],
        watch: MemorySampler,
        leftovers: Leftovers,
        on_start: Callable[[], None],
    ) -> bytes:
        with selectors.PollSelector() as selector:
            for source in (*readers, self._channel.fileno()):
                selector.register(source, selectors.EVENT_READ)
            reply, held_up = b"", False
            while True:
                if not reply and leftovers.have_settled():
                    self._process.send_signal(signal.SIGUSR1)
                pause = 0 if reply else min(watch.look(), leftovers.pause, _WAKE_SECONDS)
                asked = time.monotonic()
                ready = selector.select(pause) or selector.select(0)
                overslept = time.monotonic() - asked > _WAKE_SECONDS + 0.5  # as after Ctrl-Z
                if reply and not ready:  # every process has ended, and the pipes are drained
                    break
                for key, _ in ready:
                    if key.fd not in readers:
                        if not (reply := os.read(key.fd, READ_BYTES)):
                            raise EOFError
                        if reply.startswith(supervisor.ENTERED):
                            self._start_inside(marshal.loads(reply[1:]), watch, leftovers, on_start)
                            reply = b""
                            continue
                        if reply.startswith(supervisor.LEFTOVERS):
                            leftovers.begin()
                            reply = reply.removeprefix(supervisor.LEFTOVERS)
                            continue
                    elif count := readers[key.fd].read(key.fd):
                        held_up |= overslept and count >= _FULL_PIPE
                        continue
                    selector.unregister(key.fd)
        if held_up:
            raise LostRunError("was held up, since perfcamp was paused and did not read its output")
        return reply

    def _start_inside(
        self, resident: list[int], watch: MemorySampler, leftovers: Leftovers, on_start: Callable[[], None]
    ) -> None:
        is_first, self._resident = not self._resident, set(resident)
        self._parents.clear()
        if is_first:
            leftovers.started = time.monotonic()
            on_start()
        watch.is_paused = False
        self._channel.sendall(b"\0")

    def _clear_up_after(self) -> None:
        """A killed supervisor leaves its commands running, but still in its cgroup or its session."""
        self._process.wait()
        for _ in range(3):
            in_session = [
                pid for pid in supervisor.pids() if supervisor.parent_and_session(pid)[1] == self._process.pid
            ]
            for pid in {*in_session, *self._cgroup.members()}:
                supervisor.kill(pid)


def _open_named_pipe(path: str) -> tuple[int, int]:
    reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    return reader, os.open(path, os.O_WRONLY)
