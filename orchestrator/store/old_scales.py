"""Up to format 9, a host had a factor for each period of time in which it kept one speed."""

import json
import sqlite3
import statistics
from collections.abc import Mapping, Sequence
from typing import Any

Periods = Sequence[Sequence[Any]]  # each with its first moment, its last, and its factor
OldScale = Mapping[str, Mapping[str, Periods]]  # by metric and host


def old_scale(database: sqlite3.Connection) -> OldScale:
    row = database.execute("SELECT scale FROM calibration").fetchone()
    return (json.loads(row[0]) if row else None) or {}


def factor_at(periods: Periods, when: float | None) -> float:
    """Between two periods, it is the mean of both."""
    if not periods or when is None:
        return 1.0
    place = max(place for place, (first, _, _) in enumerate(periods) if first is None or when >= first)
    _, last, factor = periods[place]
    if last is None or when <= last:
        return float(factor)
    return statistics.geometric_mean(period[2] for period in periods[place : place + 2])


def upgrade_scale(database: sqlite3.Connection) -> None:
    """A host keeps one factor. What a period had beyond that is kept with each of its runs."""
    old, hosts = old_scale(database), dict[str, dict[str, float]]()
    row = database.execute("SELECT base FROM calibration").fetchone()
    base = row and json.loads(row[0])
    for metric, periods_by_host in old.items():
        for host, periods in periods_by_host.items():
            if host != base:
                factors = [period[2] for period in periods]
                factor = statistics.geometric_mean(factors) if len(factors) > 1 else factors[0]
                hosts.setdefault(metric, {})[host] = factor

    def drift(host: str, when: float | None) -> str | None:
        found = {
            metric: factor_at(periods[host], when) / hosts.get(metric, {}).get(host, 1)
            for metric, periods in old.items()
            if host in periods
        }
        return json.dumps(found) if any(factor != 1 for factor in found.values()) else None

    def rescaled(text: str) -> str:
        """A prediction had the factor of the base host's first period at the time."""
        rows, metrics, *rest = json.loads(text)
        then = (rest[0] if rest else None) or {}
        now = {metric: periods[base][0][2] for metric, periods in old.items() if base in periods}
        values = {name: value * then.get(name, 1) / now.get(name, 1) for name, value in metrics.items()}
        return json.dumps([rows, values, None])

    database.create_function("drift", 2, drift)
    database.create_function("rescaled", 1, rescaled)
    if old:
        own = "SELECT id FROM configurations WHERE confirmation = 0"
        database.execute(
            f"UPDATE runs SET drift = drift(host, started) WHERE status = 'ok' AND configuration IN ({own})"
        )
    database.execute(
        "UPDATE configurations SET prediction = rescaled(prediction) WHERE prediction IS NOT NULL"
    )
    cores = {"typical": {}, "responses": {}, "own_effect": [], "working": 1}
    scale = json.dumps({"base": base, "hosts": hosts, "cores": cores})
    database.execute("CREATE TABLE narrowed (reference_ids TEXT, scale TEXT, rescalings TEXT)")
    database.execute("INSERT INTO narrowed SELECT reference_ids, ?, rescalings FROM calibration", (scale,))
    database.execute("DROP TABLE calibration")
    database.execute("ALTER TABLE narrowed RENAME TO calibration")
