"""What changing an option does to a model's prediction, all else being equal."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from perfcamp.inventory.spaces.options import Configuration, Option, Value
from perfcamp.inventory.spaces.space import Key
from perfcamp.learners.analysis.domain import Domain
from perfcamp.learners.errors import Floats
from perfcamp.learners.progress import steps

Predict = Callable[[Sequence[Configuration]], Floats]
Change = dict[str, Value | None]
Trials = list[list[Configuration | None]]

_POOL = 600
_BATCH_CELLS = 2_000_000  # configurations times options
_PREDICTIONS = 6000  # for the effects, and as many for the interactions
_FEWEST_BASES, _MOST_BASES = 8, 200
# Among hundreds of options, a first look at a few configurations picks those that are worth a closer one.
_SCREENING_BASES, _CLOSELY_SEEN = 2, 150
_NUMBERS, _CHOICES = 7, 24  # values of an option that are compared
_PAIRED = 8  # options whose interactions are looked at
_EVIDENCE = 20  # typical configurations that must agree before a value is taken to force another


@dataclass(frozen=True)
class Level:
    """What setting an option to one value changes in the prediction."""

    value: Value
    change: float  # from the reference, on average
    low: float  # in nine configurations of ten, it lies between these
    high: float


@dataclass(frozen=True)
class Effect:
    """What an option changes in the prediction, value by value."""

    option: str
    reference: Value
    levels: list[Level]
    swing: float  # between its best and worst value, on average
    share: float  # the swing, as a share of the prediction
    largest_share: float  # the share that one configuration in a hundred exceeds


@dataclass(frozen=True)
class Interaction:
    """How the effect of one option depends on another.

    Changing the first option costs `without` at the second's first value, and `within` at its second.
    """

    options: tuple[str, str]
    values: tuple[tuple[Value, Value], tuple[Value, Value]]
    without: float
    within: float

    @property
    def extra(self) -> float:
        return self.within - self.without


@dataclass(frozen=True)
class WorkloadChange:
    """What a change does on one workload, as a share of the prediction."""

    workload: Configuration
    share: float


@dataclass(frozen=True)
class WorkloadEffect:
    """The change of an option whose effect differs most between the workloads."""

    option: str
    reference: Value
    value: Value
    changes: list[WorkloadChange]
    spread: float  # between the least and the most affected workload, as a share


class EffectEstimator:
    """Estimates effects and interactions by changing options in typical configurations.

    A change that forces others, as in a group of which one is on, includes them.
    """

    def __init__(self, domain: Domain, predict: Predict) -> None:
        self._domain, self._predict = domain, predict
        self.pool = domain.typical(_POOL, random.Random(0))
        self._spare: Configuration = {name: option.values[0] for name, option in domain.space.options.items()}
        self._options = domain.choices.options
        self._is_bound = bool(domain.space.constraints) or domain.is_constrained_by_rows

    def effects(self) -> list[Effect]:
        """The largest first. An option that cannot be changed has none."""
        levels = {name: _levels(option) for name, option in self._options.items()}
        levels, slight = {name: values for name, values in levels.items() if len(values) > 1}, []
        if len(levels) > 2 * _CLOSELY_SEEN:
            screened = sorted(
                self._effects(levels, _SCREENING_BASES), key=lambda effect: -effect.largest_share
            )
            for effect in (slight := screened[_CLOSELY_SEEN:]):
                del levels[effect.option]
        found = self._effects(levels, _bases(sum(map(len, levels.values()))))
        return sorted([*found, *slight], key=lambda effect: -effect.swing)

    def _effects(self, levels: dict[str, list[Value]], count: int) -> list[Effect]:
        changes = ([self._change(name, value) for value in levels[name]] for name in steps(levels, "option"))
        tables = zip(levels, self._predicted(self._trials(some, count) for some in changes), strict=True)
        return list(
            filter(None, (_effect(name, levels[name], table) for name, table in tables if len(table)))
        )

    def interactions(self, effects: Sequence[Effect]) -> list[Interaction]:
        """Among the largest effects, each between its best and worst value. The largest first."""
        # Options that always change together have the same swing, and the first stands for them all.
        distinct = {f"{effect.swing:.9g}": effect for effect in reversed(effects)}
        ends = {effect.option: _ends(effect) for effect in list(distinct.values())[::-1][:_PAIRED]}
        changes = {name: [self._change(name, value) for value in values] for name, values in ends.items()}
        pairs = list(combinations(ends, 2))
        count = _bases(4 * len(pairs))
        trials = (
            self._trials([_joined(*both) for both in product(changes[first], changes[second])], count, 4)
            for first, second in pairs
        )
        found = []
        for (first, second), table in zip(pairs, self._predicted(trials), strict=True):
            if len(table):
                neither, only_second, only_first, both = table.mean(axis=0).tolist()
                without, within = only_first - neither, both - only_second
                found.append(Interaction((first, second), (ends[first], ends[second]), without, within))
        return sorted(found, key=lambda interaction: -abs(interaction.extra))

    def by_workload(self, cases: Sequence[Configuration]) -> list[WorkloadEffect]:
        """An effect for each option that is no workload. The one that varies most comes first."""
        every = self._options.values()
        options = [option for option in every if not option.is_workload and len(option.values) > 1]
        levels = [_levels(option) for option in options]
        count = _bases(len(cases) * sum(map(len, levels)) // 4)
        trials = (
            self._trials(
                [self._change(option.name, value) | case for value in values for case in cases], count
            )
            for option, values in zip(options, levels, strict=True)
        )
        found = (
            _workload_effect(option.name, values, cases, table.reshape(-1, len(values), len(cases)))
            for option, values, table in zip(options, levels, self._predicted(trials), strict=True)
        )
        return sorted(filter(None, found), key=lambda effect: -effect.spread)

    def _change(self, name: str, value: Value) -> Change:
        change = self._domain.choices.unfolded({name: value})
        alike = [row for row in self.pool if change.items() <= row.items()] if self._is_bound else []
        if len(alike) < (_EVIDENCE if len(self.pool) > 4 * _EVIDENCE else 2):
            return change
        forced = alike[0]
        for row in alike[1:]:
            forced = {other: held for other, held in forced.items() if row[other] == held}
        return dict(forced)

    def _trials(self, changes: Sequence[Change | None], count: int, least: int = 2) -> Trials:
        """A row for each typical configuration in which `least` changes are valid: what each makes of it."""
        rows: Trials = []
        for start in range(0, min(len(self.pool), 8 * count), count):
            moved = [
                None if change is None else self._domain.changed(base, change, self._spare)
                for base in self.pool[start : start + count]
                for change in changes
            ]
            verdicts = iter(self._domain.admits([trial for trial in moved if trial]))
            valid = [trial if trial and next(verdicts) else None for trial in moved]
            found = (valid[place : place + len(changes)] for place in range(0, len(valid), len(changes)))
            rows += [row for row in found if sum(map(bool, row)) >= least]
            if len(rows) >= count / 2:
                break
        return rows[:count]

    def _predicted(self, trials: Iterable[Trials]) -> Iterator[Floats]:
        """In batches, since with a thousand options all trials together would fill a gigabyte."""
        batch, cells = list[Trials](), 0
        for rows in trials:
            batch.append(rows)
            cells += sum(map(len, rows)) * len(self._spare)
            if cells >= _BATCH_CELLS:
                yield from self._predicted_at_once(batch)
                batch, cells = [], 0
        yield from self._predicted_at_once(batch)

    def _predicted_at_once(self, trials: list[Trials]) -> Iterator[Floats]:
        key = self._domain.space.key
        places: dict[Key, int] = {}
        distinct: list[Configuration] = []

        def place_of(trial: Configuration) -> int:
            if (place := places.setdefault(key(trial), len(places))) == len(distinct):
                distinct.append(trial)
            return place

        tables = [[[place_of(trial) if trial else -1 for trial in row] for row in rows] for rows in trials]
        values = np.append(self._predict(distinct), np.nan)
        return (values[np.array(table, dtype=np.intp)] for table in tables)


def _bases(trials: int) -> int:
    return min(max(_PREDICTIONS // max(trials, 1), _FEWEST_BASES), _MOST_BASES)


def _levels(option: Option) -> list[Value]:
    """The reference comes first."""
    count, most = len(option.values), _NUMBERS if option.kind == "number" else _CHOICES
    places = range(count) if count <= most + 2 else option.spaced(most)
    usual = [] if option.default is None else [option.default]
    return list(dict.fromkeys([*usual, *(option.values[place] for place in places)]))


def _joined(first: Change, other: Change) -> Change | None:
    return first | other if first | other == other | first else None


def _effect(name: str, values: list[Value], table: Floats) -> Effect | None:
    is_valid = ~np.isnan(table)
    first = int(is_valid.any(axis=0).argmax())
    levels = []
    for place, value in enumerate(values):
        changes = (table[:, place] - table[:, first])[is_valid[:, place] & is_valid[:, first]]
        if place != first and len(changes):
            levels.append(Level(value, float(changes.mean()), *np.quantile(changes, [0.05, 0.95]).tolist()))
    swings = np.nanmax(table, axis=1) - np.nanmin(table, axis=1)
    shares = swings / np.maximum(np.nanmean(np.abs(table), axis=1), 1e-300)
    figures = float(swings.mean()), float(shares.mean()), float(np.quantile(shares, 0.99))
    return Effect(name, values[first], levels, *figures) if levels else None


def _workload_effect(
    name: str, values: list[Value], cases: Sequence[Configuration], table: Floats
) -> WorkloadEffect | None:
    """The table's axes are the configuration, the value and the workload."""
    before, found = table[:, 0], []
    for place, value in enumerate(values[1:], 1):
        after = table[:, place]
        # Half of the logarithm of their ratio, as long as both are positive.
        contrasts = (after - before) / (np.abs(after) + np.abs(before) + 1e-300)
        halves = np.arctanh(np.clip(contrasts, -0.999, 0.999))
        if len(known := np.flatnonzero(~np.isnan(halves).all(axis=0))) > 1:
            means = 2 * np.nanmean(halves[:, known], axis=0)
            shares = zip(known.tolist(), np.expm1(means).tolist(), strict=True)
            changes = [WorkloadChange(cases[case], share) for case, share in shares]
            found.append(WorkloadEffect(name, values[0], value, changes, float(np.expm1(np.ptp(means)))))
    return max(found, key=lambda effect: effect.spread, default=None)


def _ends(effect: Effect) -> tuple[Value, Value]:
    """The values with the lowest and the highest prediction, in the order of the levels."""
    changes = {effect.reference: 0.0} | {level.value: level.change for level in effect.levels}
    ordered = sorted(changes, key=changes.__getitem__)
    first, second = (value for value in changes if value in (ordered[0], ordered[-1]))
    return first, second
