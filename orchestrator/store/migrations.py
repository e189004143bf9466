"""Bringing a store or a saved model of any earlier format up to the present one.

Each step spells out the tables that it makes, so that a later change to the schema cannot alter it.
"""

import json
import re
import sqlite3
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from perfcamp.inventory.campaigns.secrets import WrittenSecrets
from perfcamp.inventory.goals import implied_goal
from perfcamp.orchestrator.store.old_rankings import upgrade_rankings
from perfcamp.orchestrator.store.old_scales import upgrade_scale
from perfcamp.orchestrator.store.schema import VERSION

# How format 3 named the parts of a fingerprint: a pattern, and the kind if the pattern has no group for it.
_PHRASES = {
    r"the (?P<kind>option|metric) '(?P<name>.*)'": "",
    r'the (?P<kind>constraint) "(?P<name>.*)"': "",
    r"the shipped (?P<kind>file) (?P<name>.*)": "",
    r"the (?P<step>\w+) (?P<kind>command|variable|template)(?: (?P<name>.*))?": "",
    r"`(?P<name>.*)`": "setting",
    r"the standard input": "stdin",
    r"the replay table": "replay",
}
_TABLES_OF_FORMAT_4 = {
    "widened": """id INTEGER PRIMARY KEY, confirmation INTEGER NOT NULL DEFAULT 0, round INTEGER NOT NULL,
        options TEXT NOT NULL, status TEXT, metrics TEXT, role TEXT NOT NULL, prediction TEXT,
        UNIQUE (confirmation, options)""",
    "confirmations": "id INTEGER PRIMARY KEY, ranking TEXT",
    "fingerprint": """kind TEXT NOT NULL, step TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL,
        PRIMARY KEY (kind, step, name)""",
    "status": "fields TEXT NOT NULL",
    "model": "data TEXT NOT NULL",
    "layout": "options TEXT, metrics TEXT, learned TEXT, space TEXT",
    "origin": "campaign TEXT, text TEXT, goals TEXT, baseline TEXT, commands TEXT, besides TEXT",
    "audit_scope": "basis TEXT, sources TEXT, draws_since TEXT, errors_since TEXT, avoided TEXT",
    "last_fit": "settings TEXT, sample TEXT, errors TEXT",
    "calibration": "reference_ids TEXT, base TEXT, breaks TEXT, scale TEXT, rescalings TEXT",
}
_RUN_COLUMNS = (
    *("status", "host", "reason", "command", "exit_code", "stdout", "stderr"),
    *("started", "seconds", "load", "busy"),
)


def upgrade_store(database: sqlite3.Connection, version: int) -> None:
    """Call it inside a transaction, so that a store is never left half upgraded."""
    try:
        for step in _STEPS[version - 1 :]:
            step(database)
    except (LookupError, TypeError, ValueError) as error:
        raise sqlite3.DatabaseError(f"its records are damaged ({error!r})") from error
    database.execute(f"PRAGMA user_version = {VERSION}")


def _to_format_2(database: sqlite3.Connection) -> None:
    database.execute("ALTER TABLE configurations ADD role TEXT NOT NULL DEFAULT 'chosen'")
    database.execute("ALTER TABLE configurations ADD prediction TEXT")
    database.execute("ALTER TABLE fits ADD bound REAL")
    database.execute(
        "CREATE TABLE imports (options TEXT NOT NULL UNIQUE, source TEXT NOT NULL, metrics TEXT NOT NULL)"
    )


def _to_format_3(database: sqlite3.Connection) -> None:
    database.execute("CREATE TABLE machines (id INTEGER PRIMARY KEY, facts TEXT NOT NULL UNIQUE)")
    for column in (
        "started REAL",
        "seconds REAL",
        "load REAL",
        "busy REAL",
        "machine INTEGER REFERENCES machines",
    ):
        database.execute(f"ALTER TABLE runs ADD {column}")


def _to_format_4(database: sqlite3.Connection) -> None:
    """Format 3 kept all but configurations and runs as JSON under keys, in the table `campaign`."""
    texts = dict(database.execute("SELECT key, value FROM campaign"))
    old = {key: json.loads(text) for key, text in texts.items()}
    database.execute("DROP TABLE campaign")
    for table, columns in _TABLES_OF_FORMAT_4.items():
        database.execute(f"CREATE TABLE {table} ({columns})")
    columns = "id, round, options, status, metrics, role, prediction"
    database.execute(f"INSERT INTO widened ({columns}) SELECT {columns} FROM configurations")
    database.execute("DROP TABLE configurations")
    database.execute("ALTER TABLE widened RENAME TO configurations")
    (drawn,) = database.execute("SELECT count(*) FROM configurations").fetchone()

    for table, row in _single_rows(old, drawn).items():
        if row:
            database.execute(
                f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", [*map(json.dumps, row)]
            )
    if "model" in old:
        database.execute("INSERT INTO model VALUES (?)", (old["model"],))
    parts = [(*_part(phrase), json.dumps(value)) for phrase, value in old["fingerprint"].items()]
    database.executemany("INSERT INTO fingerprint VALUES (?, ?, ?, ?)", parts)
    if old.get("contests"):
        _move_confirmations(database, old)


