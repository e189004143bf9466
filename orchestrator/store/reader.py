"""Reading a store, also while its campaign runs."""

import json
import math
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import fields, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from perfcamp.inventory.errors import InputError, too_new
from perfcamp.inventory.names import BENCHMARK, STORE_NAME
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.learners.timings.scale import Scale
from perfcamp.orchestrator.changes import Findings, Pair, PairRole, Side, Suspect
from perfcamp.orchestrator.records import (
    Entrant,
    Prediction,
    Purpose,
    Ranking,
    Result,
    Role,
    RunStatus,
    State,
)
from perfcamp.orchestrator.status import Status
from perfcamp.orchestrator.store import journal
from perfcamp.orchestrator.store.damage import damaged, find_damage, refuse_if_damaged
from perfcamp.orchestrator.store.lock import is_locked
from perfcamp.orchestrator.store.migrations import upgrade_store
from perfcamp.orchestrator.store.schema import (
    APPLICATION_ID,
    MODEL_NAME,
    OWN,
    RESULT_COLUMNS,
    VERSION,
    CalibrationState,
    ImportedRow,
    Layout,
    Origin,
    SingleRow,
    StoredConfiguration,
    StoredRun,
)

if TYPE_CHECKING:
    from perfcamp.inventory.spaces.space import Space

_Row = TypeVar("_Row", bound=SingleRow)
_BUSY_SECONDS = 60
_STATUSES = {status.value: status for status in RunStatus}
_FAILED = f"confirmation = {OWN} AND runs.status NOT IN ('{RunStatus.OK}', '{RunStatus.CUT_SHORT}')"
_RECENT = 1000  # configurations
_OUTPUT = ("command", "exit_code", "stdout", "stderr")


