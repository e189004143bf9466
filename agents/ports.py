"""Finding free ports, and probing and shutting down sockets."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

LOOPBACK = "127.0.0.1"
_ports: set[int] = set()
_ports_lock = threading.Lock()


def unused_port() -> int:
    with socket.socket() as probe:
        probe.bind(("", 0))  # free at every address. Nothing listens on it.
        return int(probe.getsockname()[1])


@contextmanager
def reserved_port() -> Iterator[int]:
    """One that nothing listens on, and that no other slot has been given."""
    port = 0
    with _ports_lock:
        while not port or port in _ports:
            port = unused_port()
        _ports.add(port)
    try:
        yield port
    finally:
        _ports.discard(port)


def is_listening(port: int, address: str = LOOPBACK) -> bool:
    with suppress(OSError), socket.create_connection((address, port), 1) as probe:
        return bool(probe.getsockname() != probe.getpeername())
    return False


def shut_down(connection: socket.socket) -> None:
    """Wakes any thread that is waiting on the socket, which closing it would not."""
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
