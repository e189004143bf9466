"""A study's folder: the trials that have ended, in one SQLite file."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from perfcamp.inventory.errors import InputError, too_new
from perfcamp.orchestrator.errors import StoreError
from perfcamp.orchestrator.store.lock import refuse_if_occupied, take_lock
from perfcamp.orchestrator.study.design import Trial
from perfcamp.orchestrator.study.trial import TrialResult

_NAME, _VERSION = "study.sqlite", 1
_COLUMNS = (*Trial._fields, *TrialResult._fields)


class TrialStore:
    """The trials of a study that have ended, so that it can be resumed."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def read(self) -> dict[Trial, TrialResult]:
        rows, width = self._database.execute("SELECT * FROM trials"), len(Trial._fields)
        return {Trial(*row[:width]): TrialResult(*row[width:]) for row in rows}

    def add(self, ended: Iterable[tuple[Trial, TrialResult]]) -> None:
        query = f"INSERT OR REPLACE INTO trials VALUES ({', '.join('?' * len(_COLUMNS))})"
        with self._database:
            self._database.executemany(query, [(*trial, *figures) for trial, figures in ended])


@contextmanager
def open_trial_store(folder: Path, digest: str, outputs: Iterable[str]) -> Iterator[TrialStore]:
    """Refuses a folder that holds the study of another population, or a user's file among `outputs`."""
    refuse_if_occupied(folder, _NAME, outputs)
    lock, path = take_lock(folder, "study"), folder / _NAME
    try:
        with lock, closing(sqlite3.connect(path)) as database:
            _prepare(database, path, digest)
            yield TrialStore(database)
    except sqlite3.OperationalError as error:
        raise StoreError.of(path, error) from error
    except sqlite3.DatabaseError as error:
        raise InputError(path, f"cannot be read: {error}", "Remove it, or give another --dir.") from None


def _prepare(database: sqlite3.Connection, path: Path, digest: str) -> None:
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > _VERSION:
        raise too_new(path, "study", version, _VERSION)
    if not version:
        with database:
            database.execute("BEGIN")
            database.execute(f"PRAGMA user_version = {_VERSION}")
            database.execute(
                f"CREATE TABLE trials ({', '.join(_COLUMNS)}, UNIQUE ({', '.join(Trial._fields)}))"
            )
            database.execute("CREATE TABLE population AS SELECT ? AS digest", (digest,))
    if database.execute("SELECT digest FROM population").fetchone() != (digest,):
        why = "holds a study of other data, another metric or another --precision"
        raise InputError(path.parent, why, "Give another --dir.")
