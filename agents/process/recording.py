"""Keeping all that a timed command prints, without making it wait.

Memory that has never been touched, and a file, both take output more slowly than a program can print it.
So output goes into a buffer that was filled once before the run, and which later runs use again.
"""

import os
import queue
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from .output import READ_BYTES, OutputCapture

_FIRST_BYTES, MOST_BYTES = 1 << 20, 256 << 20  # of a buffer
_PIECE_BYTES = 8 << 20  # that are searched at once
_SHARE_OF_DISK = 0.5  # of the free space, that a stream may take


class Buffers:
    """An agent's buffers. They grow when a run has been slowed by the lack of room."""

    def __init__(self) -> None:
        self._size = _FIRST_BYTES
        self._free: queue.SimpleQueue[bytearray] = queue.SimpleQueue()

    def take(self) -> bytearray:
        with suppress(queue.Empty):
            while len(buffer := self._free.get_nowait()) < self._size:
                pass
            return buffer
        return bytearray(b" ") * self._size

    def give_back(self, buffer: bytearray) -> None:
        self._free.put(buffer)

    def grow(self, needed: int) -> bool:
        """Whether so many bytes will fit from now on."""
        if needed < MOST_BYTES:
            self._size = max(self._size, min(needed * 3 // 2, MOST_BYTES))
        return needed < MOST_BYTES


class Recording(OutputCapture):
    """Keeps all of a stream: in a buffer, and what does not fit there in a file in `folder`."""

    def __init__(self, buffers: Buffers, folder: Path) -> None:
        super().__init__()
        self._buffers, self._folder, self._buffer = buffers, folder, buffers.take()
        self._view, self._file_room = memoryview(self._buffer), 0.0
        self._file: IO[bytes] | None = None
        self.size = 0
        self.delay = 0.0  # seconds of writing to the file, for which the command may have had to wait

    @property
    def is_whole(self) -> bool:
        return self.size <= len(self._buffer) + self._file_room

    def read(self, pipe: int) -> int:
        if room := self._view[self.size : self.size + READ_BYTES]:
            count = os.readv(pipe, [room])
            self._note(room[:count])
        else:
            self._note(data := os.read(pipe, READ_BYTES))
            self._overflow(data)
            count = len(data)
        self.size += count
        return count

    def pieces(self) -> Iterator[bytes]:
        held = self._view[: self.size]
        yield from (bytes(held[start : start + _PIECE_BYTES]) for start in range(0, len(held), _PIECE_BYTES))
        if self._file:
            self._file.seek(0)
            while piece := self._file.read(_PIECE_BYTES):
                yield piece

    def close(self) -> None:
        self._buffers.give_back(self._buffer)
        if self._file:
            self._file.close()

    def _overflow(self, data: bytes) -> None:
        started = time.monotonic()
        if not self._file:
            self._file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115 - `close` does that
            self._file_room = _SHARE_OF_DISK * shutil.disk_usage(self._folder).free
        if self.is_whole:
            self._file.write(data)
        self.delay += time.monotonic() - started
