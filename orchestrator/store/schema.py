"""The layout of a campaign's folder and of its store, and the records that the store's tables hold.

A change here needs a new `VERSION` and a step in `migrations.py`.
"""

import re
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from perfcamp.inventory.spaces.options import Configuration
from perfcamp.orchestrator.records import Prediction, Purpose, Result, Role

if TYPE_CHECKING:
    from perfcamp.inventory.campaigns.command_lines import Commands

MODEL_NAME = "model.json"
APPLICATION_ID = 0x70657266  # "perf"
VERSION = 11

# The number of the confirmation that a configuration belongs to, for the campaign's own.
OWN = 0

TABLES = {
    "configurations": """
        id           INTEGER PRIMARY KEY,        -- rises in the order in which they were drawn
        confirmation INTEGER NOT NULL DEFAULT 0, -- 0 for the campaign's own, or an id in `confirmations`
        round        INTEGER NOT NULL,
        options      TEXT NOT NULL,              -- JSON, by name
        status       TEXT,                       -- NULL until its last run has ended
        metrics      TEXT,                       -- JSON: the typical value of its runs, on one scale
        role         TEXT NOT NULL,
        prediction   TEXT,                       -- JSON: the model's rows, and its value for each metric
        UNIQUE (confirmation, options)""",
    "runs": """
        id            INTEGER PRIMARY KEY AUTOINCREMENT,
        configuration INTEGER NOT NULL REFERENCES configurations,
        purpose       TEXT NOT NULL,
        status        TEXT,                      -- NULL from when the job is sent until its result is back
        metrics       TEXT,                      -- JSON
        host          TEXT,
        reason        TEXT,
        command       TEXT,
        exit_code     INTEGER,
        stdout        TEXT,
        stderr        TEXT,
        started       REAL,                      -- by its host's clock, in seconds since 1970
        seconds       REAL,                      -- that it held its slot
        load          REAL,
        busy          REAL,
        machine       INTEGER REFERENCES machines,
        at_least      REAL,                      -- the seconds after which it was stopped
        other_hosts   TEXT NOT NULL DEFAULT '',  -- of its service or further nodes, with commas between
        cores         TEXT,                      -- JSON: their state while it ran
        drift         TEXT,                      -- JSON by metric, only from a store up to format 9
        profile       TEXT,                      -- JSON
        part_of       INTEGER REFERENCES runs    -- for a suite's further benchmark, its run""",
    "machines": """
        id    INTEGER PRIMARY KEY,
        facts TEXT NOT NULL UNIQUE               -- JSON: the processor, kernel, governor and tools""",
    "imports": """
        options TEXT NOT NULL UNIQUE,            -- JSON, by name
        source  TEXT NOT NULL,
        metrics TEXT NOT NULL                    -- JSON, as they were in the source""",
    "fits": """
        metric TEXT NOT NULL,
        rows   INTEGER NOT NULL,
        error  REAL,
        bound  REAL,
        PRIMARY KEY (metric, rows)""",
    "confirmations": """
        id       INTEGER PRIMARY KEY,            -- 0 for a search's finals, and one for each `best --confirm`
        ranking  TEXT,                           -- JSON of a `Ranking`. NULL unless it came to its end
        last_run INTEGER,                        -- the campaign's own at that time
        scale    TEXT                            -- JSON of the `Scale` of a `best --confirm`""",
    "pairs": """
        id      INTEGER PRIMARY KEY,             -- a comparison's runs of both versions on one configuration
        options TEXT NOT NULL,                   -- JSON, by name
        draw    INTEGER,                         -- the number of the uniform draw that it tests, if any
        suspect TEXT,                            -- JSON of the `Suspect` that it is to confirm, if any
        old_run INTEGER REFERENCES runs,         -- NULL until both runs have ended
        new_run INTEGER REFERENCES runs,
        versions TEXT,                           -- JSON: in a history, the old and the new one
        role    TEXT NOT NULL DEFAULT ''         -- in a history, a `PairRole`""",
    "priors": """
        name TEXT NOT NULL UNIQUE,               -- of the model that `--from` named
        data TEXT NOT NULL                       -- JSON of a `Prior`""",
    "fingerprint": """
        kind  TEXT NOT NULL,                     -- see `inventory.campaigns.fingerprint`
        step  TEXT NOT NULL,
        name  TEXT NOT NULL,                     -- JSON, since a file's name may not be UTF-8
        value TEXT NOT NULL,                     -- JSON
        PRIMARY KEY (kind, step, name)""",
    # These have at most one row, as has the table of each `SingleRow`.
    "status": "fields TEXT NOT NULL  -- JSON of the `STATUS_FIELDS`",
    "model": "data TEXT NOT NULL  -- JSON, as in model.json",
    "findings": "data TEXT NOT NULL  -- JSON of a comparison's `Findings`",
}
INDEXES = ["CREATE INDEX runs_by_configuration ON runs (configuration)"]

