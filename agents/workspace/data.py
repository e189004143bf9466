"""The folders that `setup` has filled on a host.

Each is a folder, a lock that its users share, and a record that is written last. It is never filled again in
place, since another campaign may be reading it.
"""

import json
import os
import socket
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ..protocol import Outcome
from . import folders
from .dependencies import Dependencies, are_the_same, without_outputs
from .locks import locked
from .records import digest, read_record

_KEPT_SECONDS = 30 * 86400  # after which unused data makes way for new data of the same `setup`


class SetUpData:
    """The data of one `setup` step with one set of shipped files, which `family` names.

    A campaign gets the data that it has used before, while the step's dependencies are the same. Any program
    may read any variable, so it gets the data of another campaign only with the same `environment`.
    """

    def __init__(
        self, family: Path, campaign: str, environment: str, survey: Callable[[], Dependencies]
    ) -> None:
        self._family, self._campaign, self._environment, self._survey = family, campaign, environment, survey

    def open(self, holding: ExitStack, fill: Callable[[Path], Outcome]) -> tuple[Path, Outcome]:
        """The folder, which `holding` keeps from being removed, and how filling it has ended."""
        with locked(self._family.with_suffix(".lock")):
            before = self._survey()
            locks = sorted(self._family.parent.glob(f"{self._family.name}-*.lock"))
            records = {lock.with_suffix(""): read_record(lock.with_suffix(".done")) for lock in locks}
            whole = {
                folder: record for folder, record in records.items() if record and _is_whole(folder, record)
            }
            for folder, record in sorted(
                whole.items(), key=lambda item: self._campaign not in item[1]["users"]
            ):
                if self._applies(record, before):
                    holding.enter_context(locked(folder.with_suffix(".lock"), shared=True))
                    self._save(folder, record)
                    return folder, Outcome()
            for folder in records:
                if folder not in whole or time.time() - whole[folder]["used"] > _KEPT_SECONDS:
                    _remove_unless_in_use(folder)
            folder = self._family.with_name(f"{self._family.name}-{uuid.uuid4().hex[:8]}")
            holding.enter_context(locked(folder.with_suffix(".lock"), shared=True))
            folder.mkdir()
            if (outcome := fill(folder)).worked:
                self._save(folder, self._new_record(folder, before))
            return folder, outcome

    def _applies(self, record: dict[str, Any], dependencies: Dependencies) -> bool:
        may_use = self._campaign in record["users"] or record["environment"] == self._environment
        # What it has written outside its folder may be on another machine's own disk.
        is_complete = (
            record.get("host") == socket.gethostname() or record["dependencies"].keys() <= dependencies.keys()
        )
        return may_use and is_complete and are_the_same(record["dependencies"], dependencies)

    def _new_record(self, folder: Path, before: Dependencies) -> dict[str, Any]:
        newest = max((modified for _, modified in folders.contents(folder).values()), default=0)
        return {
            "dependencies": without_outputs(before, self._survey()),
            "environment": self._environment,
            "host": socket.gethostname(),
            "newest": newest,
            "contents": _contents_until(folder, newest),
            "users": [],
        }

    def _save(self, folder: Path, record: dict[str, Any]) -> None:
        users = sorted({*record["users"], self._campaign} - {""})
        folder.with_suffix(".done").write_text(json.dumps(record | {"users": users, "used": time.time()}))


def _is_whole(folder: Path, record: dict[str, Any]) -> bool:
    """A run may add files, such as Python's bytecode. One that changes or removes a file spoils the data."""
    return os.path.isdir(folder) and _contents_until(folder, record["newest"]) == record["contents"]


def _contents_until(folder: Path, newest: int) -> str:
    return digest({path: stamp for path, stamp in folders.contents(folder).items() if stamp[1] <= newest})


def _remove_unless_in_use(folder: Path) -> None:
    with locked(folder.with_suffix(".lock"), wait=False) as unused:
        if unused:
            folder.with_suffix(".done").unlink(missing_ok=True)
            folders.remove(folder)
            folder.with_suffix(".lock").unlink()
