"""Following a campaign that another process runs."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from perfcamp.inventory.errors import InputError
from perfcamp.orchestrator.records import State
from perfcamp.orchestrator.status import Status
from perfcamp.orchestrator.store.reader import StoreReader

_START_SECONDS = 5  # for a campaign that was started at the same moment to make its folder


def while_running(folder: Path, seconds: float) -> Iterator[Status]:
    """The campaign's status, with a pause of so many seconds after each, until it has stopped."""
    deadline = time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline:
        with suppress(InputError):
            _status(folder)
            break
        time.sleep(0.2)
    while (status := _status(folder)).state == State.RUNNING:
        yield status
        time.sleep(seconds)


def _status(folder: Path) -> Status:
    with StoreReader(folder, is_brief=True) as store:
        return store.status()
