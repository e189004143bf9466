"""Measurements made elsewhere, put on this campaign's scale by measuring a few of them again."""

import math
import statistics
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from inventory.campaigns.definition import Definition
from inventory.spaces.space import Key
from learners.errors import mean_error
from orchestrator.campaign.ledger import Ledger
from orchestrator.store.writer import Store

CHECKS = 5
_MOST_MISFIT = 0.25

Rows = dict[Key, dict[str, float]]


class Conversion(NamedTuple):
    factor: float
    misfit: float  # the mean relative error that is left after scaling
    pairs: int


class Imports:
    """Each file has its own scale. A configuration that is measured here loses its imported value."""

    def __init__(self, store: Store, definition: Definition, ledger: Ledger) -> None:
        self._ledger, self._metrics = ledger, definition.learned
        self._most_misfit = max(_MOST_MISFIT, 2 * definition.settings.stop.error)
        space = definition.space
        table = None if space.rows is None else set(space.rows)
        self._files: dict[str, Rows] = {}
        self._left_out = 0
        for row in store.imported():
            key = space.key(row.options)
            if set(self._metrics) <= set(row.metrics) and (table is None or key in table):
                self._files.setdefault(row.source, {})[key] = row.metrics
            else:
                self._left_out += 1
        self.identity = [[source, len(rows)] for source, rows in self._files.items()]

    @property
    def count(self) -> int:
        """Of the imported configurations that are not measured here."""
        return sum(key not in self._ledger.values for rows in self._files.values() for key in rows)

    def rows(self) -> Rows:
        """Scaled, and only from files that have been checked and agree with what is measured here."""
        found: Rows = {}
        for rows in self._files.values():
            if scales := self._usable(rows):
                for key, row in rows.items():
                    if key not in self._ledger.values and key not in self._ledger.failures:
                        found[key] = {metric: row[metric] * scale.factor for metric, scale in scales.items()}
        return found

    def used(self) -> list[Any]:
        return [[source, len(rows)] for source, rows in self._files.items() if self._usable(rows)]

    def misfit(self, unmeasured: float) -> float:
        """What the files' errors would add to the mean over so many configurations. No audit sees that."""
        misfits = (
            (len(rows), one.misfit) for rows in self._files.values() for one in self._usable(rows).values()
        )
        return max((misfit * min(rows / max(unmeasured, 1), 1) for rows, misfit in misfits), default=0.0)

    def unchecked(self) -> list[Key]:
        """What is still to be measured again, spread from each file's lowest value to its highest."""
        ledger, found = self._ledger, []
        for rows in self._files.values():
            failed = sum(key in ledger.failures for key in rows)
            wanted = CHECKS + min(failed, CHECKS) - sum(key in ledger.drawn for key in rows)
            fresh = [
                key
                for key in sorted(rows, key=lambda key: rows[key][self._metrics[0]])
                if key not in ledger.drawn
            ]
            wanted = min(wanted, len(fresh))
            found += [fresh[len(fresh) * (2 * place + 1) // (2 * wanted)] for place in range(wanted)]
        return found

    def notes(self) -> Iterator[str]:
        if self._left_out:
            yield f"{self._left_out:,} imported rows are not used: they lack a metric or are not valid."
        for source, rows in self._files.items():
            scales = self._scales(rows)
            if not scales:
                yield f"{source} is not used, since none of its configurations has been measured here."
            for metric, scale in scales.items():
                how = f"on {scale.pairs} configurations measured here too"
                if scale.misfit > self._most_misfit:
                    yield f"{source} is not used: scaled, its {metric} is off by {scale.misfit:.0%} {how}."
                elif self._usable(rows):
                    yield (
                        f"The {metric} in {source} is multiplied by {scale.factor:.3g}, and is then off by "
                        f"{scale.misfit:.1%} {how}. It trains the model, and has no part in the audit."
                    )

    def _usable(self, rows: Rows) -> dict[str, Conversion]:
        scales = self._scales(rows)
        return {} if any(scale.misfit > self._most_misfit for scale in scales.values()) else scales

    def _scales(self, rows: Rows) -> dict[str, Conversion]:
        here = self._ledger.values
        shared = [key for key in rows if key in here]
        return {
            metric: _scale([(rows[key][metric], here[key][metric]) for key in shared])
            for metric in self._metrics
            if shared
        }


def _scale(pairs: list[tuple[float, float]]) -> Conversion:
    ratios = [math.log(ours / theirs) for theirs, ours in pairs if ours * theirs > 0]
    factor = math.exp(statistics.median(ratios)) if ratios else 1.0
    there, here = np.array(pairs, dtype=float).T
    return Conversion(factor, mean_error(here, there * factor), len(pairs))
