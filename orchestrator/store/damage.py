"""Telling that a store is damaged, and saving the measurements that it still holds."""

import json
import shlex
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.names import STORE_NAME
from perfcamp.orchestrator.records import Purpose, Role, RunStatus
from perfcamp.orchestrator.store.journal import address
from perfcamp.orchestrator.store.schema import APPLICATION_ID, MODEL_NAME, TABLES, VERSION, json_columns

_DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_MOST_MISSES = 50_000  # rows in a row that cannot be read, after which no more are tried
_BAD_DATA = (ValueError, LookupError, TypeError, AttributeError)

_LARGE = ("configurations", "runs")
# What SQLite's own check does not see. Each query finds a row that perfcamp cannot have written.
_IMPOSSIBLE = {
    "configurations": f"SELECT 1 FROM configurations WHERE role NOT IN {tuple(map(str, Role))}",
    "runs": f"""SELECT 1 FROM runs WHERE purpose NOT IN {tuple(map(str, Purpose))}
                OR configuration NOT IN (SELECT id FROM configurations)""",
    "status": "SELECT 1 WHERE NOT EXISTS (SELECT * FROM status)",
    "layout": "SELECT 1 WHERE NOT EXISTS (SELECT * FROM layout)",
}

Row = tuple[dict[str, Any], dict[str, float], str]  # a configuration, its metrics and its status


def find_damage(folder: Path) -> str | None:
    """What is wrong with the store. None if it is whole, or cannot be opened for another reason."""
    try:
        with closing(_connect(folder)) as database:
            if (verdict := database.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                return "some of its pages are broken" if "\n" in verdict else str(verdict)
            marks = database.execute("SELECT * FROM pragma_application_id, pragma_user_version").fetchone()
            broken = (
                name
                for name in TABLES
                if marks == (APPLICATION_ID, VERSION) and not _is_whole(database, name)
            )
            return next((f"its table `{name}` has a broken record" for name in broken), None)
    except UnicodeDecodeError:  # of SQLite's own message, which quotes the damage
        return "its list of tables is broken"
    except sqlite3.DatabaseError as error:
        is_damage = getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE_CODES
        return str(error) if is_damage or "unsupported file format" in str(error) else None


def refuse_if_damaged(folder: Path, error: BaseException | None) -> None:
    """Replaces an error that came of reading the store, if damage explains it."""
    is_unexpected = isinstance(error, (*_BAD_DATA, AssertionError, sqlite3.Error)) and not isinstance(
        error, InputError
    )
    if is_unexpected and (why := find_damage(folder)):
        raise damaged(folder, why) from None


def damaged(folder: Path, why: str) -> InputError:
    remedy = "No measurement can be read from it. Restore it from a copy, or start anew with another --dir."
    if count := sum(status == RunStatus.OK for _, _, status in salvage(folder)):
        remedy = (
            f"Restore it from a copy, or save the {count:,} measured configurations that can still be "
            f"read:\n  perfcamp export {shlex.quote(str(folder))} --salvage > saved.csv\n`perfcamp import` "
            "adds the saved configurations to a new campaign, and `perfcamp learn` makes a model of them."
        )
    return InputError(folder / STORE_NAME, f"is damaged and cannot be read: {why}", remedy)


def salvage(folder: Path) -> list[Row]:
    """Each configuration that can be read from the store, of any format, or else from model.json."""
    found = {json.dumps(row[0], sort_keys=True): row for row in (*_in_model(folder), *_in_store(folder))}
    return list(found.values())


def _connect(folder: Path) -> sqlite3.Connection:
    return sqlite3.connect(address(folder / STORE_NAME), uri=True)


def _is_whole(database: sqlite3.Connection, table: str) -> bool:
    try:
        cells = (f"({name} IS NOT NULL AND NOT json_valid({name}))" for name in json_columns(table))
        suspect = f"SELECT {', '.join(json_columns(table) or ['NULL'])} FROM {table}"
        if table in _LARGE:  # SQLite's own check is several times quicker, and stricter
            suspect += f" WHERE {' OR '.join(cells)}"
        for row in database.execute(suspect):
            for cell in filter(None, row):
                json.loads(cell)
        return not (table in _IMPOSSIBLE and database.execute(_IMPOSSIBLE[table]).fetchone())
    except (*_BAD_DATA, sqlite3.OperationalError) as error:
        if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) != sqlite3.SQLITE_ERROR:
            raise  # it is locked, or the disk has failed
        return False


def _in_store(folder: Path) -> Iterator[Row]:
    query = "SELECT id, options, metrics, status FROM configurations WHERE id >= ? ORDER BY id LIMIT 1"
    with suppress(sqlite3.Error, UnicodeDecodeError), closing(_connect(folder)) as database:
        database.execute("PRAGMA writable_schema = ON")  # or a file that was cut short is refused whole
        database.execute("SELECT id FROM configurations LIMIT 0")
        number = misses = 0
        while misses < _MOST_MISSES:
            number += 1
            try:
                if not (row := database.execute(query, (number,)).fetchone()):
                    return
                if row[3] and row[0] == number:
                    yield _checked(json.loads(row[1]), json.loads(row[2]), row[3])
                misses = 0 if row[0] == number else misses + 1
            except (*_BAD_DATA, sqlite3.Error):
                misses += 1


def _in_model(folder: Path) -> list[Row]:
    with suppress(OSError, *_BAD_DATA):
        data = json.loads((folder / MODEL_NAME).read_bytes())
        names = [option["name"] for option in data["space"]["options"]]
        return [
            _checked(dict(zip(names, key, strict=True)), row, RunStatus.OK) for key, row in data["measured"]
        ]
    return []


def _checked(options: Any, metrics: Any, status: Any) -> Row:
    return dict(options), {name: float(value) for name, value in metrics.items()}, str(status)
