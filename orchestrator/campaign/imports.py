"""Measurements made elsewhere, put on this campaign's scale by measuring a few of them again."""

import math
import statistics
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from inventory.campaigns.definition import Definition
from inventory.spaces.space import Key
from learners.errors import mean_error
from orchestrator.campaign.history import History, Rows
from orchestrator.store.schema import ImportedRow

CHECKS = 5  # configurations of each file that are measured again
_LARGEST_ERROR = 0.25  # of a file that is used, unless twice the target is more


class Conversion(NamedTuple):
    """How one metric of an imported file is put on this campaign's scale."""

    factor: float
    error: float  # the mean relative error that is left after scaling
    pairs: int  # the configurations that both have


class Imports:
    """A campaign's imported files, each with a scale of its own.

    A configuration that is measured here loses its imported value. Call `rescale` when values have changed.
    """

    def __init__(self, rows: Iterable[ImportedRow], definition: Definition, history: History) -> None:
        self._history, self._metrics = history, definition.learned
        self._largest_error = max(_LARGEST_ERROR, 2 * definition.settings.stop.error)
        space = definition.space
        table = None if space.rows is None else set(space.rows)
        self._files: dict[str, Rows] = {}
        self._left_out = 0
        for row in rows:
            key = space.key(row.options)
            if set(self._metrics) <= set(row.metrics) and (table is None or key in table):
                self._files.setdefault(row.source, {})[key] = row.metrics
            else:
                self._left_out += 1
        self._conversions: dict[str, dict[str, Conversion]] = {}  # by file and metric
        self._used: list[str] = []  # the files that have been checked, and agree with what is measured here

    @property
    def count(self) -> int:
        """Of the imported configurations that are not measured here."""
        return sum(key not in self._history.values for rows in self._files.values() for key in rows)

    def sources(self, only_used: bool) -> list[Any]:
        """The name and size of each file, as JSON data."""
        return [[name, len(self._files[name])] for name in (self._used if only_used else self._files)]

    def rescale(self) -> None:
        here = self._history.values
        for name, rows in self._files.items():
            if shared := [key for key in rows if key in here]:
                self._conversions[name] = {
                    metric: _conversion([(rows[key][metric], here[key][metric]) for key in shared])
                    for metric in self._metrics
                }
        self._used = [
            name
            for name in self._files
            if name in self._conversions
            and not any(one.error > self._largest_error for one in self._conversions[name].values())
        ]

    def rows(self) -> Rows:
        """Scaled, from the files that are used."""
        return {
            key: {metric: row[metric] * one.factor for metric, one in self._conversions[name].items()}
            for name in self._used
            for key, row in self._files[name].items()
            if key not in self._history.values and key not in self._history.failures
        }

    def added_error(self, unmeasured: float) -> float:
        """What the files' errors would add to the mean over so many configurations. No audit sees that."""
        shares = {name: min(len(self._files[name]) / max(unmeasured, 1), 1) for name in self._used}
        errors = (one.error * shares[name] for name in shares for one in self._conversions[name].values())
        return max(errors, default=0.0)

    def unchecked(self) -> list[Key]:
        """What is still to be measured again, spread from each file's lowest value to its highest."""
        history, found = self._history, []
        for rows in self._files.values():
            failed = sum(key in history.failures for key in rows)
            wanted = CHECKS + min(failed, CHECKS) - sum(key in history.drawn for key in rows)
            if wanted > 0:
                fresh = sorted(
                    (key for key in rows if key not in history.drawn),
                    key=lambda key: rows[key][self._metrics[0]],
                )
                wanted = min(wanted, len(fresh))
                found += [fresh[len(fresh) * (2 * place + 1) // (2 * wanted)] for place in range(wanted)]
        return found

    def notes(self) -> Iterator[str]:
        if self._left_out:
            yield f"{self._left_out:,} imported rows are not used: they lack a metric or are not valid."
        for name in self._files:
            if name not in self._conversions:
                yield f"{name} is not used, since none of its configurations has been measured here."
            for metric, one in self._conversions.get(name, {}).items():
                how = f"on {one.pairs} configurations measured here too"
                if one.error > self._largest_error:
                    yield f"{name} is not used: scaled, its {metric} is off by {one.error:.0%} {how}."
                elif name in self._used:
                    yield (
                        f"The {metric} in {name} is multiplied by {one.factor:.3g}, and is then off by "
                        f"{one.error:.1%} {how}. It trains the model, and has no part in the audit."
                    )


def _conversion(pairs: list[tuple[float, float]]) -> Conversion:
    ratios = [math.log(ours / theirs) for theirs, ours in pairs if ours * theirs > 0]
    factor = math.exp(statistics.median(ratios)) if ratios else 1.0
    there, here = np.array(pairs, dtype=float).T
    return Conversion(factor, mean_error(here, there * factor), len(pairs))
