"""Up to format 8, a search's result was only in its status, and a metric on a workload was `time{0}`."""

import json
import sqlite3
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from perfcamp.inventory.spaces.options import sorted_values
from perfcamp.orchestrator.records import Entrant, Ranking
from perfcamp.orchestrator.store.old_scales import factor_at, old_scale

if TYPE_CHECKING:
    from perfcamp.orchestrator.limits import Limits

_LAST_OWN_RUN = """SELECT coalesce(max(runs.id), 0) FROM runs JOIN configurations
                   ON configuration = configurations.id WHERE confirmation = 0"""


def upgrade_rankings(database: sqlite3.Connection) -> None:
    database.execute("ALTER TABLE confirmations ADD last_run INTEGER")
    query = "SELECT id, ranking FROM confirmations WHERE ranking IS NOT NULL"
    for number, text in database.execute(query).fetchall():
        ranking = json.loads(text)
        for entrant in filter(None, [*ranking["entrants"], ranking["baseline"]]):
            _split_contexts(entrant, ranking["metric"])
        if usual := ranking["baseline"]:
            ranking["keeps_baseline"] = ranking["entrants"][0]["configuration"] == usual["configuration"]
        # Up to format 3, conditions were not checked on the new runs. Such a ranking answers nothing.
        is_valid = ranking.pop("has_checked", False) or not ranking.get("where")
        before = f"""{_LAST_OWN_RUN} AND runs.id < (SELECT max(runs.id) FROM runs JOIN configurations
                     ON configuration = configurations.id WHERE confirmation = {number})"""
        last_run = database.execute(before).fetchone()[0] if is_valid else -1
        update = "UPDATE confirmations SET ranking = ?, last_run = ? WHERE id = ?"
        database.execute(update, (json.dumps(ranking), last_run, number))
    status = json.loads(database.execute("SELECT fields FROM status").fetchone()[0])
    if (status.get("best") or {}).get("confirmed") and (finals := _finals(database, status)):
        insert = f"INSERT INTO confirmations VALUES (0, ?, ({_LAST_OWN_RUN}))"
        database.execute(insert, (json.dumps(asdict(finals)),))


def _split_contexts(entrant: dict[str, Any], first: str) -> None:
    metrics, contexts = {first: entrant["runs"]}, dict[int, dict[str, list[float]]]()
    for name, runs in entrant.pop("limited", {}).items():
        metric, brace, place = name.partition("{")
        if brace:
            contexts.setdefault(int(place.rstrip("}")), {})[metric] = runs
        else:
            metrics[name] = runs
    entrant |= {"metrics": metrics, "contexts": [contexts[place] for place in sorted(contexts)]}


def _finals(database: sqlite3.Connection, status: dict[str, Any]) -> Ranking | None:
    """The finalists and the baseline, with the runs that confirmed them."""
    # These imports are late, so that `perfcamp status` on other stores needs no numpy.
    from perfcamp.inventory.spaces.workloads import PLAIN, Workloads
    from perfcamp.learners.direction import cost_sign
    from perfcamp.orchestrator.contexts import Contexts

    best, workloads = status["best"], PLAIN
    metric, usual, rows = best["metric"], best.get("baseline") or {}, best.get("workloads", [])
    if rows:
        workloads = Workloads(
            [row["workload"] for row in rows], [row["weight"] for row in rows], best["across"]
        )
    goal = (_cell(database, "goals", "origin") or {}).get(metric, "min")
    bests = [row["best"] for row in rows]
    runs = _confirming_runs(database, metric, list(best.get("metrics", [metric])))
    turns = Contexts(workloads, {metric: goal}, {metric: bests}).entrants(runs)
    entered: dict[object, Entrant] = {}
    for turn in turns:
        if turn.is_done:
            key = sorted_values(turn.configuration)
            entered[key] = entered[key].plus(turn) if key in entered else turn
    baseline = entered.get(sorted_values(workloads.on_first(usual["configuration"]))) if usual else None
    if not (winner := entered.pop(sorted_values(workloads.on_first(best["configuration"])), None)):
        return None
    limits = _limits(database, status)
    others = [limits.checked(other, workloads, None) for other in entered.values() if other is not baseline]
    others.sort(key=lambda other: (bool(other.failure), cost_sign(goal) * other.value))
    return Ranking(
        metric,
        goal,
        [winner, *others],
        baseline=baseline,
        change=usual.get("change"),
        margin=usual.get("margin"),
        where=status.get("require", []),
        workloads=workloads if rows else None,
        bests=bests,
        of_search=True,
        keeps_baseline=usual.get("is_kept", False),
        baseline_breaks=usual.get("broken", []),
    ).for_answers()


def _limits(database: sqlite3.Connection, status: dict[str, Any]) -> "Limits":
    from perfcamp.inventory.spaces.requirements import Requirements
    from perfcamp.inventory.spaces.serial import space_from_data
    from perfcamp.orchestrator.limits import Limits

    if not status.get("require"):
        return Limits()
    space = space_from_data(_cell(database, "space", "layout"), "the stored campaign")
    required = Requirements(status["require"], space, _cell(database, "metrics", "layout"))
    return Limits(required, status.get("units", {}))


def _confirming_runs(database: sqlite3.Connection, first: str, metrics: list[str]) -> list[Entrant]:
    scale, found = old_scale(database), []
    query = """SELECT options, host, started, runs.metrics FROM runs JOIN configurations
               ON configuration = configurations.id
               WHERE confirmation = 0 AND purpose = 'confirm' AND runs.status = 'ok'
               AND configuration NOT IN (SELECT configuration FROM runs
                                         WHERE purpose = 'confirm' AND status NOT IN ('ok', 'lost'))
               AND runs.id > (SELECT coalesce(max(id), 0) FROM runs WHERE purpose = 'measure')
               ORDER BY runs.id"""
    for options, host, started, measured in database.execute(query):
        raw = json.loads(measured)
        values = {
            name: [raw[name] / factor_at(scale.get(name, {}).get(host, ()), started)] for name in metrics
        }
        found.append(Entrant(json.loads(options), values[first], metrics=values))
    return found


def _cell(database: sqlite3.Connection, column: str, table: str) -> Any:
    row = database.execute(f"SELECT {column} FROM {table}").fetchone()
    return row and json.loads(row[0])
