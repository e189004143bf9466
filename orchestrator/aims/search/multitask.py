"""A search that also chooses the workload of each run.

It picks the configuration with the highest expected improvement in the overall loss. Losses are relative to
the best measurement on each workload.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from perfcamp.inventory.spaces.expressions import names
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.space import Key
from perfcamp.inventory.spaces.workloads import Workloads
from perfcamp.learners.analysis.losses import losses, overall
from perfcamp.learners.columns import metric_column
from perfcamp.learners.errors import Floats
from perfcamp.learners.search.acquisition import Acquisition
from perfcamp.learners.search.multitask import MultitaskSurrogate
from perfcamp.learners.search.surrogate import Costs, Variant
from perfcamp.learners.threads import one_thread
from perfcamp.orchestrator.aims.search.finals import LEAST_TOLERANCE
from perfcamp.orchestrator.aims.search.ranking import Search
from perfcamp.orchestrator.aims.search.snapshot import SearchProgress

_FIRST_ROWS = 2  # of each workload, before a model chooses
_PREDICTED_BEST_EVERY = 4  # runs


class MultitaskSearch(Search):
    """Picks a configuration as a plain search does, and runs it on the one workload that tells most about it.

    A configuration that keeps looking good comes to be run on all workloads, and only then competes. Its key
    names the first workload, as do all keys of the candidate pool.
    """

    def choose(self, count: int, reduces: bool) -> list[Configuration]:
        """Near the end, which `reduces` tells, the predicted best is run on its other workloads first."""
        with one_thread():
            keys = [] if reduces and len(self._rows) > 1 else self._first_rows(count)
            keys = keys or self._picks(count, reduces)
        return list(map(self._space.configuration, keys)) or self._left.draws(count, "candidates")

    def _first_rows(self, count: int) -> list[Key]:
        counts, keys = Counter(map(self._place_of, self._history.drawn)), list[Key]()
        for draw in self._draws if len(self._rows) < _FIRST_ROWS * len(self._cases) else ():
            place = min(self._undrawn(draw), key=counts.__getitem__)
            if len(keys) == count or (counts[place] >= _FIRST_ROWS and len(self._rows) > _FIRST_ROWS):
                break
            counts[place] += 1
            keys.append(self._on_each(draw)[place])
        return keys

    def _picks(self, count: int, reduces: bool) -> list[Key]:
        if len(self._rows) < 2:
            return []
        turn, keys = len(self._history.drawn), list[Key]()
        predicted_best = self._predicted_best if reduces or turn % _PREDICTED_BEST_EVERY < count else None
        if reduces and not predicted_best and not self._has_entry_besides_baseline:
            predicted_best = next(filter(self._is_open, self._leaders), None)
        if predicted_best:
            keys = self._by_information_gain(predicted_best)[
                : count if reduces else 1 + count // _PREDICTED_BEST_EVERY
            ]
        others = self._choose(count - len(keys), reduces) if len(keys) < count else []
        return list(dict.fromkeys([*keys, *(self._by_information_gain(key)[0] for key in others)]))

    def _by_information_gain(self, key: Key) -> list[Key]:
        """The configuration on each workload that it has not been run on."""
        surrogates = [*self._across(self._variant), *self._limits]
        gains = sum(
            (surrogate.gains(self._encode([key])) for surrogate in surrogates), np.zeros(len(self._cases))
        )
        return [
            self._on_each(key)[place] for place in sorted(self._undrawn(key), key=lambda case: -gains[case])
        ]

    @cached_property
    def _predicted_best(self) -> Key | None:
        """What is expected to be best, unless it has been run on all workloads or gains too little."""
        key = self._leaders[0]
        if not self._is_open(key) or not len(self._allowed):
            return key if self._is_open(key) else None
        pair = self._encode([self._entries[self._ranked[0]], key])
        return key if self._acquisition(self._variant).losses(pair)[0] < -LEAST_TOLERANCE else None

    @property
    def _has_entry_besides_baseline(self) -> bool:
        """Whether anything but the baseline has been run on all workloads."""
        return any(self._space.configuration(key) != self._settings.baseline for key in self._entries)

    @property
    def _variant(self) -> Variant:
        return Variant.of_turn(len(self._history.drawn))._replace(warp=None)

    # What may still be run

    def _undrawn(self, key: Key) -> list[int]:
        return [
            place for place, case_key in enumerate(self._on_each(key)) if case_key not in self._history.drawn
        ]

    def _is_open(self, key: Key) -> bool:
        """Whether it can run on every workload, and has not on all."""
        history, keys = self._history, self._on_each(key)
        undrawn = [case_key for case_key in keys if case_key not in history.drawn]
        if not undrawn or any(map(history.failures.__contains__, keys)):
            return False
        return all(Search._is_open(self, case_key) and self._is_valid(case_key) for case_key in undrawn)

    def _is_valid(self, key: Key) -> bool:
        if self._space.rows is not None:
            return self._space.fits_rows(key)
        return not (self._has_constraints_on_workloads and self._space.broken(self._space.configuration(key)))

    @cached_property
    def _has_constraints_on_workloads(self) -> bool:
        given = set(self._space.workload_names)
        return any(given.intersection(names(constraint.expression)) for constraint in self._space.constraints)

    # What has been found

    def _progress(self, pending: Collection[Key]) -> SearchProgress:
        """Without a noise, so that leaders get no further runs: the workloads are their repeats."""
        if not self._rows:
            return SearchProgress()
        return replace(super()._progress(pending), noise=None, bests=self._bests)

    @cached_property
    def _expected(self) -> Floats:
        own = (
            overall(
                losses(metric_column(self._rows, metric)[self._entry_rows], self._bests[metric], goal),
                self._workloads,
            )
            for metric, goal in self._settings.goals.items()
        )
        return np.log1p(np.maximum(np.column_stack(list(own)), -0.999))

    @cached_property
    def _leaders(self) -> list[Key]:
        """Of all that have been run anywhere, by what is expected of them."""
        tried = list(dict.fromkeys(map(self._on_first, self._keys)))
        encoded, entries = self._encode(tried), set(self._entries)
        costs = self._across(self._variant)[0].predict(encoded)[0]
        excesses = sum(
            (np.maximum(surrogate.predict(encoded)[0], 0) for surrogate in self._limits), np.zeros(len(tried))
        )
        is_out = [key not in entries and not self._is_open(key) for key in tried]
        return [tried[place] for place in np.lexsort(np.array([costs, excesses, is_out]))]

    # The models

    @cached_property
    def _fitted_across(self) -> dict[Variant, list[MultitaskSurrogate]]:
        return {}

    def _across(self, variant: Variant) -> list[MultitaskSurrogate]:
        if variant not in self._fitted_across:
            self._fitted_across[variant] = [
                self._surrogate_across(cost, variant, self._workloads, cost.values[rows].tolist())
                for cost, rows in zip(self._costs, self._best_rows, strict=True)
            ]
        return self._fitted_across[variant]

    def _surrogate_across(
        self, costs: Costs, variant: Variant, workloads: Workloads, bests: list[float]
    ) -> MultitaskSurrogate:
        rng, priors = self._left.numpy_rng("rows"), self._pool.priors
        return MultitaskSurrogate(self._known, self._places, costs, priors, variant, rng, workloads, bests)

    @cached_property
    def _limits(self) -> list[MultitaskSurrogate]:
        """A limit must hold on the workload that is worst for it, whatever the weights."""
        count = len(self._cases)
        worst = replace(self._workloads, across="worst", weights=[1 / count] * count)
        plain = (replace(cost, is_logarithmic=False) for cost in self._excesses)
        return [self._surrogate_across(cost, Variant(), worst, [0] * count) for cost in plain]

    def _new_acquisition(self, variant: Variant) -> Acquisition:
        """Until a configuration has been run on all workloads, the predicted best is the incumbent."""
        allowed = [self._entries[row] for row in self._allowed] if self._entries else self._leaders[:1]
        surrogates = self._across(variant._replace(warp=None))
        return Acquisition(surrogates, self._limits, self._encode(allowed) if allowed else None)

    def _log_chances_of_working(self, keys: Sequence[Key]) -> Floats:
        if not self._failures:
            return np.zeros(len(keys))
        chances = super()._log_chances_of_working(
            [case_key for key in keys for case_key in self._on_each(key)]
        )
        return np.asarray(chances.reshape(len(keys), -1).min(axis=1))
