"""A small process that looks at a run's threads every few milliseconds, and times a loop on their core.

It is a script of its own, since it moves from core to core, and must not wait for the agent's Python.
"""

import marshal
import operator
import os
import resource
import select
import sys
import time

# The loop adds numbers, and reads bytes from more cache lines than the first cache holds. So it feels another
# thread on its core as programs do, in the core's units and in its caches. A pass takes some 25 microseconds.
_ADDITIONS, _PASSES = 300, 3
_BLOCK = os.urandom(400_000)
_READ_SCATTERED = operator.itemgetter(*(place * 2654435761 % len(_BLOCK) for place in range(1400)))
_SHORTEST_PAUSE = 0.002  # seconds
_SAMPLES_PER_AGE = 500  # a long run needs few samples a second
_WAKING = 5000  # nanoseconds that a thread waits for each turn, even on an idle core
_STATE, _THREADS, _PROCESSOR = 0, 17, 36  # fields of /proc/PID/stat, after the name

Thread = tuple[int, int]  # the ids of its process and of itself


class Threads:
    """The threads under some processes, the roots, with the time that they have run and waited for a core."""

    def __init__(self, roots: list[int], strangers: set[int], agent: int) -> None:
        """The processes in `strangers` are left out. A root is a supervisor, or the process `agent`."""
        self._strangers = strangers
        self._supervisors = set(roots) - {agent}  # only what they start is part of the program
        self._known = {(pid, pid): root for root, pid in enumerate(roots)}  # with the place of its root
        self._counters: dict[Thread, bytes] = {}
        self._files: dict[tuple[Thread, str], int] = {}
        self.runnable: dict[Thread, int] = {}  # the core of each, at the latest look
        self.ran, self.waited = [0] * len(roots), dict[Thread, int]()  # nanoseconds, by root and by thread
        self.look()
        self.ran, self.waited = [0] * len(roots), {}
        self._older = set(self._known)

    @property
    def older_waited(self) -> int:
        """Of the threads that were there before the run. They also wait outside it."""
        return sum(self.waited.get(thread, 0) for thread in self._older)

    @property
    def processes(self) -> set[int]:
        return {pid for pid, _ in self._known}

    def look(self) -> None:
        were_runnable, self.runnable, listed = self.runnable, {}, set()
        unvisited = list(self._known)
        while unvisited:
            pid, _ = thread = unvisited.pop()
            try:
                if not (self._count(thread) or thread in were_runnable):
                    continue  # it has slept since the last look, so it has started nothing
                fields = self._read(thread, "stat").rpartition(b")")[2].split()
                found = [(child, child) for child in map(int, self._read(thread, "children").split())]
                if fields[_THREADS] != b"1" and pid not in listed:
                    listed.add(pid)
                    found += [(pid, int(name)) for name in os.listdir(f"/proc/{pid}/task")]
            except (OSError, IndexError):
                self._forget(thread)
                continue
            if fields[_STATE] == b"R" and pid not in self._supervisors:
                self.runnable[thread] = int(fields[_PROCESSOR])
            for new in found:
                if new not in self._known and new[0] not in self._strangers:
                    self._known[new] = self._known[thread]
                    unvisited.append(new)

    def close(self) -> None:
        for thread in list(self._known):
            self._forget(thread)

    def wanted_cores(self) -> int:
        """How many cores the runnable threads could use at once."""
        if len(self.runnable) < 2:
            return len(self.runnable)
        allowed: set[int] = set()
        for _, tid in self.runnable:
            try:
                allowed |= os.sched_getaffinity(tid)
            except OSError:
                continue
        return min(len(self.runnable), len(allowed) or len(self.runnable))

    def _count(self, thread: Thread) -> bool:
        """Adds what it has run and waited since the last look. Returns whether its counters have moved."""
        before, counters = self._counters.get(thread, b"0 0 0"), self._read(thread, "schedstat")
        if counters == before:
            return False
        ran, waited, turns = (
            int(now) - int(then) for now, then in zip(counters.split(), before.split(), strict=True)
        )
        if thread[0] not in self._supervisors:
            self.ran[self._known[thread]] += ran
        self.waited[thread] = self.waited.get(thread, 0) + max(waited - _WAKING * turns, 0)
        self._counters[thread] = counters
        return True

    def _read(self, thread: Thread, name: str) -> bytes:
        """The file stays open, since opening it takes longer than reading it."""
        if (thread, name) not in self._files:
            self._files[thread, name] = os.open(f"/proc/{thread[0]}/task/{thread[1]}/{name}", os.O_RDONLY)
        return os.pread(self._files[thread, name], 4096, 0)

    def _forget(self, thread: Thread) -> None:
        del self._known[thread]
        self._counters.pop(thread, None)
        for name in ("schedstat", "stat", "children"):
            if (thread, name) in self._files:
                os.close(self._files.pop((thread, name)))


