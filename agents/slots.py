"""An agent's slots. Each has a warden, and makes one run at a time."""

import itertools
import queue
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .keeping import folders
from .timing.processes import LostRunError, Warden


class Slots:
    def __init__(self, scratch: Path, count: int) -> None:
        self._scratch, self._count = scratch, count
        self._numbers = itertools.count()
        self._lock = threading.Lock()
        self.are_closed = False
        self._wardens = {0: Warden(scratch)}  # the others when needed. This one tidies up after a kill.
        self._idle: queue.SimpleQueue[int] = queue.SimpleQueue()
        for slot in range(count):
            self._idle.put(slot)

    @contextmanager
    def take(self) -> Iterator[tuple[Warden, Path]]:
        """A warden that is free, and the path for a fresh folder."""
        slot = self._idle.get()
        folder = self._scratch / f"run-{next(self._numbers):08}"  # the length of a path can change a timing
        try:
            with self._lock:
                if self.are_closed:
                    raise LostRunError("came after the agent had closed")
                if slot in self._wardens and not self._wardens[slot].alive:
                    self._wardens.pop(slot).close()
                if slot not in self._wardens:
                    self._wardens[slot] = Warden(self._scratch)
            yield self._wardens[slot], folder
        finally:
            folders.remove(folder)
            self._idle.put(slot)

    def close(self) -> None:
        """Ends whatever is running."""
        with self._lock:
            self.are_closed = True
        for warden in self._wardens.values():
            warden.stop()
        taken = [self._idle.get() for _ in range(self._count)]
        for warden in self._wardens.values():
            warden.close()
        for slot in taken:
            self._idle.put(slot)