class StoreReader:
    """A campaign's store as it was at one moment.

    A copy is read if the store is of an older format, or if its campaign would have to wait for this reader.
    A reader that `is_brief` lets it wait.
    """

    def __init__(self, folder: Path, is_brief: bool = False) -> None:
        self.folder, self.path = folder, folder / STORE_NAME
        if not os.path.isfile(self.path):
            raise self._no_campaign()
        self._connect(journal.address(self.path))
        self._database.execute("BEGIN")
        if not (version := self._version()):
            self._database.close()
            self._refuse_if_emptied()
            raise self._no_campaign()
        if version < VERSION or (not is_brief and journal.holds_up_writers(self.path) and is_locked(folder)):
            self._read_a_copy(version)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self.close()
        if isinstance(error, sqlite3.DatabaseError):
            raise self._unreadable(error) from None
        refuse_if_damaged(self.folder, error)

    def close(self) -> None:
        self._database.close()

    def read(self, kind: type[_Row]) -> _Row | None:
        """The record of this kind, or None if none has been saved."""
        columns = ", ".join(column.name for column in fields(kind))
        row = self._database.execute(f"SELECT {columns} FROM {kind.table}").fetchone()
        return row and kind(*map(json.loads, row))

    def layout(self) -> Layout:
        layout = self.read(Layout)
        assert layout  # it is written with the tables
        return layout

    def origin(self) -> Origin:
        """Empty for a store that is too old to have one."""
        return self.read(Origin) or Origin()

    def has_working_run(self) -> bool:
        return any(result.worked for _, _, result in self.outcomes())

    def saved_status(self) -> Status:
        saved = json.loads(self._database.execute("SELECT fields FROM status").fetchone()[0])
        return Status(**saved | {"state": State(saved["state"])})

    def status(self) -> Status:
        """A campaign that was killed could not save that it is interrupted."""
        status = self.saved_status()
        was_killed = status.state == State.RUNNING and not is_locked(self.folder)
        if status.state == State.RUNNING and not was_killed:
            return status
        stale: dict[str, dict[str, Any]] = {
            name: dict(host, running=[]) for name, host in status.hosts.items() if host.get("running")
        }
        hosts = status.hosts | stale
        return replace(status, state=State.INTERRUPTED if was_killed else status.state, hosts=hosts)

    def fingerprint(self) -> dict[tuple[str, str, str], str]:
        rows = self._database.execute("SELECT kind, step, name, value FROM fingerprint ORDER BY rowid")
        return {(kind, step, json.loads(name)): json.loads(value) for kind, step, name, value in rows}

    def space(self) -> "Space | None":
        """As it was at the last run. A store of format 1 has none until it has a model."""
        from perfcamp.inventory.spaces.serial import space_from_data  # late, for `perfcamp status`

        return space_from_data(data, str(self.path)) if (data := self.layout().space) else None

    def scale(self) -> Scale:
        return Scale.from_data((self.read(CalibrationState) or CalibrationState()).scale)

    def confirmation_scales(self) -> dict[int, Scale]:
        """By the id of each configuration of `best --confirm`, the scale that its runs were ranked on."""
        query = """SELECT configurations.id, scale FROM configurations JOIN confirmations
                   ON confirmation = confirmations.id WHERE scale IS NOT NULL"""
        return {number: Scale.from_data(json.loads(data)) for number, data in self._database.execute(query)}

    def model(self) -> str | None:
        """As JSON."""
        row = self._database.execute("SELECT data FROM model").fetchone()
        return str(row[0]) if row else None

    def has_configuration(self, options: Configuration) -> bool:
        query = f"SELECT 1 FROM configurations WHERE confirmation = {OWN} AND options = ?"
        return bool(self._database.execute(query, (json.dumps(options, sort_keys=True),)).fetchone())

    def configurations(self, first: int = 0, besides: Sequence[int] = ()) -> Iterator[StoredConfiguration]:
        """The campaign's own, in the order drawn: from the id `first` on, and those `besides`."""
        query = f"""SELECT id, round, options, status, metrics, role, prediction FROM configurations
                    WHERE +confirmation = {OWN} AND {_among("id", first, besides)} ORDER BY id"""
        for number, round_, options, status, metrics, role, made in self._database.execute(query):
            values, prediction = json.loads(metrics or "{}"), made and Prediction(*json.loads(made))
            yield StoredConfiguration(
                number, round_, json.loads(options), status, values, Role(role), prediction
            )

    def imported(self) -> Iterator[ImportedRow]:
        query = "SELECT options, source, metrics FROM imports ORDER BY rowid"
        for options, source, metrics in self._database.execute(query):
            yield ImportedRow(json.loads(options), source, json.loads(metrics))

    def priors(self) -> list[tuple[str, str]]:
        """The name of each model that the campaign started from, and a `Prior` as JSON."""
        return list(self._database.execute("SELECT name, data FROM priors ORDER BY rowid"))

    def fits(self, metric: str) -> list[tuple[int, float | None, float | None]]:
        """The rows, the error and the bound after each round."""
        query = "SELECT rows, error, bound FROM fits WHERE metric = ? ORDER BY rows"
        return list(self._database.execute(query, (metric,)))

    def rankings(self, only_current: bool = False) -> list[Ranking]:
        """A search's own first, and then those of `perfcamp best --confirm` in the order made.

        A ranking is current until the campaign makes another run.
        """
        query = "SELECT ranking FROM confirmations WHERE ranking IS NOT NULL AND last_run >= ? ORDER BY id"
        rows = self._database.execute(query, (self._last_own_run() if only_current else -math.inf,))
        return [_ranking(json.loads(text)) for (text,) in rows]

    def has_runs_on_several_hosts(self) -> bool:
        return bool(self._database.execute("SELECT 1 FROM runs WHERE other_hosts != '' LIMIT 1").fetchone())

    def has_probed_runs(self) -> bool:
        return bool(self._database.execute("SELECT 1 FROM runs WHERE cores IS NOT NULL LIMIT 1").fetchone())

    def corrected_ids(self) -> set[int]:
        """The configurations whose value rests on a run that is corrected in some metric."""
        scale = self.scale()
        query = f"""SELECT DISTINCT configuration
                    FROM runs CROSS JOIN configurations ON configuration = configurations.id
                    WHERE confirmation = {OWN} AND configurations.status = 'ok' AND runs.status = 'ok'
                    AND purpose IN ('{Purpose.MEASURE}', '{Purpose.REMEASURE}', '{Purpose.COMPARE}')
                    AND ((? AND drift IS NOT NULL) OR (? AND cores IS NOT NULL)
                         OR host IN (SELECT value FROM json_each(?)))"""
        hosts = json.dumps([host for factors in scale.hosts.values() for host in factors])
        cells = scale.base is not None, bool(scale.cores.responses), hosts
        return {number for (number,) in self._database.execute(query, cells)}

    def findings(self) -> Findings | None:
        """None unless the store is that of a comparison."""
        row = self._database.execute("SELECT data FROM findings").fetchone()
        return Findings.from_data(json.loads(row[0])) if row else None

    def pairs(self) -> Iterator[tuple[int, Pair]]:
        """A comparison's pairs with their ids, in the order planned. Their values are raw."""
        sides, is_suite = dict[int, Side](), ("setting", "new", "suite") in self.fingerprint()
        suites: dict[int, dict[str, Side]] = {}
        query = f"""SELECT runs.id, part_of, options, runs.status, runs.metrics, host, reason, stderr, cores
                    FROM runs CROSS JOIN configurations ON configuration = configurations.id
                    WHERE runs.status IS NOT NULL AND purpose = '{Purpose.COMPARE}' ORDER BY runs.id"""
        for number, lead, own, status, metrics, host, reason, stderr, cores in self._database.execute(query):
            options, state = json.loads(own), json.loads(cores or "null")
            side = Side.of(
                Result(status, json.loads(metrics), host, reason, stderr=stderr, cores=state, options=options)
            )
            if is_suite and options[BENCHMARK] is not None:
                suites.setdefault(lead or number, {})[options[BENCHMARK]] = side
            else:
                sides[number] = side
        sides |= {number: Side({}, benchmarks=benchmarks) for number, benchmarks in suites.items()}
        query = "SELECT id, options, draw, suspect, versions, role, old_run, new_run FROM pairs ORDER BY id"
        for number, options, draw, suspect, versions, role, old, new in self._database.execute(query):
            pair = Pair(json.loads(options), draw, suspect and Suspect(*json.loads(suspect)))
            pair = pair._replace(versions=versions and tuple(json.loads(versions)), role=PairRole(role))
            yield (
                number,
                pair._replace(old=sides[old], new=sides[new], is_new_first=new < old) if old else pair,
            )

    def runs(self) -> Iterator[StoredRun]:
        """The campaign's own runs that have ended, in the order in which they were sent."""
        return self._runs(f"confirmation = {OWN} ORDER BY runs.id")

    def confirmation_runs(self) -> Iterator[StoredRun]:
        """Those of `perfcamp best --confirm`, which are no part of the campaign's values."""
        return self._runs(f"confirmation != {OWN} ORDER BY runs.id")

    def failures(self) -> Iterator[StoredRun]:
        return self._runs(f"{_FAILED} ORDER BY runs.id")

    def last_failure_of(self, configuration: int) -> Result | None:
        runs = self._runs(f"{_FAILED} AND configuration = {configuration:d} ORDER BY runs.id DESC LIMIT 1")
        return next((run.result for run in runs), None)

    def latest_failures(self, count: int) -> list[StoredRun]:
        return list(self._runs(f"{_FAILED} ORDER BY runs.id DESC LIMIT {count:d}"))

    def outcomes(self, first: int = 0, besides: Sequence[int] = ()) -> Iterator[tuple[int, Purpose, Result]]:
        """As `runs`, with only a configuration's id and no output, which is much quicker.

        They are those of the configurations from the id `first` on, and of those `besides`.
        """
        some = (
            f"runs.id IN (SELECT id FROM runs WHERE {_among('configuration', first, besides)})"
            if first
            else "1"
        )
        return self._outcomes(f"{some} ORDER BY runs.id")

    def outcomes_between(self, first: int, end: int) -> Iterator[tuple[int, Purpose, Result]]:
        """Of the configurations with these ids, one configuration after another."""
        return self._outcomes(
            f"configuration >= {first} AND configuration < {end} ORDER BY configuration, runs.id"
        )

    def measured_ids(self, first: int = 0, end: float = math.inf) -> set[int]:
        """Those of these ids whose configuration has a value."""
        query = f"SELECT id FROM configurations WHERE id >= ? AND id < ? AND status = '{RunStatus.OK}'"
        return {number for (number,) in self._database.execute(query, (first, end))}

    def work(self, first: int, end: int, without: Sequence[int]) -> list[list[Any]]:
        """Of the configurations with these ids, rows of: host, other hosts, status, runs and seconds."""
        query = f"""SELECT host, other_hosts, runs.status, count(*), total(seconds)
                    FROM runs CROSS JOIN configurations ON configuration = configurations.id
                    WHERE confirmation = {OWN} AND configuration >= {first} AND configuration < {end}
                    AND configuration NOT IN ({", ".join(map(str, without))}) AND runs.status IS NOT NULL
                    AND part_of IS NULL GROUP BY 1, 2, 3"""
        return list(map(list, self._database.execute(query)))

    def _last_own_run(self) -> int:
        query = f"""SELECT runs.id FROM runs CROSS JOIN configurations ON configuration = configurations.id
                    WHERE confirmation = {OWN} AND runs.status IS NOT NULL ORDER BY runs.id DESC LIMIT 1"""
        row = self._database.execute(query).fetchone()
        return int(row[0]) if row else 0

    def _outcomes(self, condition: str) -> Iterator[tuple[int, Purpose, Result]]:
        for number, _, purpose, result in self._results(
            f"confirmation = {OWN} AND {condition}", is_whole=False
        ):
            yield number, purpose, result

    def _runs(self, condition: str) -> Iterator[StoredRun]:
        for number, options, purpose, result in self._results(condition, is_whole=True):
            yield StoredRun(number, result.options or json.loads(options), purpose, result)

    def _results(self, condition: str, is_whole: bool) -> Iterator[tuple[int, Any, Purpose, Result]]:
        """Unless each `is_whole`, it has no output. The options are JSON."""
        rows = self._database.execute("SELECT id, facts FROM machines")
        machines = {number: json.loads(facts) for number, facts in rows}
        names = [name for name in RESULT_COLUMNS if is_whole or name not in _OUTPUT]
        columns = ", ".join(["options", *(f"runs.{name}" for name in names)])
        parsed = lru_cache(_RECENT)(json.loads)  # a configuration's runs share one dictionary
        # CROSS JOIN makes SQLite go through the runs in their own order, and so not sort them.
        query = f"""SELECT configuration, purpose, {columns}
                    FROM runs CROSS JOIN configurations ON configuration = configurations.id
                    WHERE runs.status IS NOT NULL AND {condition}"""
        for number, purpose, options, *values in self._database.execute(query):
            cells = dict(zip(names, values, strict=True))
            cells["status"] = _STATUSES.get(cells["status"], cells["status"])
            cells["metrics"] = json.loads(cells["metrics"])
            for name in ("cores", "drift", "profile"):
                cells[name] = cells[name] and json.loads(cells[name])
            cells["machine"] = machines.get(cells["machine"], {})
            cells["options"] = parsed(options) if cells["cores"] else None
            yield number, options, Purpose(purpose), Result(**cells)

    def _connect(self, address: str) -> None:
        try:
            self._database = sqlite3.connect(address, _BUSY_SECONDS, isolation_level=None, uri=True)
        except sqlite3.DatabaseError as error:
            raise self._unreadable(error) from None

    def _read_a_copy(self, version: int) -> None:
        """The file itself may be read-only, or in use by the perfcamp that wrote it."""
        with closing(self._database) as original:
            self._database = sqlite3.connect("", isolation_level=None)  # a temporary file
            try:
                original.backup(self._database)
                self._database.execute("BEGIN")
                upgrade_store(self._database, version)
            except sqlite3.DatabaseError as error:
                self._database.close()
                if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
                    why = "has to be read from a temporary copy, and there is no disk space for the copy"
                    raise InputError(self.path, why, "Free some space, or set TMPDIR.") from None
                raise self._unreadable(error) from None

    def _version(self) -> int:
        """0 for an empty file. Refuses anything else that is not a store of a known version."""
        query = (
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        )
        try:
            application, version, tables = self._database.execute(query).fetchone()
        except sqlite3.DatabaseError as error:
            self._database.close()
            raise self._unreadable(error) from None
        if not tables or (application == APPLICATION_ID and version <= VERSION):
            return int(version) if tables else 0
        self._database.close()
        if application != APPLICATION_ID:
            raise InputError(self.path, "is not a perfcamp store", "Name another folder.")
        raise too_new(self.path, "store", version, VERSION)

    def _no_campaign(self) -> InputError:
        remedy = "Name the folder that `perfcamp run` made. By default it is ./NAME.perfcamp."
        return InputError(self.folder, "holds no campaign", remedy)

    def _refuse_if_emptied(self) -> None:
        """A new store would write over the model, which has the last measurements that are left."""
        if (self.folder / MODEL_NAME).exists():
            raise damaged(self.folder, "it is empty")

    def _unreadable(self, error: Exception) -> InputError:
        if why := find_damage(self.folder) or (str(error) if "damaged" in str(error) else None):
            return damaged(self.folder, why)
        return InputError(
            self.path, f"cannot be read: {error}", "Check its permissions, or restore it from a copy."
        )


def _ranking(data: dict[str, Any]) -> Ranking:
    data["entrants"] = [Entrant(**entrant) for entrant in data["entrants"]]
    data["baseline"] = data["baseline"] and Entrant(**data["baseline"])
    if data.get("workloads"):
        from perfcamp.inventory.spaces.workloads import Workloads  # late, for `perfcamp status`

        data["workloads"] = Workloads(**data["workloads"])
    return Ranking(**data)


def _among(column: str, first: int, besides: Sequence[int]) -> str:
    return f"({column} >= {first:d} OR {column} IN ({', '.join(f'{number:d}' for number in besides)}))"
