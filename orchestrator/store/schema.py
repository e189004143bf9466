"""The layout of a campaign's folder and of its store."""

MODEL_NAME = "model.json"

APPLICATION_ID = 0x70657266  # "perf"

# Each step takes a store to the next version, starting from an empty file.
STEPS = [
    f"""
PRAGMA application_id = {APPLICATION_ID};

CREATE TABLE campaign (
    key   TEXT PRIMARY KEY,
    value TEXT NOT NULL                -- JSON
);

CREATE TABLE configurations (
    id      INTEGER PRIMARY KEY,       -- the order in which they were drawn
    round   INTEGER NOT NULL,
    options TEXT NOT NULL UNIQUE,      -- JSON, by name
    status  TEXT,                      -- NULL until its last run has ended
    metrics TEXT                       -- JSON: the medians of its runs, on one scale
);

CREATE TABLE runs (
    id            INTEGER PRIMARY KEY AUTOINCREMENT,
    configuration INTEGER NOT NULL REFERENCES configurations,
    purpose       TEXT NOT NULL,
    status        TEXT,                -- NULL from when the job is sent until its result is back
    metrics       TEXT,                -- JSON
    host          TEXT,
    reason        TEXT,
    command       TEXT,
    exit_code     INTEGER,
    stdout        TEXT,
    stderr        TEXT
);
CREATE INDEX runs_by_configuration ON runs (configuration);

CREATE TABLE fits (
    metric TEXT NOT NULL,
    rows   INTEGER NOT NULL,
    error  REAL,
    PRIMARY KEY (metric, rows)
);
""",
    """
ALTER TABLE configurations ADD role TEXT NOT NULL DEFAULT 'chosen';
ALTER TABLE configurations ADD prediction TEXT;  -- JSON: the model's rows, and its value for each metric
ALTER TABLE fits ADD bound REAL;

CREATE TABLE imports (
    options TEXT NOT NULL UNIQUE,      -- JSON, by name
    source  TEXT NOT NULL,
    metrics TEXT NOT NULL              -- JSON, as they were in the source
);
""",
    """
CREATE TABLE machines (
    id    INTEGER PRIMARY KEY,
    facts TEXT NOT NULL UNIQUE         -- JSON: the processor, kernel, governor and tools
);
ALTER TABLE runs ADD started REAL;     -- by its host's clock, in seconds since 1970
ALTER TABLE runs ADD seconds REAL;     -- that it held its slot
ALTER TABLE runs ADD load REAL;
ALTER TABLE runs ADD busy REAL;
ALTER TABLE runs ADD machine INTEGER REFERENCES machines;
""",
]
VERSION = len(STEPS)