def time_loop(core: int) -> float:
    """The seconds that the loop takes on this core, or 0 if this process may not run there.

    The quickest pass counts. The first shows how much of the cache the program has taken, and any may be
    interrupted.
    """
    try:
        os.sched_setaffinity(0, [core])
    except OSError:
        return 0.0
    passes = []
    for _ in range(_PASSES):
        started = time.perf_counter()
        sum(range(_ADDITIONS))
        _READ_SCATTERED(_BLOCK)
        passes.append(time.perf_counter() - started)
    return min(passes)


def watch(threads: Threads, effort: float) -> tuple[list[tuple[float, ...]], float]:
    """Samples until the agent writes again, and takes at most the share `effort` of a core.

    Returns the samples, and the loop's seconds just after the run, on the core of the last sample.
    """
    samples: list[tuple[float, ...]] = []
    began, used, pause, core = time.monotonic(), time.thread_time(), _SHORTEST_PAUSE / 2, None
    while not select.select([0], [], [], pause)[0]:
        now, seconds = time.monotonic(), 0.0
        threads.look()
        if cores := list(threads.runnable.values()):
            seconds = time_loop(core := cores[len(samples) % len(cores)])
        samples.append(
            (now, len(cores), threads.wanted_cores(), len(set(cores)), seconds, threads.older_waited / 1e9)
        )
        cost = (time.thread_time() - used) / len(samples)
        pause = max(_SHORTEST_PAUSE, cost / effort, (now - began) / _SAMPLES_PER_AGE)
    return samples, 0.0 if core is None else time_loop(core)


def serve(agent: int) -> None:
    """For each run it reads a request and says that it is ready. When asked again, it writes what it saw."""
    most_files = min(resource.getrlimit(resource.RLIMIT_NOFILE)[1], 1 << 20)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    requests, replies = sys.stdin.buffer, sys.stdout.buffer
    strangers, adopted, used = set[int](), set[int](), time.thread_time()
    while True:
        roots, effort = marshal.load(requests)
        threads = Threads(roots, strangers, agent)
        # A function runs in the agent's own process. Children that work between its calls are none of its.
        if roots[0] == agent and (busy := {pid for pid, _ in threads.runnable} - adopted - {*roots}):
            strangers |= busy
            threads.close()
            threads = Threads(roots, strangers, agent)
        earlier = threads.processes
        marshal.dump(True, replies)
        replies.flush()
        samples, after = watch(threads, effort)
        marshal.load(requests)
        threads.look()
        adopted = (adopted & threads.processes) | (threads.processes - earlier)
        threads.close()
        before, used = used, time.thread_time()
        ran = [nanoseconds / 1e9 for nanoseconds in threads.ran]
        waited = (
            (sum(threads.waited.values()) - threads.older_waited) / 1e9,
            max(threads.waited.values(), default=0) / 1e9,
        )
        marshal.dump((samples, ran, waited, after, used - before), replies)
        replies.flush()


if __name__ == "__main__":
    # It leaves its parent, in which a user's function may wait for all its children.
    if not os.fork():
        try:
            serve(int(sys.argv[1]))
        finally:  # the agent has gone
            os._exit(0)
