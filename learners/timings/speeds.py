"""How fast each host is, and when that changed, from reference configurations that are run again and again.

A run is taken to be its configuration's value times a factor for its host and period of time.
"""

import bisect
import math
import statistics
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from perfcamp.learners.timings.floor import deviation_by_steps

_WINDOWS = (4, 8, 16, 32)  # the latest so many are compared with those before
_LEAST_BEFORE, _LEAST_AFTER = 4, 3
_LEAST_CHANGE, _LEAST_DIFFERENCE = math.log(1.05), math.log(1.01)
_SURE_CHANGE, _SURE_DIFFERENCE, _SUSPECT = 4, 2, 3  # standard errors
_ENOUGH = 120  # runs of a period. More would hardly change its factor.
_LONGEST = 8 * _ENOUGH  # of a period that is held whole. Only its first and its latest runs are looked at.
_FIT_ROUNDS = 4
_LEAST_SINGLE_CHANGE = math.log(1.15)  # in one reference, while the others stay as they were
_SURE_UNEVENNESS = 3.5  # standard errors
_LEAST_NOISY_UNEVENNESS = math.log(1.5)  # a shared machine flips between speeds that are about 1.4 apart
_QUIET = 0.03  # a run's deviation, below which a single run that has not changed is proof


class Observation(NamedTuple):
    """One run of a reference configuration."""

    when: float  # by its host's clock
    reference: int
    logarithm: float


class SpeedPeriod(NamedTuple):
    """A span of time in which a host kept one speed.

    Between one period's `last` and the next one's `first`, the speed is unknown.
    """

    first: float | None
    last: float | None
    factor: float


class UnevenChange(NamedTuple):
    """A change in speed that touched only some configurations, so that no one factor corrects it."""

    when: float
    compared: int  # configurations that were run before and after
    lowest: float  # of their ratios of after to before, as is the next
    highest: float


