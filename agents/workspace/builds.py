"""A host's builds, each made once and shared by the runs that need it.

A build is a folder, a lock, and a record that is written last. Without its record it does not count.
"""

import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..protocol import Outcome, Step
from ..statuses import RunStatus
from . import folders
from .dependencies import Survey, are_the_same, without_outputs
from .locks import locked
from .records import digest, read_record

_DEEPEST = 200  # levels of folders that can be copied


def build_name(step: Step) -> str:
    return digest([step.commands, step.env, step.files])


class BuildCache:
    """Makes each build once, and copies it into the folder of each run that needs it.

    `basis` stands for all that every build starts from: the campaign, the machine, the files and the data.
    """

    def __init__(self, files: Path, root: Path, basis: str, survey: Survey, max_bytes: int) -> None:
        self._files, self._root, self._basis = files, root, basis
        self._survey, self._max_bytes = survey, max_bytes
        self._current: set[str] = set()  # the products whose dependencies this agent has looked at
        self._failures: dict[str, Outcome] = {}

    def held(self) -> dict[str, float]:
        """The seconds that each build that is here has taken."""
        paths = self._root.glob(f"{self._basis}-*.json")
        return {path.stem.split("-")[1]: record["seconds"] for path in paths if (record := read_record(path))}

    def copy_to(self, target: Path, step: Step, build_in: Callable[[Path], Outcome]) -> Outcome:
        """Fills `target` with the files and the build's products, unless the outcome is a failure."""
        if not step.commands:
            folders.copy(self._files, target)
            return Outcome()
        folder = self._root / f"{self._basis}-{build_name(step)}"
        with locked(folder.with_suffix(".lock"), shared=True):
            if record := self._record(folder, step):
                return self._copy(folder, record, target)
        try:
            with locked(folder.with_suffix(".lock")):
                if folder.name not in self._failures:
                    record = self._record(folder, step) or self._make(folder, step, build_in)
                return self._copy(folder, record, target) if record else self._failures[folder.name]
        finally:
            self._make_room(spare=folder)

    def _copy(self, folder: Path, record: dict[str, Any], target: Path) -> Outcome:
        os.utime(folder.with_suffix(".json"))
        folders.copy(folder, target)
        return Outcome(build_seconds=record["seconds"])

    def _record(self, folder: Path, step: Step) -> dict[str, Any] | None:
        """None unless the build is whole, untouched, and made from what is here now."""
        record = read_record(folder.with_suffix(".json"))
        if not record or not folder.is_dir() or digest(folders.contents(folder)) != record["products"]:
            return None
        if record["products"] not in self._current:
            if not are_the_same(record["dependencies"], self._survey.of([step])):
                return None
            self._current.add(record["products"])
        return record

    def _make(self, folder: Path, step: Step, build_in: Callable[[Path], Outcome]) -> dict[str, Any] | None:
        folder.with_suffix(".json").unlink(missing_ok=True)
        folders.remove(folder)
        folders.copy(self._files, folder)
        before, started = self._survey.of([step]), time.monotonic()
        outcome = build_in(folder)
        if outcome.worked and folders.is_deeper(folder, _DEEPEST):
            outcome = outcome.as_failure(f"left folders nested more than {_DEEPEST} deep")
        if not outcome.worked:
            self._failures[folder.name] = outcome.as_failure(outcome.reason, RunStatus.BUILD_FAILED)
            return None
        seconds, products = time.monotonic() - started, folders.contents(folder)
        stamp = digest(products)
        record = {
            "dependencies": without_outputs(before, self._survey.of([step])),
            "products": stamp,
            "bytes": sum(size for size, _ in products.values()),
            "seconds": seconds,
        }
        folder.with_suffix(".json").write_text(json.dumps(record))
        self._current.add(stamp)
        return record

    def _make_room(self, spare: Path) -> None:
        """Removes unfinished builds, and those used longest ago. One that is in use stays."""
        builds = []
        for lock in self._root.glob("*.lock"):
            used, record = 0.0, read_record(lock.with_suffix(".json"))
            with suppress(OSError):
                used = lock.with_suffix(".json").stat().st_mtime
            builds.append((used, record["bytes"] if record else None, lock))
        total = sum(size or 0 for _, size, _ in builds)
        for _, size, lock in sorted(builds, key=lambda build: build[0]):
            if size is None or (total > self._max_bytes and lock.stem != spare.name):
                with locked(lock, wait=False) as unused:
                    if unused and (size is not None or not read_record(lock.with_suffix(".json"))):
                        lock.with_suffix(".json").unlink(missing_ok=True)
                        folders.remove(lock.with_suffix(""))
                        lock.unlink()
                        total -= size or 0
