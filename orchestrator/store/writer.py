"""Writing a store. Only the process that holds the lock does so, through a `Ledger`."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from itertools import count
from pathlib import Path

from perfcamp.inventory.campaigns.copies import foreign_copies
from perfcamp.inventory.names import STORE_NAME
from perfcamp.inventory.saving import replacing
from perfcamp.learners.timings.scale import Scale
from perfcamp.orchestrator.changes import Findings, Pair
from perfcamp.orchestrator.errors import StoreError
from perfcamp.orchestrator.records import Draw, Purpose, Ranking, Result
from perfcamp.orchestrator.status import Status
from perfcamp.orchestrator.store import journal, schema
from perfcamp.orchestrator.store.damage import damaged, find_damage
from perfcamp.orchestrator.store.lock import refuse_if_occupied, take_lock
from perfcamp.orchestrator.store.migrations import upgrade_store
from perfcamp.orchestrator.store.reader import StoreReader
from perfcamp.orchestrator.store.schema import ImportedRow, SingleRow

_MOST_CHECKED = 128 << 20  # bytes. In a larger store, damage is looked for once a read has failed.
_RESULT_VALUES = {name: f":{name}" for name in schema.RESULT_COLUMNS}
_RESULT_VALUES["machine"] = "(SELECT id FROM machines WHERE facts = :machine)"
_ADD_RESULT = f"""UPDATE runs SET {", ".join(map(" = ".join, _RESULT_VALUES.items()))}
                  WHERE id = :job AND status IS NULL"""


class Store(StoreReader):
    """A campaign's store, locked for writing. Every write belongs inside `transaction`."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / STORE_NAME
        refuse_if_occupied(folder, STORE_NAME, [schema.MODEL_NAME, *foreign_copies(folder)])
        self._lock = take_lock(folder)
        try:
            kind, options = journal.file_system(folder)
            self._has_log = journal.is_local(kind)
            self.lock_warnings = journal.lock_warnings(folder, kind, options)
            size = self.path.stat().st_size if self.path.is_file() else None
            if size == 0:
                self._refuse_if_emptied()
            if size and size <= _MOST_CHECKED and (why := find_damage(folder)):  # writing would lose more
                raise damaged(folder, why)
            self._open()
        except BaseException:
            self._lock.close()
            raise

    def close(self) -> None:
        if not self._lock.closed:
            self._close_database()
            self._lock.close()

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
            self._database.execute(
                f"PRAGMA synchronous = {'NORMAL' if self._has_log and not durable else 'FULL'}"
            )
            self._database.execute("BEGIN IMMEDIATE")
            yield

    def create_tables(self) -> None:
        for statement in (*map(schema.create_table, schema.TABLES), *schema.INDEXES):
            self._database.execute(statement)
        self._database.execute(f"PRAGMA application_id = {schema.APPLICATION_ID}")
        self._database.execute(f"PRAGMA user_version = {schema.VERSION}")
        self.is_new = False

    def save(self, record: SingleRow) -> None:
        self._replace_row(record.table, {name: json.dumps(value) for name, value in vars(record).items()})

    def delete(self, kind: type[SingleRow]) -> None:
        self._database.execute(f"DELETE FROM {kind.table}")

    def save_status(self, status: Status) -> None:
        fields = {name: getattr(status, name) for name in schema.STATUS_FIELDS}
        self._replace_row("status", {"fields": json.dumps(fields)})

    def save_fingerprint(self, parts: Mapping[tuple[str, str, str], str]) -> None:
        self._database.execute("DELETE FROM fingerprint")
        rows = [
            (kind, step, json.dumps(name), json.dumps(value)) for (kind, step, name), value in parts.items()
        ]
        self._database.executemany("INSERT INTO fingerprint VALUES (?, ?, ?, ?)", rows)

    def save_model(self, text: str) -> None:
        """With its copy in model.json."""
        self._replace_row("model", {"data": text})
        with replacing(self.folder / schema.MODEL_NAME) as path:
            path.write_text(text, encoding="utf-8")

    def add_configuration(self, round_: int, draw: Draw, confirmation: int = schema.OWN) -> int:
        query = """INSERT INTO configurations (confirmation, round, options, role, prediction)
                   VALUES (?, ?, ?, ?, ?)"""
        options, prediction = json.dumps(draw.configuration, sort_keys=True), draw.prediction
        row = (confirmation, round_, options, draw.role, prediction and json.dumps(prediction))
        return self._database.execute(query, row).lastrowid or 0

    def settle_configuration(self, number: int, status: str, metrics: Mapping[str, float]) -> None:
        query = "UPDATE configurations SET status = ?, metrics = ? WHERE id = ?"
        self._database.execute(query, (status, json.dumps(metrics), number))

    def unsettle_configurations(self, numbers: Iterable[int]) -> None:
        """They are to be measured again. Their runs stay."""
        query = "UPDATE configurations SET status = NULL, metrics = NULL WHERE id = ?"
        self._database.executemany(query, ((number,) for number in numbers))

    def add_imported(self, rows: Iterable[ImportedRow]) -> None:
        cells = (
            (json.dumps(row.options, sort_keys=True), _storable(row.source), json.dumps(row.metrics))
            for row in rows
        )
        self._database.executemany("INSERT OR REPLACE INTO imports VALUES (?, ?, ?)", cells)

    def save_prior(self, name: str, data: str) -> None:
        query = "INSERT INTO priors VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET data = excluded.data"
        self._database.execute(query, (_storable(name), data))

    def add_job(self, configuration: int, purpose: Purpose) -> int:
        query = "INSERT INTO runs (configuration, purpose) VALUES (?, ?)"
        return self._database.execute(query, (configuration, purpose)).lastrowid or 0

    def add_result(self, job: int, result: Result) -> None:
        machine = json.dumps(result.machine, sort_keys=True)
        if result.machine:
            self._database.execute("INSERT OR IGNORE INTO machines (facts) VALUES (?)", (machine,))
        cells = {name: getattr(result, name) for name in schema.RESULT_COLUMNS} | {
            "job": job,
            "machine": machine,
        }
        self._database.execute(_ADD_RESULT, {name: _storable(value) for name, value in cells.items()})

    def move_job(self, job: int, configuration: int) -> None:
        self._database.execute("UPDATE runs SET configuration = ? WHERE id = ?", (configuration, job))

    def drop_job(self, job: int) -> None:
        self._database.execute("DELETE FROM runs WHERE id = ? AND status IS NULL", (job,))

    def drop_unanswered_jobs(self) -> None:
        self._database.execute("DELETE FROM runs WHERE status IS NULL")

    def add_fit(
        self, rows: int, errors: Mapping[str, float | None], bounds: Mapping[str, float | None]
    ) -> None:
        fits = [(metric, rows, error, bounds[metric]) for metric, error in errors.items()]
        self._database.executemany("INSERT OR REPLACE INTO fits VALUES (?, ?, ?, ?)", fits)

    def add_confirmation(self) -> int:
        return self._database.execute("INSERT INTO confirmations DEFAULT VALUES").lastrowid or 0

    def save_ranking(self, confirmation: int, ranking: Ranking, scale: Scale | None = None) -> None:
        """`scale` is that of its runs, unless they are the campaign's own."""
        row = (
            confirmation,
            json.dumps(asdict(ranking)),
            self._last_own_run(),
            scale and json.dumps(asdict(scale)),
        )
        self._database.execute("INSERT OR REPLACE INTO confirmations VALUES (?, ?, ?, ?)", row)

    def delete_ranking(self, confirmation: int) -> None:
        self._database.execute("DELETE FROM confirmations WHERE id = ?", (confirmation,))

    def add_pair(self, pair: Pair) -> int:
        query = "INSERT INTO pairs (options, draw, suspect, versions, role) VALUES (?, ?, ?, ?, ?)"
        suspect, versions = (value and json.dumps(value) for value in (pair.suspect, pair.versions))
        row = (json.dumps(pair.configuration), pair.draw, suspect, versions, pair.role)
        return self._database.execute(query, row).lastrowid or 0

    def settle_pair(self, number: int, old_run: int, new_run: int) -> None:
        query = "UPDATE pairs SET old_run = ?, new_run = ? WHERE id = ?"
        self._database.execute(query, (old_run, new_run, number))

    def save_findings(self, findings: Findings) -> None:
        self._replace_row("findings", {"data": json.dumps(findings, default=vars)})

    def _replace_row(self, table: str, cells: Mapping[str, str]) -> None:
        query = f"INSERT OR REPLACE INTO {table} (rowid, {', '.join(cells)}) VALUES (1, :{', :'.join(cells)})"
        self._database.execute(query, cells)

    def _open(self) -> None:
        self._connect(f"{self.path.absolute().as_uri()}?mode=rwc")
        version = self._version()
        self.is_new = not version
        with self._guarded():
            self._database.execute(f"PRAGMA journal_mode = {'WAL' if self._has_log else 'TRUNCATE'}")
        if 0 < version < schema.VERSION:
            try:
                with self.transaction():
                    upgrade_store(self._database, version)
            except sqlite3.DatabaseError as error:
                raise self._unreadable(error) from None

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
