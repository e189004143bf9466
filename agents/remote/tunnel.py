"""TCP connections on loopback, carried both ways over one stream of bytes. Both ends run this.

The stream is an SSH session's standard input and output, so nothing rests on port forwarding being allowed.
"""

import itertools
import socket
import struct
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from ..ports import LOOPBACK, shut_down

_HEADER = struct.Struct("!BQI")  # kind, connection, length
_OPEN, _DATA, _CLOSE, _BEAT = range(4)
_CHUNK = 1 << 15
_BEATS_PER_LEASE = 6


class Tunnel:
    """One end of the tunnel. What connects to `port` here is connected to `target` at the other end.

    `end` is 0 or 1.
    """

    def __init__(self, read: Callable[[int], bytes], write: Callable[[bytes], object], end: int) -> None:
        self._read, self._write, self._writing = read, write, threading.Lock()
        self._numbers = itertools.count(end, 2)
        self._connections: dict[int, socket.socket] = {}
        self._listener = socket.create_server((LOOPBACK, 0))
        self.port: int = self._listener.getsockname()[1]
        self.target = 0
        self.closed = threading.Event()
        self.was_silent = False
        self._heard = time.monotonic()

    def start(self, lease: float) -> None:
        """It closes when the stream ends, or when the other end has been silent for `lease` seconds."""
        for work in (self._accept, self._receive, lambda: self._beat(lease), lambda: self._watch(lease)):
            threading.Thread(target=work, daemon=True).start()

    def close(self) -> None:
        self.closed.set()
        for opened in (self._listener, *list(self._connections.values())):
            shut_down(opened)
        self._listener.close()

    def _send(self, kind: int, number: int = 0, data: bytes = b"") -> None:
        try:
            with self._writing:
                self._write(_HEADER.pack(kind, number, len(data)) + data)
        except (OSError, EOFError):
            self.close()

    def _beat(self, lease: float) -> None:
        while not self.closed.wait(lease / _BEATS_PER_LEASE):
            self._send(_BEAT)

    def _watch(self, lease: float) -> None:
        while not self.closed.wait(1):
            if time.monotonic() - self._heard > lease:
                self.was_silent = True
                self.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                connection, number = self._listener.accept()[0], next(self._numbers)
                self._connections[number] = connection
                self._send(_OPEN, number)
                self._carry(number)

    def _receive(self) -> None:
        with suppress(OSError, EOFError, ValueError, struct.error):  # a closed file gives a ValueError
            while not self.closed.is_set():
                kind, number, size = _HEADER.unpack(self._read(_HEADER.size))
                data = self._read(size) if size else b""
                self._heard = time.monotonic()
                with suppress(OSError, KeyError):  # one connection has ended, not the tunnel
                    self._deliver(kind, number, data)
        self.close()

    def _deliver(self, kind: int, number: int, data: bytes) -> None:
        if kind == _OPEN:
            connection = self._connections[number] = socket.socket()
            connection.connect_ex((LOOPBACK, self.target))
            self._carry(number)
        elif kind == _DATA:
            self._connections[number].sendall(data)
        elif kind == _CLOSE:
            shut_down(self._connections[number])

    def _carry(self, number: int) -> None:
        def pump() -> None:
            with self._connections[number] as connection, suppress(OSError):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                while data := connection.recv(_CHUNK):
                    self._send(_DATA, number, data)
            del self._connections[number]
            self._send(_CLOSE, number)

        threading.Thread(target=pump, daemon=True).start()
