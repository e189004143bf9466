"""Writing a store. Only the process that holds the lock does so."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from inventory.names import STORE_NAME
from inventory.spaces.options import Configuration
from orchestrator.records import Draw, Result, StoreError
from orchestrator.store.lock import take_lock
from orchestrator.store.reader import ImportedRow, StoreReader
from orchestrator.store.schema import MODEL_NAME, STEPS, VERSION


class Store(StoreReader):
    """Every write belongs inside `transaction`."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / STORE_NAME
        self._lock = take_lock(folder)
        try:
            self._open()
        except BaseException:
            self._lock.close()
            raise

    def close(self) -> None:
        if not self._lock.closed:
            self._close_database()
            self._lock.close()

    def create(self, values: Mapping[str, object]) -> None:
        """Makes the tables and their first values in one step."""
        with self._guarded():
            self._upgrade()
            self.set(values)
        self.is_new = False

    def set_aside(self) -> Path:
        """Renames the store and starts an empty one."""
        self._close_database()
        kept = next(path for n in count(1) if not (path := self.folder / f"failed-{n}.sqlite").exists())
        self.path.rename(kept)
        self._open()
        return kept

    @contextmanager
    def transaction(self, durable: bool = True) -> Iterator[None]:
        """All or nothing. A durable one survives a power cut; any survives the end of this process."""
        with self._guarded():
            self._database.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self._database.execute("BEGIN IMMEDIATE")
            yield

    def set(self, values: Mapping[str, object]) -> None:
        rows = [(key, json.dumps(value)) for key, value in values.items()]
        self._database.executemany("INSERT OR REPLACE INTO campaign VALUES (?, ?)", rows)

    def add_configuration(self, round_: int, draw: Draw) -> int:
        query = "INSERT INTO configurations (round, options, role, prediction) VALUES (?, ?, ?, ?)"
        row = (
            round_,
            json.dumps(draw.configuration, sort_keys=True),
            draw.role,
            draw.prediction and json.dumps(draw.prediction),
        )
        return self._database.execute(query, row).lastrowid or 0

    def add_imported(self, rows: Iterable[ImportedRow]) -> None:
        cells = (
            (json.dumps(row.options, sort_keys=True), _storable(row.source), json.dumps(row.metrics))
            for row in rows
        )
        self._database.executemany("INSERT OR REPLACE INTO imports VALUES (?, ?, ?)", cells)

    def settle_configuration(self, number: int, status: str | None, metrics: Mapping[str, float]) -> None:
        query = "UPDATE configurations SET status = ?, metrics = ? WHERE id = ?"
        self._database.execute(query, (status, json.dumps(metrics), number))

    def add_job(self, configuration: int, purpose: str) -> int:
        query = "INSERT INTO runs (configuration, purpose) VALUES (?, ?)"
        return self._database.execute(query, (configuration, purpose)).lastrowid or 0

    def add_result(self, job: int, result: Result) -> None:
        machine = json.dumps(result.machine, sort_keys=True)
        if result.machine:
            self._database.execute("INSERT OR IGNORE INTO machines (facts) VALUES (?)", (machine,))
        self._database.execute(
            """UPDATE runs SET status = :status, metrics = :metrics, host = :host, reason = :reason,
                   command = :command, exit_code = :exit_code, stdout = :stdout, stderr = :stderr,
                   started = :started, seconds = :seconds, load = :load, busy = :busy,
                   machine = (SELECT id FROM machines WHERE facts = :machine)
               WHERE id = :job AND status IS NULL""",
            {
                name: _storable(value)
                for name, value in {**vars(result), "job": job, "machine": machine}.items()
            },
        )

    def add_contest_run(self, configuration: Configuration, result: Result) -> None:
        """An entry is a list of runs. Output is kept only of a failure."""
        number, output = self.get("contests") or 0, {"stdout": "", "stderr": ""}
        run = vars(result) | (output if result.status == "ok" else {})
        self.set({"contests": number + 1, f"contest {number}": [(configuration, run)]})

    def drop_job(self, job: int) -> None:
        self._database.execute("DELETE FROM runs WHERE id = ? AND status IS NULL", (job,))

    def drop_unanswered_jobs(self) -> None:
        self._database.execute("DELETE FROM runs WHERE status IS NULL")

    def add_fit(
        self, rows: int, errors: Mapping[str, float | None], bounds: Mapping[str, float | None]
    ) -> None:
        fits = [(metric, rows, error, bounds[metric]) for metric, error in errors.items()]
        self._database.executemany("INSERT OR REPLACE INTO fits VALUES (?, ?, ?, ?)", fits)

    def add_model(self, text: str) -> None:
        self.set({"model": text})
        unfinished = self.folder / f"{MODEL_NAME}.new"
        unfinished.write_text(text, encoding="utf-8")
        os.replace(unfinished, self.folder / MODEL_NAME)

    def _open(self) -> None:
        self._connect("rwc")
        self.is_new = not self._has_tables()
        with self._guarded():
            self._database.execute("PRAGMA journal_mode = WAL")  # so that no reader holds up the campaign
            if 0 < self.version < VERSION:
                self._upgrade()

    def _upgrade(self) -> None:
        """Leaves its transaction open."""
        self._database.executescript(
            f"BEGIN; {''.join(STEPS[self.version :])} PRAGMA user_version = {VERSION};"
        )
        self.version = VERSION

    def _close_database(self) -> None:
        with suppress(sqlite3.Error):  # unless someone is reading, leave one file that opens anywhere
            self._database.execute("PRAGMA busy_timeout = 0")
            self._database.execute("PRAGMA journal_mode = DELETE")
        self._database.close()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._database:
                yield
        except (sqlite3.OperationalError, OSError) as error:
            raise StoreError.of(self.path, error) from error


def _storable(value: object) -> object:
    if isinstance(value, str):
        return value.encode(errors="replace").decode()  # a path may hold bytes that are not UTF-8
    return json.dumps(value) if isinstance(value, dict) else value