# What the table `status` holds. The public `Status` may gain other fields without a new format.
STATUS_FIELDS = (
    *("name", "state", "target", "rule", "seed", "elapsed", "limit", "notes", "units", "require"),
    *("measured", "failed", "cut_short", "imported", "runs", "hosts", "host_flags"),
    *("error", "errors", "error_bound", "bounds", "audited", "noise", "spreads_runs", "weights"),
    *(
        "forecast",
        "forecast_seconds",
        "forecast_is_rest",
        "failing",
        "failing_share",
        "best",
        "front",
        "nearest",
    ),
)

# The table `runs` has a column for each field of a result, but for the options. Each benchmark has a row.
RESULT_COLUMNS = [column.name for column in fields(Result) if column.name not in ("options", "benchmarks")]


def create_table(name: str) -> str:
    return f"CREATE TABLE {name} ({TABLES[name]}\n)"


def json_columns(table: str) -> list[str]:
    """Those whose declaration says that they hold JSON."""
    return re.findall(r"^\s*(\w+) .*-- JSON", TABLES[table], re.MULTILINE)


class StoredConfiguration(NamedTuple):
    """A row of `configurations`."""

    id: int
    round: int
    options: Configuration
    status: str | None
    metrics: dict[str, float]
    role: Role
    prediction: Prediction | None


class StoredRun(NamedTuple):
    """A row of `runs` that has its result, with its configuration's options."""

    configuration: int
    options: Configuration
    purpose: Purpose
    result: Result


class ImportedRow(NamedTuple):
    """A row of `imports`."""

    options: Configuration
    source: str
    metrics: dict[str, float]


@dataclass(frozen=True)
class SingleRow:
    """A record that is the only row of its table, with a column of JSON for each field."""

    table: ClassVar[str]


@dataclass(frozen=True)
class Layout(SingleRow):
    """The columns of a campaign's results, as of its last run."""

    table = "layout"
    options: list[str]
    metrics: list[str]
    learned: list[str] | None  # None in a store of format 1
    space: dict[str, Any] | None  # as `space_to_data` gives it


@dataclass(frozen=True)
class Origin(SingleRow):
    """What answers and reports need of the campaign file, which may be elsewhere by then."""

    table = "origin"
    campaign: str | None = None  # its path, or a built-in's name
    text: str | None = None
    goals: dict[str, str] = field(default_factory=dict)
    baseline: Configuration | None = None
    commands: "Commands | None" = None
    besides: list[str] = field(default_factory=list)  # the keys of `[system]` that `commands` leaves out


@dataclass(frozen=True)
class Experiment(SingleRow):
    """The stored part of an `Identity`."""

    table = "experiment"
    id: str
    hosts: dict[str, dict[str, str]]  # see `agents.workspace.dependencies`
    units: dict[str, str]
    counter: str | None


@dataclass(frozen=True)
class Nights(SingleRow):
    """What a history remembers from one call to the next. Its versions go by the digests of their files."""

    table = "nights"
    newest: str  # the last version of the latest call
    runs: int = 0  # and the seconds, before the first call that had this end
    elapsed: float = 0
    earlier_ends: list[str] = field(default_factory=list)  # of the calls before that, which had a verdict
    regressed_ends: list[str] = field(default_factory=list)  # those of them that found a regression


@dataclass(frozen=True)
class AuditScope(SingleRow):
    """From which draw on a campaign's results count towards its bound."""

    table = "audit_scope"
    basis: list[Any]  # the learner, the metrics and the priors. Errors count while these stay.
    draws_since: int = 0  # the space has been the same since this draw
    errors_since: int = 0
    avoided: list[str] = field(default_factory=list)  # the regions that draws have kept out of


@dataclass(frozen=True)
class LastFit(SingleRow):
    """What the stored model was fitted to, so that a resume need not fit it again."""

    table = "last_fit"
    settings: list[Any]  # the metrics' goals, the learner and the seed
    sample: list[Any]  # a `Sample.summary`
    errors: dict[str, float | None]


@dataclass(frozen=True)
class CalibrationState(SingleRow):
    """What a campaign has learned of its hosts and their cores."""

    table = "calibration"
    reference_ids: list[int] = field(default_factory=list)
    scale: dict[str, Any] = field(default_factory=dict)  # as `Scale.from_data` takes it
    rescalings: int = 0  # how often values have been corrected


@dataclass(frozen=True)
class Archive(SingleRow):
    """What a long campaign has evicted from its memory, and a resume therefore does not read.

    The reference configurations and their runs are never part of it.
    """

    table = "archive"
    unheld_before: int = 0  # the id of the first configuration that is held
    summed_before: int = 0  # that of the first whose single runs are held
    settled: dict[str, int] = field(default_factory=dict)  # the configurations that are not held, by status
    work: list[list[Any]] = field(default_factory=list)  # of runs that are not held: as `StoreReader.work`
    is_scaled: bool = False  # some of their values have been corrected for a host's speed


TABLES |= {
    kind.table: "  -- JSON\n".join(f"{column.name} TEXT," for column in fields(kind)).rstrip(",")
    + "  -- JSON"
    for kind in SingleRow.__subclasses__()
}