def _single_rows(old: dict[str, Any], drawn: int) -> dict[str, list[Any] | None]:
    """What belonged to a narrower space is reset, as a resume would have done."""
    origin, scope, fit, calibration = (old.get(key) for key in ("origin", "scope", "fit", "calibration"))
    if scope and scope["space"] != old["fingerprint"]:
        scope |= {"draws": drawn, "errors": drawn, "avoided": []}
    if fit and ("mark" not in fit or fit["settings"][3:] != [old["fingerprint"]]):
        fit = None
    space = old.get("space") or json.loads(old.get("model", "{}")).get("space")
    return {
        "status": [old["status"]],
        "layout": [old["options"], old["metrics"], old.get("learned"), space],
        "origin": origin
        and [origin[key] for key in ("campaign", "text", "goals", "baseline", "commands", "besides")],
        "audit_scope": scope
        and [scope["model"], scope.get("sources", []), scope["draws"], scope["errors"], scope["avoided"]],
        "last_fit": fit and [fit["settings"][:3], [*fit["mark"], 0][:5], fit["errors"]],
        "calibration": calibration
        and [
            *(calibration[key] for key in ("references", "base", "breaks", "scale")),
            old.get("rescalings", 0),
        ],
    }


def _part(phrase: str) -> tuple[str, str, str]:
    for pattern, kind in _PHRASES.items():
        if found := re.fullmatch(pattern, phrase, re.DOTALL):
            groups = found.groupdict("")
            return groups.get("kind", kind), groups.get("step", ""), json.dumps(groups.get("name", ""))
    return "setting", "", json.dumps(phrase)


def _move_confirmations(database: sqlite3.Connection, old: dict[str, Any]) -> None:
    """Format 3 did not tell one confirmation's runs from the next one's, so they all become the first."""
    ranking = old.get("confirmed")
    if ranking:
        ranking["entrants"] = ranking.pop("standings")
        del ranking["verdict"]  # which follows from the rest
    database.execute("INSERT INTO confirmations VALUES (1, ?)", (ranking and json.dumps(ranking),))
    for options, result in (run for number in range(old["contests"]) for run in old[f"contest {number}"]):
        cells = {name: result[name] for name in _RUN_COLUMNS}
        cells |= {
            name: cell.encode(errors="replace").decode() for name, cell in cells.items() if type(cell) is str
        }
        cells |= {
            "options": json.dumps(options, sort_keys=True),
            "metrics": json.dumps(result["metrics"]),
            "facts": json.dumps(result["machine"], sort_keys=True),
        }
        if result["machine"]:
            database.execute("INSERT OR IGNORE INTO machines (facts) VALUES (:facts)", cells)
        database.execute(
            """INSERT OR IGNORE INTO configurations (confirmation, round, options, role)
               VALUES (1, 0, :options, 'chosen')""",
            cells,
        )
        database.execute(
            f"""INSERT INTO runs (configuration, purpose, metrics, machine, {", ".join(_RUN_COLUMNS)})
                SELECT id, 'confirm', :metrics, (SELECT id FROM machines WHERE facts = :facts),
                       :{", :".join(_RUN_COLUMNS)}
                FROM configurations WHERE confirmation = 1 AND options = :options""",
            cells,
        )


def _to_format_5(database: sqlite3.Connection) -> None:
    database.execute(
        """CREATE TABLE pairs (id INTEGER PRIMARY KEY, options TEXT NOT NULL, draw INTEGER, suspect TEXT,
           old_run INTEGER REFERENCES runs, new_run INTEGER REFERENCES runs)"""
    )
    database.execute("CREATE TABLE priors (name TEXT NOT NULL UNIQUE, data TEXT NOT NULL)")
    database.execute("CREATE TABLE narrowed (basis TEXT, draws_since TEXT, errors_since TEXT, avoided TEXT)")
    database.execute("INSERT INTO narrowed SELECT basis, draws_since, errors_since, avoided FROM audit_scope")
    database.execute("DROP TABLE audit_scope")
    database.execute("ALTER TABLE narrowed RENAME TO audit_scope")
    database.execute("CREATE TABLE findings (data TEXT NOT NULL)")


def _to_format_6(database: sqlite3.Connection) -> None:
    database.execute("ALTER TABLE runs ADD at_least REAL")


def _to_format_7(database: sqlite3.Connection) -> None:
    database.execute("ALTER TABLE runs ADD other_hosts TEXT NOT NULL DEFAULT ''")
    columns = "unheld_before TEXT, summed_before TEXT, settled TEXT, work TEXT, is_scaled TEXT"
    database.execute(f"CREATE TABLE archive ({columns})")


def _to_format_8(database: sqlite3.Connection) -> None:
    database.execute("UPDATE status SET fields = json_insert(fields, '$.host_flags', json('[]'))")


