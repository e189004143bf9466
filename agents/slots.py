"""An agent's slots. Each has a supervisor, and makes one run at a time."""

import itertools
import queue
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .process.processes import LostRunError, Supervisor
from .workspace import folders


class Slots:
    """Hands each run a free supervisor and a fresh folder, so that at most `count` run at once."""

    def __init__(self, scratch: Path, count: int) -> None:
        self._scratch, self._count = scratch, count
        self._numbers = itertools.count()
        self._lock = threading.Lock()
        self.are_closed = False
        # The others start when they are needed. This one tidies up after a kill.
        self._supervisors = {0: Supervisor(scratch)}
        self._idle: queue.SimpleQueue[int] = queue.SimpleQueue()
        for slot in range(count):
            self._idle.put(slot)

    @contextmanager
    def take(self) -> Iterator[tuple[Supervisor, Path]]:
        """A supervisor that is free, and the path for a fresh folder."""
        slot = self._idle.get()
        folder = self._scratch / f"run-{next(self._numbers):08}"  # the length of a path can change a timing
        try:
            with self._lock:
                if self.are_closed:
                    raise LostRunError("came after the agent had closed")
                if slot in self._supervisors and not self._supervisors[slot].alive:
                    self._supervisors.pop(slot).close()
                if slot not in self._supervisors:
                    self._supervisors[slot] = Supervisor(self._scratch)
            yield self._supervisors[slot], folder
        finally:
            folders.remove(folder)
            self._idle.put(slot)

    def close(self) -> None:
        """Ends whatever is running."""
        with self._lock:
            self.are_closed = True
        for supervisor in self._supervisors.values():
            supervisor.stop()
        taken = [self._idle.get() for _ in range(self._count)]
        for supervisor in self._supervisors.values():
            supervisor.close()
        for slot in taken:
            self._idle.put(slot)
