"""Reading a store, also while its campaign runs."""

import json
import os
import sqlite3
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from inventory.errors import InputError, too_new
from inventory.names import STORE_NAME
from inventory.spaces.options import Configuration
from orchestrator.records import CHOSEN, Prediction, Result, Status
from orchestrator.store.lock import is_locked
from orchestrator.store.schema import APPLICATION_ID, VERSION

if TYPE_CHECKING:
    from inventory.spaces.space import Space

_BUSY_SECONDS = 60
_DETAILS = [one.name for one in fields(Result)][2:]


class StoredConfiguration(NamedTuple):
    id: int
    round: int
    options: Configuration
    status: str | None
    metrics: dict[str, float]
    role: str
    prediction: Prediction | None


class ImportedRow(NamedTuple):
    options: Configuration
    source: str
    metrics: dict[str, float]


class StoredRun(NamedTuple):
    configuration: int
    options: Configuration
    purpose: str
    result: Result


class StoreReader:
    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / STORE_NAME
        if not os.path.isfile(self.path):
            raise self._no_campaign()
        self._connect("ro")
        self._database.execute("BEGIN")  # all that is read is of one moment
        if not self._has_tables():
            self._database.close()
            raise self._no_campaign()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self.close()
        if isinstance(error, sqlite3.DatabaseError):
            raise self._unreadable(error) from None

    def close(self) -> None:
        self._database.close()

    def get(self, key: str) -> Any:
        row = self._database.execute("SELECT value FROM campaign WHERE key = ?", (key,)).fetchone()
        return row and json.loads(row[0])

    def status(self) -> Status:
        status = self.get("status")
        if status["state"] == "running" and not is_locked(self.folder):
            status["state"] = "interrupted"
        return Status(**status)

    def space(self) -> "Space | None":
        """As it was at the last run. An older store has it only in its model."""
        from inventory.spaces.serial import space_from_data  # late, for `perfcamp status`

        data = self.get("space") or json.loads(self.get("model") or "{}").get("space")
        return space_from_data(data, str(self.path)) if data else None

    def configurations(self) -> Iterator[StoredConfiguration]:
        drawn = "role, prediction" if self.version > 1 else f"'{CHOSEN}', NULL"
        query = f"SELECT id, round, options, status, metrics, {drawn} FROM configurations ORDER BY id"
        for number, round_, options, status, metrics, role, made in self._database.execute(query):
            prediction = made and Prediction(*json.loads(made))
            yield StoredConfiguration(
                number, round_, json.loads(options), status, json.loads(metrics or "{}"), role, prediction
            )

    def imported(self) -> Iterator[ImportedRow]:
        query = "SELECT options, source, metrics FROM imports ORDER BY rowid"
        for options, source, metrics in self._database.execute(query) if self.version > 1 else ():
            yield ImportedRow(json.loads(options), source, json.loads(metrics))

    def fits(self, metric: str) -> list[tuple[int, float | None, float | None]]:
        """The rows, the error and the bound after each round."""
        query = f"SELECT rows, error, {'bound' if self.version > 1 else 'NULL'} FROM fits WHERE metric = ?"
        return sorted(self._database.execute(query, (metric,)))

    def contest_runs(self) -> Iterator[StoredRun]:
        """Those of `perfcamp best --confirm`, which are kept apart from the campaign's own."""
        for number in range(self.get("contests") or 0):
            for options, result in self.get(f"contest {number}"):
                yield StoredRun(0, options, "confirm", Result(**result))

    def runs(self) -> Iterator[StoredRun]:
        """The runs that have ended, in the order in which they were sent."""
        return self._runs("runs.status IS NOT NULL ORDER BY runs.id")

    def last_failure(self) -> StoredRun | None:
        return next(self._runs("runs.status != 'ok' ORDER BY runs.id DESC LIMIT 1"), None)

    def outcomes(self) -> Iterator[tuple[int, str, Result]]:
        """As `runs`, with a configuration's number and no output, which is much quicker."""
        rows = self._results(
            "configuration, purpose", "", "status IS NOT NULL ORDER BY id", "'', '', NULL, '', ''"
        )
        return ((number, purpose, result) for (number, purpose), result in rows)

    def _runs(self, condition: str) -> Iterator[StoredRun]:
        joined, output = (
            "JOIN configurations ON configuration = configurations.id",
            "reason, command, exit_code, stdout, stderr",
        )
        for (number, purpose, options), result in self._results(
            "configuration, purpose, options", joined, condition, output
        ):
            yield StoredRun(number, json.loads(options), purpose, result)

    def _results(
        self, columns: str, joined: str, condition: str, output: str
    ) -> Iterator[tuple[Any, Result]]:
        machines, provenance = {}, "NULL, NULL, NULL, NULL, NULL"
        if self.version > 2:
            machines = {
                number: json.loads(facts)
                for number, facts in self._database.execute("SELECT * FROM machines")
            }
            provenance = "started, seconds, load, busy, machine"
        query = f"""SELECT runs.status, runs.metrics, host, {output}, {provenance}, {columns}
                    FROM runs {joined} WHERE {condition}"""
        for row in self._database.execute(query):
            details: dict[str, Any] = dict(zip(_DETAILS, row[2:], strict=False))
            details["machine"] = machines.get(details["machine"], {})
            yield row[2 + len(_DETAILS) :], Result(row[0], json.loads(row[1]), **details)

    def _connect(self, mode: str) -> None:
        address = f"{self.path.absolute().as_uri()}?mode={mode}"
        try:
            self._database = sqlite3.connect(address, _BUSY_SECONDS, isolation_level=None, uri=True)
        except sqlite3.DatabaseError as error:
            raise self._unreadable(error) from None

    def _has_tables(self) -> bool:
        """False for an empty file. Refuses anything else that is not a store of a known version."""
        query = (
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        )
        try:
            application, version, tables = self._database.execute(query).fetchone()
        except sqlite3.DatabaseError as error:
            self._database.close()
            raise self._unreadable(error) from None
        if not tables or (application == APPLICATION_ID and version <= VERSION):
            self.version = int(version) if tables else 0
            return bool(tables)
        self._database.close()
        if application != APPLICATION_ID:
            raise InputError(self.path, "is not a perfcamp store", "Name another folder.")
        raise too_new(self.path, "store", version, VERSION)

    def _no_campaign(self) -> InputError:
        remedy = "Name the folder that `perfcamp run` made. By default it is ./NAME.perfcamp."
        return InputError(self.folder, "holds no campaign", remedy)

    def _unreadable(self, error: Exception) -> InputError:
        return InputError(
            self.path, f"cannot be read: {error}", "Check its permissions, or restore it from a copy."
        )