def _to_format_9(database: sqlite3.Connection) -> None:
    """Functions have another digest, and the secrets that a campaign file spells out are no longer stored."""
    database.execute("CREATE TABLE experiment (id TEXT, hosts TEXT, units TEXT)")
    database.execute("DELETE FROM fingerprint WHERE kind = 'function'")
    upgrade_rankings(database)
    database.execute("PRAGMA secure_delete = ON")
    query = "SELECT rowid, kind, step, name, value FROM fingerprint WHERE kind IN ('variable', 'command')"
    versions: dict[str, list[tuple[int, str, str]]] = {}
    for row, kind, step, name, value in database.execute(query).fetchall():
        side = step.rpartition(" ")[0]
        versions.setdefault(side, []).append(
            (row, json.loads(name) if kind == "variable" else "", json.loads(value))
        )
    for parts in versions.values():
        variables = [(name, text) for _, name, text in parts if name]
        secrets = WrittenSecrets.find(variables, [text for _, name, text in parts if not name])
        if secrets.values:
            hidden = [(json.dumps(secrets.hidden(text, name)), row) for row, name, text in parts]
            database.executemany("UPDATE fingerprint SET value = ? WHERE rowid = ?", hidden)
            _hide(database, secrets)


def _to_format_10(database: sqlite3.Connection) -> None:
    database.execute("ALTER TABLE runs ADD cores TEXT")
    database.execute("ALTER TABLE runs ADD drift TEXT")
    database.execute("ALTER TABLE confirmations ADD scale TEXT")
    database.execute("UPDATE status SET fields = json_insert(fields, '$.forecast_is_rest', json('false'))")
    upgrade_scale(database)


def _to_format_11(database: sqlite3.Connection) -> None:
    database.execute("ALTER TABLE runs ADD profile TEXT")
    database.execute("ALTER TABLE runs ADD part_of INTEGER REFERENCES runs")
    database.execute("ALTER TABLE pairs ADD versions TEXT")
    database.execute("ALTER TABLE pairs ADD role TEXT NOT NULL DEFAULT ''")
    database.execute("ALTER TABLE experiment ADD counter TEXT")
    database.execute("UPDATE experiment SET counter = 'null'")
    database.execute(
        "CREATE TABLE nights (newest TEXT, runs TEXT, elapsed TEXT, earlier_ends TEXT, regressed_ends TEXT)"
    )


def _hide(database: sqlite3.Connection, secrets: WrittenSecrets) -> None:
    def hidden(data: Any, key: str = "") -> Any:
        if isinstance(data, dict):
            return {name: hidden(value, name) for name, value in data.items()}
        if isinstance(data, list):
            return list(map(hidden, data))
        return secrets.hidden(data, key) if isinstance(data, str) else data

    database.create_function("hidden", 1, hidden)
    database.create_function("hidden_json", 1, lambda text: json.dumps(hidden(json.loads(text))))
    columns = ("reason", "command", "stdout", "stderr")
    database.execute(f"UPDATE runs SET {', '.join(f'{name} = hidden({name})' for name in columns)}")
    database.execute("UPDATE findings SET data = hidden_json(data)")
    database.execute("UPDATE origin SET commands = hidden_json(commands)")
    for (stored,) in database.execute("SELECT text FROM origin").fetchall():
        if text := json.loads(stored):
            from perfcamp.inventory.campaigns.document import Document  # late, for `perfcamp status`

            document, _ = Document(Path(), text, tomllib.loads(text)).without_secrets()
            database.execute("UPDATE origin SET text = ?", (json.dumps(document.text),))


_STEPS: list[Callable[[sqlite3.Connection], None]] = [
    _to_format_2,
    _to_format_3,
    _to_format_4,
    _to_format_5,
    _to_format_6,
    _to_format_7,
    _to_format_8,
    _to_format_9,
    _to_format_10,
    _to_format_11,
]


def upgrade_model(data: dict[str, Any]) -> dict[str, Any]:
    if data["version"] == 1:
        data["failing"] = []
        for metric in data["metrics"].values():
            if metric["learner"] == "gp":
                _as_ensembles(metric["state"])
    if data["version"] <= 2:
        data = {"tabular": False, **data, "failed": [], "notes": []}
    if data["version"] <= 3:
        data |= {"weights": {}, "inherited": []}
    if data["version"] <= 4:
        data["stopped"] = []
    if data["version"] <= 5:
        data |= {"units": {}, "across": "mean"}
    if data["version"] <= 6:  # a table's metric was minimized unless something said otherwise
        minimized = [name for name, metric in data["metrics"].items() if metric["goal"] == "min"]
        doubtful = [name for name in minimized if implied_goal(name, data["units"].get(name, "")) != "min"]
        data["assumed"] = doubtful if data["tabular"] else []
    return data


def _as_ensembles(state: dict[str, Any]) -> None:
    """Format 1 has one process for each leaf, and one scale for all."""
    state["logarithmic"], origin, spread = state.pop("warp")
    warp = {"power": 0, "origin": origin, "centre": 0, "spread": spread, "low": 0, "high": 0}
    state["committees"] = [
        [{"warp": warp, "process": process, "error": 1}] for process in state.pop("processes")
    ]
    state |= {"cliff": None, "blunders": 0, "scales": ["rank"] * len(state["knots"])}
