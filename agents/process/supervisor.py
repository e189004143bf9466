"""A small process that starts commands, times them, and makes sure that none is left behind.

It is a script of its own for three reasons. A child's peak memory starts from its parent's, so the
parent must be small: hence the few imports. It outlives a killed agent, sees the socket close, and
ends what is running. And as a subreaper it inherits the children that leave their process group.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import os
import select
import sys
import time

LEFTOVERS = b"\0"  # is sent ahead of the reply, if the commands have left processes running
ENTERED = b"\1"  # is sent with a container's own processes, when a command waits inside it to be started
NOT_ENTERED, NOT_ADOPTED = "not entered: ", "not adopted"  # begin the code of a command that never started

_PR_SET_CHILD_SUBREAPER = 36
_KILLED = 128  # a shell exits with a code above this if a signal has ended its command
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024
_KILL_SECONDS = 10.0  # seconds to wait for a killed process that is stuck in the kernel
# Seconds between SIGTERM and SIGKILL, in which a launcher can end what it has started elsewhere.
_GRACE_SECONDS, _DAEMON_GRACE_SECONDS = 5.0, 0.5
_ENTERING_SECONDS = 600.0  # in which a container's image may have to be fetched
_EXIT_SECONDS = 0.01  # seconds for a process that the command has just told to end
_TICK = 0.5  # seconds between two looks at the clocks
_LEAST_SLEEP = 0.05  # seconds that the machine must have slept
_LEAST_STALL = 1.0  # seconds by which a wait must have overrun. A busy machine delays it far less.
_DEFAULT_SIGNALS = (_signal.SIGINT, _signal.SIGQUIT, _signal.SIGHUP, _signal.SIGPIPE, _signal.SIGXFSZ)


class ProcessTree:
    """The processes of one list of commands."""

    def __init__(self, channel: int, wakeup: int) -> None:
        self.channel, self.wakeup = channel, wakeup
        self.groups: list[int] = []
        self.began = time.monotonic()
        self.time = self.cpu = 0.0
        self.memory = 0
        self.was_paused = False
        self.resident: set[int] = set()  # a container's own processes, which count for nothing
        self._gates: list[int] = []  # open pipes to the scripts that wait inside
        self._slept = slept()

    def run(
        self, arguments: list[str], env: dict[str, str], stdin: str, pipes: list[int], limit: float | None
    ) -> int | str:
        """The command's exit code, negative for a signal, or why there is none.

        `pipes` are for its standard output and error, and perhaps its input.
        """
        try:
            program = find(arguments[0], env.get("PATH", os.defpath))
            started = time.perf_counter()
            child = self._spawn(program, arguments, env, stdin, pipes)
        except OSError as error:
            return f"could not start {arguments[0]}: {error.strerror}"
        return self._await_exit(child, started, limit)

    def run_inside(
        self,
        arguments: list[str],
        env: dict[str, str],
        gate: str,
        adopts: bool,
        errors: int,
        limit: float | None,
    ) -> int | str:
        """As `run`, but the arguments enter a container, where a script of `inside.py` holds the command.

        If it `adopts` the command, that is measured like any child. Otherwise the script reports its end.
        """
        said, go, stay = (os.open(f"{gate}/{name}", os.O_RDWR) for name in ("said", "go", "stay"))
        self._gates += [said, go, stay]
        before = descendants()
        try:
            program = find(arguments[0], env.get("PATH", os.defpath))
            runtime = self._spawn(program, arguments, env, "", [errors, errors])
        except OSError as error:
            return f"{NOT_ENTERED}could not start {arguments[0]}: {error.strerror}"
        self.resident.add(runtime)
        deadline = time.monotonic() + _ENTERING_SECONDS
        while said not in self._await([said], _TICK):
            self.signals()
            if runtime in (ended := self.reap() or {}):
                return f"{NOT_ENTERED}exited with code {os.waitstatus_to_exitcode(ended[runtime])}"
            if time.monotonic() > deadline:
                return f"{NOT_ENTERED}did not start the command within {_ENTERING_SECONDS:g} s"
        child, parent = map(int, os.read(said, 64).split())
        self.resident |= descendants() - before - ({child} if adopts else set())
        if adopts and not self._adopt(child, parent, gate):
            return NOT_ADOPTED
        os.write(self.channel, ENTERED + marshal.dumps(sorted(self.resident)))
        if not os.read(self.channel, 1):
            raise EOFError
        code: int | str = "timeout"
        try:
            started = time.perf_counter()
            os.write(go, b"\n")
            code = self._await_exit(child if adopts else 0, started, limit, None if adopts else said)
        finally:
            if code == "timeout" and not adopts:  # it may be out of this process's reach
                os.write(stay, b"%d\n" % child)
        return code

    def _adopt(self, child: int, parent: int, gate: str) -> bool:
        """An orphan comes to the nearest subreaper. The numbers may be those of another namespace."""
        if parent not in self.resident or os.fsencode(gate) not in read_of(child, "cmdline"):
            return False
        kill(parent)
        while parent_and_session(child)[0] == parent:
            time.sleep(0.0005)
        return parent_and_session(child)[0] == os.getpid()

    def _spawn(
        self, program: str, arguments: list[str], env: dict[str, str], stdin: str, pipes: list[int]
    ) -> int:
        actions: list[tuple[object, ...]] = [
            (os.POSIX_SPAWN_DUP2, *pair) for pair in zip(pipes, (1, 2, 0), strict=False)
        ]
        if stdin:
            actions.append((os.POSIX_SPAWN_OPEN, 0, stdin, os.O_RDONLY, 0))
        child = os.posix_spawn(
            program, arguments, env, file_actions=actions, setpgroup=0, setsigdef=_DEFAULT_SIGNALS
        )
        self.groups.append(child)
        return child

    def _await(self, pipes: list[int], seconds: float | None) -> list[int]:
        """Until a signal comes, or one of the pipes can be read."""
        ready = select.select([self.wakeup, self.channel, *pipes], [], [], seconds)[0]
        if self.channel in ready:
            raise EOFError
        return ready

    def _await_exit(
        self, child: int, started: float, limit: float | None, report: int | None = None
    ) -> int | str:
        """`report` is a pipe that gives the exit code, as a shell has it, of a command that is no child."""
        if not self.time:
            self.began = time.monotonic() - (time.perf_counter() - started)
        while True:
            waited = time.perf_counter() - started
            left = _TICK if limit is None else max(limit - self.time - waited, 0)
            ready = self._await([] if report is None else [report], min(left, _TICK))
            elapsed = time.perf_counter() - started
            # A job is suspended by a signal, or else frozen, which shows only in the clock.
            self.was_paused |= _signal.SIGCONT in self.signals() or elapsed - waited > _TICK + _LEAST_STALL
            ended = self.reap()
            if ended and child in ended:
                code: int | str = os.waitstatus_to_exitcode(ended[child])
            elif report is not None and report in ready:
                code = int(os.read(report, 64))
            elif report is not None and self.groups[-1] in (ended or ()):
                code = "ended the container that it ran in"
            elif left == 0:
                code = "timeout"
            else:
                continue
            self.time += elapsed
            self.was_paused |= slept() - self._slept > _LEAST_SLEEP
            return code

    def usage(self) -> tuple[float, float, float, int]:
        return self.began, self.time, self.cpu, self.memory

    def signals(self) -> bytes:
        """The numbers of those that have come since the last call."""
        try:
            return os.read(self.wakeup, 4096)
        except BlockingIOError:
            return b""

    def await_leftovers(self) -> tuple[float, int]:
        """Waits for the processes that the commands have left running, until the agent sends SIGUSR1.

        Returns the seconds until the last of them ended, and the exit code of one that failed, or 0.
        """
        started, seconds, failure, has_told = time.perf_counter(), 0.0, 0, False
        while (ended := self.reap()) is not None:
            waited = time.perf_counter() - started
            if ended := {pid: status for pid, status in ended.items() if pid not in self.resident}:
                seconds = waited if waited > _EXIT_SECONDS else 0.0
                codes = map(os.waitstatus_to_exitcode, ended.values())
                failure = max([failure, *(code for code in codes if code < _KILLED)])
                continue
            if self.resident and not self._others():
                break
            if waited > _EXIT_SECONDS and not has_told:
                has_told = bool(os.write(self.channel, LEFTOVERS))
            self._await([], _TICK if has_told else _EXIT_SECONDS)
            if _signal.SIGUSR1 in self.signals():
                break
        return seconds, failure

    def hold(self) -> None:
        """Keeps a service's daemons until the agent hangs up."""
        while True:
            self._await([], None)
            self.signals()
            self.reap()

    def reap(self) -> dict[int, int] | None:
        """The status of each child that has ended. None if there was no child at all."""
        ended: dict[int, int] = {}
        while True:
            try:
                child, status, usage = os.wait4(-1, os.WNOHANG | os.WUNTRACED)
            except ChildProcessError:
                return ended or None
            if not child:
                return ended
            if os.WIFSTOPPED(status):
                self.was_paused |= child in self.groups
                continue
            ended[child] = status
            if child not in self.resident:
                self.cpu += usage.ru_utime + usage.ru_stime
                self.memory = max(self.memory, usage.ru_maxrss * _RSS_UNIT)

    def end(self, grace: float) -> None:
        """Ends what the commands have left running. It has so many seconds to end by itself."""
        for pid in self._others():
            kill(pid, _signal.SIGTERM)
            kill(pid, _signal.SIGCONT)
        self._await_none(grace)
        deadline = time.monotonic() + _KILL_SECONDS
        for group in () if self.resident else self.groups:
            kill(-group)
        while (others := self._others()) and time.monotonic() < deadline:
            for pid in others:
                kill(pid)
            time.sleep(0.001)

    def leave(self) -> None:
        """Lets the containers end, so that they remove what they have made."""
        if self._gates:
            for pipe in self._gates:
                os.close(pipe)
            self.resident, self._gates = set(), []
            self._await_none(_GRACE_SECONDS)
            self.end(_GRACE_SECONDS)

    def _await_none(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self._others() and time.monotonic() < deadline:
            select.select([self.wakeup], [], [], _EXIT_SECONDS)
            self.signals()

    def _others(self) -> set[int]:
        """The processes that are left of the commands."""
        while ended := self.reap():
            pass
        return set() if ended is None else descendants() - self.resident


def slept() -> float:
    """The seconds that the machine has been asleep since it started, which timers do not count."""
    with_sleep = time.CLOCK_BOOTTIME if sys.platform == "linux" else time.CLOCK_MONOTONIC
    return time.clock_gettime(with_sleep) - time.monotonic()


def kill(pid: int, signal: int = _signal.SIGKILL) -> None:
    try:
        os.kill(pid, signal)
    except OSError:
        pass


def pids() -> list[int]:
    """Empty where there is no /proc."""
    return [int(name) for name in (os.listdir("/proc") if os.path.isdir("/proc") else ()) if name.isdigit()]


def descendants() -> set[int]:
    parents = {pid: parent_and_session(pid)[0] for pid in pids()}
    found, generation = set[int](), {os.getpid()}
    while generation := {pid for pid, parent in parents.items() if parent in generation} - found:
        found |= generation
    return found


def read_of(pid: int, name: str) -> bytes:
    """One of a process's files in /proc. Empty if it has gone."""
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""


def parent_and_session(pid: int) -> tuple[int, int]:
    """A process's parent and session, or zeros if it has gone."""
    fields = read_of(pid, "stat").rpartition(b")")[2].split()
    return (int(fields[1]), int(fields[3])) if len(fields) > 3 else (0, 0)


def name_of(pid: int) -> str:
    return read_of(pid, "comm").strip().decode(errors="replace")


def set_limits(limits: dict[int, int]) -> dict[int, int]:
    """Sets these soft limits, which commands inherit. Returns them as they were."""
    if not limits:
        return {}
    import resource

    before = {kind: resource.getrlimit(kind) for kind in limits}
    for kind, soft in limits.items():
        resource.setrlimit(kind, (soft, before[kind][1]))
    return {kind: soft for kind, (soft, _) in before.items()}


def find(program: str, path: str) -> str:
    if os.sep in program:
        return program
    for folder in path.split(os.pathsep):
        candidate = os.path.join(folder, program)
        if os.access(candidate, os.X_OK) and os.path.isfile(candidate):
            return candidate
    raise FileNotFoundError(2, "no such program on the PATH")


def serve(channel: _socket.socket) -> None:
    """Answers requests until the agent has gone. Each brings its pipes with it."""
    wakeup, signalled = os.pipe()
    os.set_blocking(wakeup, False)
    os.set_blocking(signalled, False)
    _signal.set_wakeup_fd(signalled, warn_on_full_buffer=False)
    _signal.signal(_signal.SIGCHLD, lambda *_: None)
    _signal.signal(_signal.SIGCONT, lambda *_: None)
    _signal.signal(_signal.SIGUSR1, lambda *_: None)
    _signal.signal(_signal.SIGTERM, lambda *_: sys.exit())
    os.set_inheritable(channel.fileno(), False)
    everywhere = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()
    stream = open(channel.fileno(), "rb", closefd=False)
    while passed := channel.recvmsg(1, _socket.CMSG_SPACE(12))[1]:
        pipes = list(memoryview(passed[0][2]).cast("i"))
        for pipe in pipes:
            os.set_inheritable(pipe, False)
        request = marshal.load(stream)
        commands, folder, env, limit, stdin, cpus, hold, lingers, awaits_work, limits, gates, adopts = request
        tree = ProcessTree(channel.fileno(), wakeup)
        tree.signals()  # those from before the run say nothing of it
        code: int | str = 0
        last, grace, usual_limits = 0, _GRACE_SECONDS, set_limits(limits)
        try:
            try:
                os.chdir(folder)
                if hasattr(os, "sched_setaffinity"):
                    os.sched_setaffinity(0, cpus or everywhere)
                for last, arguments in enumerate(commands):
                    if gates:
                        code = tree.run_inside(arguments, env, gates[last], adopts, pipes[1], limit)
                    else:
                        code = tree.run(arguments, env, stdin, pipes, limit)
                    if code:
                        break
                if hold and not code:
                    tree.hold()
                if lingers:
                    channel.sendall(marshal.dumps((code, last, *tree.usage(), False, (0.0, 0))))
                    tree.hold()
                left = tree.await_leftovers() if awaits_work and isinstance(code, int) else (0.0, 0)
                grace = _DAEMON_GRACE_SECONDS if isinstance(code, int) else grace
            finally:
                tree.end(grace)
                os.chdir("/")
                for pipe in pipes:
                    os.close(pipe)
            channel.sendall(marshal.dumps((code, last, *tree.usage(), tree.was_paused, left)))
        finally:
            tree.leave()  # after the reply, since leaving is no part of the run
            set_limits(usual_limits)


def tidy_up(scratch: str, cgroup: str) -> None:
    if scratch:
        import subprocess

        subprocess.run(["/bin/rm", "-rf", "--", scratch])  # which, unlike shutil, takes any depth
    if cgroup:
        try:
            with open(os.path.join(os.path.dirname(cgroup), "cgroup.procs"), "w") as outer:
                outer.write("0")
            os.rmdir(cgroup)
        except OSError:
            pass


def main() -> None:
    if sys.platform == "linux" and sys.argv[-1] != "reaper":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        # Starting over frees the memory that ctypes took, and keeps the role.
        os.execv(sys.executable, [sys.executable, "-I", "-S", *sys.argv, "reaper"])
    try:
        channel = os.dup(int(sys.argv[1]))  # a low number, since `select` takes none from 1,024 on
        os.close(int(sys.argv[1]))
        serve(_socket.socket(fileno=channel))
    except (EOFError, ConnectionError):
        pass
    # The agent has gone, perhaps without the chance to tidy up.
    tidy_up(*sys.argv[2:4])


if __name__ == "__main__":
    main()
