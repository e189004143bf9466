"""Ports on loopback."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

LOOPBACK = "127.0.0.1"
_ports: set[int] = set()
_ports_lock = threading.Lock()


def unused_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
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


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((LOOPBACK, port)) == 0 and probe.getsockname() != probe.getpeername()