class HostSpeeds:
    """Estimates each host's speed in one metric, and detects when it changes.

    `breaks` holds for each host the times at which its later periods begin.
    """

    def __init__(self, breaks: dict[str, list[float]]) -> None:
        self.breaks = breaks
        self._periods: dict[str, list[list[Observation]]] = {}
        self._differences: list[float] = []  # between two runs of a reference on a host, one after the other
        self._latest: dict[tuple[str, int], float] = {}

    @property
    def hosts(self) -> list[str]:
        return list(self._periods)

    def current(self, host: str) -> list[Observation]:
        return self._periods.get(host, [[]])[-1]

    def restore(self, host: str, observation: Observation) -> None:
        """Adds one that has been judged before."""
        periods, breaks = self._periods.setdefault(host, [[]]), self.breaks.get(host, [])
        if len(periods) <= len(breaks) and observation.when >= breaks[len(periods) - 1] and periods[-1]:
            periods.append([])
            self._latest = {key: logarithm for key, logarithm in self._latest.items() if key[0] != host}
        periods[-1].append(observation)
        if len(periods[-1]) > _LONGEST:
            del periods[-1][_ENOUGH : _LONGEST // 2]
        if (before := self._latest.get((host, observation.reference))) is not None:
            self._differences = [*self._differences[-_ENOUGH:], abs(observation.logarithm - before)]
        self._latest[host, observation.reference] = observation.logarithm

    def previous(self, host: str) -> list[Observation]:
        """The period before the current one. It is empty if the host has never changed."""
        return [[], [], *self._periods.get(host, [])][-2]

    def insert(self, host: str, observation: Observation) -> None:
        """Adds an earlier run of a configuration that has only now become a reference."""
        periods = self._periods.setdefault(host, [[]])
        bisect.insort(periods[bisect.bisect(self.breaks.get(host, []), observation.when)], observation)

    def add(self, host: str, observation: Observation) -> bool:
        """Whether that may have changed a factor."""
        self.restore(host, observation)
        period = self.current(host)
        if (place := self._change(period) or self._single_reference_change(period)) is not None:
            self._periods[host][-1:] = [period[:place], period[place:]]
            self.breaks.setdefault(host, []).append(period[place].when)
        return len(self.current(host)) <= _ENOUGH or host in self.breaks

    def is_suspect(self, host: str) -> bool:
        """Whether the host's latest run was far enough off to look again at once."""
        period = self.current(host)
        off = _offsets(period[: max(len(period) - _LEAST_AFTER, _LEAST_BEFORE)][:_ENOUGH], period[-1:])
        return bool(off) and abs(off[0]) > max(_LEAST_CHANGE, _SUSPECT * self._deviation())

    def factors(self, base: str) -> dict[str, list[SpeedPeriod]]:
        """Over the typical speed of the host `base`, which is its geometric mean over time."""
        samples = {
            (host, number): period[:_ENOUGH]
            for host, periods in self._periods.items()
            for number, period in enumerate(periods)
        }
        levels = _levels(samples) if len(samples) > 1 else dict.fromkeys(samples, 0.0)
        found = {host: self._periods_of(host, base, levels) for host in self._periods}
        periods = self._periods[base]
        changes = [((period.last or 0) + (later.first or 0)) / 2 for period, later in pairwise(found[base])]
        spans = [max(b - a, 1e-9) for a, b in pairwise([periods[0][0].when, *changes, periods[-1][-1].when])]
        typical = math.exp(statistics.fmean([math.log(period.factor) for period in found[base]], spans))
        return {
            host: [period._replace(factor=period.factor / typical) for period in periods]
            for host, periods in found.items()
        }

    def uneven_changes(self, host: str) -> list[UnevenChange]:
        return [change for pair in pairwise(self._periods.get(host, [])) if (change := self._uneven(*pair))]

    def _periods_of(self, host: str, base: str, levels: Mapping[tuple[str, int], float]) -> list[SpeedPeriod]:
        """Over the first period of `base`. A difference that may be chance counts as none."""
        periods, found, origin = self._periods[host], list[SpeedPeriod](), levels[base, 0]
        for number, period in enumerate(periods):
            last = period[-1].when if number + 1 < len(periods) else None
            if number and self._uneven(periods[number - 1], period):
                origin += levels[host, number] - levels[host, number - 1]
                found[-1] = found[-1]._replace(last=last)
                continue
            shift, sizes = levels[host, number] - origin, (len(period), len(self._periods[base][0]))
            standard_error = self._deviation() * math.sqrt(sum(1 / min(size, _ENOUGH) for size in sizes))
            is_sure = abs(shift) > max(_LEAST_DIFFERENCE, _SURE_DIFFERENCE * standard_error)
            found.append(SpeedPeriod(period[0].when if number else None, last, math.exp(shift * is_sure)))
        return found

    def _uneven(self, before: list[Observation], after: list[Observation]) -> UnevenChange | None:
        """One outlier among single runs does not make a change uneven."""
        before, after = before[-_ENOUGH:], after[:_ENOUGH]
        old, new = (_medians((run.reference, run.logarithm) for run in runs) for runs in (before, after))
        if len(shifts := {name: new[name] - old[name] for name in new if name in old}) < 2:
            return None
        counts = Counter(run.reference for run in before) & Counter(run.reference for run in after)
        usual, deviation, evidence = statistics.median(shifts.values()), self._deviation(), 0
        least = max(abs(usual) / 3, _LEAST_CHANGE if deviation < _QUIET else _LEAST_NOISY_UNEVENNESS)
        for name, shift in shifts.items():
            error = deviation * math.sqrt(2 / counts[name])
            if abs(shift - usual) > max(_SURE_UNEVENNESS * error, least):
                has_stayed = deviation < _QUIET and abs(shift) < _SURE_DIFFERENCE * error + _LEAST_DIFFERENCE
                evidence += 2 if counts[name] > 1 or has_stayed else 1
        ratios = [math.exp(shift) for shift in shifts.values()]
        return UnevenChange(after[0].when, len(shifts), min(ratios), max(ratios)) if evidence > 1 else None

    def _deviation(self) -> float:
        """Of one run. The latest steps may be a change that has not been recognized yet, and are no noise."""
        settled = max(len(self._differences) - _WINDOWS[0], _LEAST_BEFORE)
        return deviation_by_steps(self._differences[:settled])

    def _change(self, period: list[Observation]) -> int | None:
        for size in (size for size in _WINDOWS if len(period) >= size + _LEAST_BEFORE):
            before = period[: min(len(period) - size, _ENOUGH)]
            if len(off := _offsets(before, period[-size:])) < size:
                continue
            shift, error = (
                statistics.median(off),
                1.25 * self._deviation() * math.sqrt(1 / size + 1 / len(before)),
            )
            agreeing = sum(offset / shift > 0.4 for offset in off) if shift else 0
            if abs(shift) > max(_LEAST_CHANGE, _SURE_CHANGE * error) and agreeing > 0.75 * size:
                start = max(len(period) - 2 * size, _LEAST_BEFORE)
                return start + _best_split(_offsets(before, period[start:], missing=0.0), shift)
        return None

    def _single_reference_change(self, period: list[Observation]) -> int | None:
        """The last two runs of the latest reference lie to one side of all its earlier runs, and far off."""
        places = [place for place, run in enumerate(period) if run.reference == period[-1].reference]
        if len(places) < 4:
            return None
        old, new = ([period[place].logarithm for place in some] for some in (places[-6:-2], places[-2:]))
        distance = max(min(new) - max(old), min(old) - max(new))
        return places[-2] if distance > max(_LEAST_SINGLE_CHANGE, _SUSPECT * self._deviation()) else None


def _offsets(
    before: Iterable[Observation], runs: Iterable[Observation], missing: float | None = None
) -> list[float]:
    """How far each run is from the earlier ones of its reference."""
    usual = _medians((run.reference, run.logarithm) for run in before)
    found = (run.logarithm - usual[run.reference] if run.reference in usual else missing for run in runs)
    return [offset for offset in found if offset is not None]


def _best_split(offsets: Sequence[float], shift: float) -> int:
    def misfit(place: int) -> float:
        return sum(map(abs, offsets[:place])) + sum(abs(offset - shift) for offset in offsets[place:])

    return min(range(len(offsets) - _LEAST_AFTER + 1), key=misfit)


def _levels(samples: Mapping[tuple[str, int], list[Observation]]) -> dict[tuple[str, int], float]:
    """Fits the references' values and the periods' levels in turn."""
    levels = dict.fromkeys(samples, 0.0)
    fullest = sorted(samples, key=lambda name: len(samples[name]), reverse=True)[:8]
    for _ in range(_FIT_ROUNDS):
        values = _medians(
            (run.reference, run.logarithm - levels[name]) for name in fullest for run in samples[name]
        )
        for name, sample in samples.items():
            offsets = sorted(
                run.logarithm - values[run.reference] for run in sample if run.reference in values
            )
            cut = (len(offsets) + 1) // 4
            levels[name] = statistics.fmean(offsets[cut : len(offsets) - cut] or [0.0])
    return levels


def _medians(pairs: Iterable[tuple[int, float]]) -> dict[int, float]:
    groups: dict[int, list[float]] = {}
    for name, value in pairs:
        groups.setdefault(name, []).append(value)
    return {name: statistics.median(values) for name, values in groups.items()}
