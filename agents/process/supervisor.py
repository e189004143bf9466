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

_PR_SET_CHILD_SUBREAPER = 36
_KILLED = 128  # a shell exits with a code above this if a signal has ended its command
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024
_KILL_SECONDS = 10.0  # seconds to wait for a killed process that is stuck in the kernel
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
        self._slept = slept()

    def run(
        self, arguments: list[str], env: dict[str, str], stdin: str, pipes: list[int], limit: float | None
    ) -> int | str:
        """The command's exit code, negative for a signal, or why there is none.

        `pipes` are for its standard output and error, and perhaps its input.
        """
        actions: list[tuple[object, ...]] = [
            (os.POSIX_SPAWN_DUP2, *pair) for pair in zip(pipes, (1, 2, 0), strict=False)
        ]
        if stdin:
            actions.append((os.POSIX_SPAWN_OPEN, 0, stdin, os.O_RDONLY, 0))
        try:
            program = find(arguments[0], env.get("PATH", os.defpath))
            started = time.perf_counter()
            child = os.posix_spawn(
                program, arguments, env, file_actions=actions, setpgroup=0, setsigdef=_DEFAULT_SIGNALS
            )
        except OSError as error:
            return f"could not start {arguments[0]}: {error.strerror}"
        if not self.groups:
            self.began = time.monotonic() - (time.perf_counter() - started)
        self.groups.append(child)
        while True:
            waited = time.perf_counter() - started
            left = _TICK if limit is None else max(limit - self.time - waited, 0)
            ready = select.select([self.wakeup, self.channel], [], [], min(left, _TICK))[0]
            elapsed = time.perf_counter() - started
            if self.channel in ready:
                raise EOFError
            # A job is suspended by a signal, or else frozen, which shows only in the clock.
            self.was_paused |= _signal.SIGCONT in self.signals() or elapsed - waited > _TICK + _LEAST_STALL
            ended = self.reap() or {}
            if child in ended or left == 0:
                self.time += elapsed
                self.was_paused |= slept() - self._slept > _LEAST_SLEEP
                return os.waitstatus_to_exitcode(ended[child]) if child in ended else "timeout"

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
            if ended:
                seconds = waited if waited > _EXIT_SECONDS else 0.0
                codes = map(os.waitstatus_to_exitcode, ended.values())
                failure = max([failure, *(code for code in codes if code < _KILLED)])
                continue
            if waited > _EXIT_SECONDS and not has_told:
                has_told = bool(os.write(self.channel, LEFTOVERS))
            if (
                self.channel
                in select.select([self.wakeup, self.channel], [], [], _TICK if has_told else _EXIT_SECONDS)[0]
            ):
                raise EOFError
            if _signal.SIGUSR1 in self.signals():
                break
        return seconds, failure

    def hold(self) -> None:
        """Keeps a service's daemons until the agent hangs up."""
        while self.channel not in select.select([self.wakeup, self.channel], [], [])[0]:
            self.signals()
            self.reap()
        raise EOFError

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
            self.cpu += usage.ru_utime + usage.ru_stime
            self.memory = max(self.memory, usage.ru_maxrss * _RSS_UNIT)

    def end(self) -> None:
        for group in self.groups:
            kill(-group)
        deadline = time.monotonic() + _KILL_SECONDS
        while self.reap() is not None and time.monotonic() < deadline:
            for pid in pids():
                if parent_and_session(pid)[0] == os.getpid():
                    kill(pid)
            time.sleep(0.001)


def slept() -> float:
    """The seconds that the machine has been asleep since it started, which timers do not count."""
    with_sleep = time.CLOCK_BOOTTIME if sys.platform == "linux" else time.CLOCK_MONOTONIC
    return time.clock_gettime(with_sleep) - time.monotonic()


def kill(pid: int) -> None:
    try:
        os.kill(pid, _signal.SIGKILL)
    except OSError:
        pass


def pids() -> list[int]:
    """Empty where there is no /proc."""
    return [int(name) for name in (os.listdir("/proc") if os.path.isdir("/proc") else ()) if name.isdigit()]


def parent_and_session(pid: int) -> tuple[int, int]:
    """A process's parent and session, or zeros if it has gone."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as stat:
            _, parent, _, session = stat.read().rpartition(b")")[2].split()[:4]
    except (OSError, ValueError):
        return 0, 0
    return int(parent), int(session)


def name_of(pid: int) -> str:
    try:
        with open(f"/proc/{pid}/comm", "rb") as comm:
            return comm.read().strip().decode(errors="replace")
    except OSError:
        return ""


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
        commands, folder, env, limit, stdin, cpus, hold, lingers, awaits_work = marshal.load(stream)
        tree = ProcessTree(channel.fileno(), wakeup)
        tree.signals()  # those from before the run say nothing of it
        code: int | str = 0
        last = 0
        try:
            os.chdir(folder)
            if hasattr(os, "sched_setaffinity"):
                os.sched_setaffinity(0, cpus or everywhere)
            for last, arguments in enumerate(commands):  # noqa: B007 - the reply names the last one
                if code := tree.run(arguments, env, stdin, pipes, limit):
                    break
            if hold and not code:
                tree.hold()
            if lingers:
                channel.sendall(marshal.dumps((code, last, *tree.usage(), False, (0.0, 0))))
                tree.hold()
            left = tree.await_leftovers() if awaits_work and isinstance(code, int) else (0.0, 0)
        finally:
            tree.end()
            os.chdir("/")
            for pipe in pipes:
                os.close(pipe)
        channel.sendall(marshal.dumps((code, last, *tree.usage(), tree.was_paused, left)))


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
