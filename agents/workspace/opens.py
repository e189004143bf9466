"""Noticing that files are opened, by Linux's inotify. It adds nothing to the time of other files' opens."""

import ctypes
import errno
import os
import struct
import threading
from collections import Counter
from contextlib import suppress

_OPEN, _MODIFY = 0x20, 0x02
_EVENT = struct.Struct("iIII")  # the watch, the mask, a cookie, and the length of the name that follows
_LIMITS = "Raise fs.inotify.max_user_instances and fs.inotify.max_user_watches with sysctl"


class OpenCounter:
    """Counts how often watched files are opened and written to, by any process. Any thread may use it."""

    def __init__(self) -> None:
        self._libc, self._lock = ctypes.CDLL(None, use_errno=True), threading.Lock()
        if (descriptor := self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)) < 0:
            raise OSError(f"files cannot be watched: {os.strerror(ctypes.get_errno())}. {_LIMITS}")
        self._descriptor: int = descriptor
        self._labels: dict[int, str] = {}
        self._opens, self._writes = Counter[str](), Counter[str]()

    def watch(self, path: str, label: str) -> None:
        """The file is counted under this label. One that does not exist is passed over."""
        number = self._libc.inotify_add_watch(self._descriptor, os.fsencode(path), _OPEN | _MODIFY)
        if number >= 0:
            self._labels[number] = label
        elif ctypes.get_errno() == errno.ENOSPC:
            raise OSError(f"no more files can be watched. {_LIMITS}")

    def counts(self) -> tuple[Counter[str], Counter[str]]:
        """The opens and the writes so far, by label."""
        with self._lock:
            with suppress(BlockingIOError):
                while data := os.read(self._descriptor, 1 << 16):
                    for number, mask, _, _ in _EVENT.iter_unpack(data):  # the events of files have no name
                        if number in self._labels and mask & (_OPEN | _MODIFY):
                            (self._opens if mask & _OPEN else self._writes)[self._labels[number]] += 1
            return self._opens.copy(), self._writes.copy()

    def close(self) -> None:
        os.close(self._descriptor)
