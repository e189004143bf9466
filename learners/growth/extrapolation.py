"""Predictions beyond the measured range: by a growth law where one holds, and else with a wider interval.

1. Each row is divided by what the model predicts for its other options, so that those options only scale the
   law. If an option such as the algorithm changes the law itself, each of its values gets its own law.
2. `Law` collects the laws that fit. The prediction is the median over them, and the likeliest is printed. A
   falling law ends where it reaches zero.
3. The law is fitted again without the top quarter of the range, and must predict that quarter. Its error in
   the exponent widens the interval.
4. A law is not used if the rows scatter about it by over 30%, if that error is above 1, or if an exponential
   fits clearly better.

Without a law, the last measured trend goes on at 70% of its slope. The interval reaches from below the last
measured level to growth that is one power steeper than the trend, or exponential if the trend was steepening.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.space import Space
from perfcamp.learners.errors import Floats, has_relative_error
from perfcamp.learners.growth.law import Law
from perfcamp.learners.models.learner import INTERVAL_Z, Learner
from perfcamp.learners.regions import Marks
from perfcamp.learners.spacing import spread
from perfcamp.learners.threads import one_thread

_LEAST_VALUES, _LEAST_SPAN = 4, 2  # of a number, and the ratio of its ends, for a law to be sought
_USUAL_NUMBERS, _MOST_NUMBERS, _MOST_ROWS = 3, 4, 400
_MOST_NOISE, _MOST_DRIFT = 0.3, 1.0  # of a law that counts as supported. The second is an exponent.
# The deviation of any exponent. Outgrowing a cache adds about 0.25 for `sort`, unseen in small runs.
_LEAST_DRIFT = 0.15
_UNKNOWN_DRIFT, _DAMPING = 0.6, 0.7  # without a law. So much of the last trend is taken to go on.
_EXPONENTIAL_MARGIN = 1.5  # times the noise about an exponential, above which a law is the worse account
_HELD_OUT = 0.25  # of the range, in the test of a law
_GAP, _ROWS_FOR_A_GAP = 2, 12  # the ratio by which a space may reach beyond its sample before a law is used
_MOST_LEVELS, _MOST_SPLITS, _WORTH_SPLITTING = 8, 2, 0.4
_USUAL_ERROR = 0.2  # of a learner that knows none


@dataclass(frozen=True)
class Growth:
    """A law that the measurements support."""

    options: list[str]  # the numbers whose growth it was tested for
    law: str
    where: Configuration  # the part of the space that it is for
    has_factor: bool  # the other options scale it
    error: float  # the relative deviation of the measurements from it


@dataclass
class _Fit:
    """A law for some rows, each divided by its factor: the model's value with these numbers at `ends`."""

    names: tuple[str, ...]
    ends: dict[str, float]
    where: Configuration
    numbers: Floats
    values: Floats
    factors: Floats
    drifts: dict[tuple[str, bool], float] = field(default_factory=dict)

    @cached_property
    def law(self) -> Law:
        return Law.fit(self.numbers, self.values, np.random.default_rng(0))

    def supports(self, name: str, upwards: bool) -> bool:
        return (
            name in self.names
            and _is_wide(self.numbers[:, self.names.index(name)])
            and self.law.noise <= min(_MOST_NOISE, _EXPONENTIAL_MARGIN * self._noise_if_exponential(name))
            and self.drift(name, upwards) <= _MOST_DRIFT
        )

    def supported(self, sides: dict[str, int]) -> list[str]:
        """The numbers that it supports on the side on which they leave their range."""
        return [name for name, side in sides.items() if self.supports(name, side > 0)]

    def covers(self, asked: pd.DataFrame) -> Marks:
        """The rows in its part of the space whose numbers are positive, and where the law is positive too."""
        numbers = asked[list(self.names)].to_numpy(dtype=float)
        is_within = (asked[list(self.where)] == list(self.where.values())).all(axis=1)
        rows: Marks = np.asarray(is_within) & (numbers > 0).all(axis=1)
        if rows.any():
            rows[rows] = np.median(self.law.values(numbers[rows]), axis=0) > 0
        return rows

    def _noise_if_exponential(self, name: str) -> float:
        """No power keeps up with such growth, however well it fits for a while."""
        column = self.numbers[:, self.names.index(name)]
        others = np.delete(self.numbers, self.names.index(name), axis=1)
        design = np.column_stack([np.ones(len(column)), column / column.max(), np.log(others)])
        levels = np.log(self.values)
        misses = levels - design @ np.linalg.lstsq(design, levels, None)[0]
        return float(np.hypot(np.sqrt(misses @ misses / max(len(levels) - design.shape[1], 1)), 0.02))

    def drift(self, name: str, upwards: bool) -> float:
        """How far off the exponent is when the last part of the range is predicted from the rest."""
        if (name, upwards) not in self.drifts:
            levels = np.log(self.numbers[:, self.names.index(name)]) * (1 if upwards else -1)
            distinct = np.unique(levels)
            edge = max(distinct[distinct < distinct[-1] - _HELD_OUT * np.ptp(distinct)][-1], distinct[2])
            held = levels > edge
            law = Law.fit(self.numbers[~held], self.values[~held], np.random.default_rng(0))
            draws, distances = law.levels(self.numbers[held]), levels[held] - edge
            slopes = (np.log(self.values[held]) - draws) @ distances / (distances @ distances)
            # What the shorter law itself is unsure of, the whole law's own draws cover.
            expected = np.hypot(slopes.std(), law.noise / np.linalg.norm(distances))
            self.drifts[name, upwards] = float(np.sqrt(max(np.median(slopes) ** 2 - expected**2, 0)))
        return self.drifts[name, upwards]

    @property
    def has_factor(self) -> bool:
        return bool(np.ptp(np.log(self.factors)) > 0.05)

    def growth(self, options: list[str]) -> Growth:
        text = self.law.text(self.names, float(np.exp(np.log(self.factors).mean())))
        return Growth(options, text, self.where, self.has_factor, self.law.noise)


class Extrapolation:
    """Takes over from a fitted learner where a number leaves the range that the learner can speak for.

    That is the space's own range, unless the sample has stayed far below its end. If the learner
    `has_older_rows`, from other models, its sample does not say what it knows.
    """

    def __init__(
        self, space: Space, frame: pd.DataFrame, values: Floats, learner: Learner, has_older_rows: bool
    ) -> None:
        self._frame, self._values, self._learner, self._space = frame, values, learner, space
        self._fits: dict[tuple[str, ...], list[_Fit]] = {}
        self.ranges: dict[str, tuple[float, float]] = {}
        for option in space.numeric_options:
            if not (measured := frame[option.name].dropna()).empty:
                low, high = min(measured.min(), option.values[0]), measured.max()
                last = float(option.values[-1])
                has_gap = 0 < _GAP * high <= last and len(frame) >= _ROWS_FOR_A_GAP and not has_older_rows
                self.ranges[option.name] = float(low), float(high if has_gap else max(high, last))

    def beyond(self, asked: pd.DataFrame) -> pd.DataFrame:
        """For each number, 1 above its range, -1 below, and else 0."""
        sides = {
            name: (asked[name] > high).astype(int) - (asked[name] < low)
            for name, (low, high) in self.ranges.items()
        }
        return pd.DataFrame(sides, index=asked.index)

    def predict(self, asked: pd.DataFrame, own: Floats) -> Floats:
        """A row for each: its value, and the ends of its 90% interval. `own` are the learner's values."""
        found = np.zeros((len(asked), 3))
        with one_thread():
            for rows, sides, fit in self._groups(asked):
                found[rows] = self._predict(asked[rows], sides, fit, own[rows])
        return found

    def laws(self, asked: pd.DataFrame) -> list[Growth]:
        """The laws that predict these rows."""
        with one_thread():
            used = {
                (id(fit), *names): fit.growth(names)
                for _, sides, fit in self._groups(asked)
                if fit and (names := fit.supported(sides))
            }
        return list(used.values())

    def values_by_law(self, asked: pd.DataFrame) -> set[tuple[str, float]]:
        """Each number of these rows that a law predicts for, with its value."""
        with one_thread():
            return {
                (name, value)
                for rows, sides, fit in self._groups(asked)
                if fit
                for name in fit.supported(sides)
                for value in asked[name][rows]
            }

    def upward_laws(self, names: Sequence[str]) -> list[Growth]:
        """How the metric changes as these numbers grow, as far as a law holds and mentions them."""
        with one_thread():
            found = []
            for fit in self._fits_for(names[:_USUAL_NUMBERS]):
                supported = fit.supported(dict.fromkeys(names, 1))
                if mentioned := [name for name in supported if fit.law.mentions(fit.names.index(name))]:
                    found.append(fit.growth(mentioned))
        return found

    def _groups(self, asked: pd.DataFrame) -> Iterator[tuple[Marks, dict[str, int], _Fit | None]]:
        """The rows that are beyond in the same way and have the same law."""
        beyond = self.beyond(asked)
        for _, pattern in beyond.drop_duplicates().iterrows():
            if sides := {str(name): int(side) for name, side in pattern.items() if side}:
                left = (beyond == pattern).all(axis=1).to_numpy()
                for fit in self._fits_for(list(sides)):
                    rows = left.copy()
                    rows[left] = fit.covers(asked[left])
                    left = left & ~rows
                    if rows.any():
                        yield rows, sides, fit
                if left.any():
                    yield left, sides, None

    def _predict(self, asked: pd.DataFrame, sides: dict[str, int], fit: _Fit | None, own: Floats) -> Floats:
        edge = asked.assign(**{name: asked[name].clip(*self.ranges[name]) for name in sides})
        if not has_relative_error(self._values):
            margins = sum(self._span_ratios(asked, edge, name) ** 2 - 1 for name in sides)
            margins = np.ptp(self._values) * margins + INTERVAL_Z * _USUAL_ERROR * self._values.std()
            return np.column_stack([own, own - margins, own + margins])
        levels, deviations = self._levels(edge)
        with_law = fit.supported(sides) if fit else []
        if fit and with_law:
            moved = edge.assign(**{name: asked[name] for name in with_law})
            levels, deviations = self._by_law(fit, edge, moved, {name: sides[name] for name in with_law})
        changes = np.outer([0, -INTERVAL_Z, INTERVAL_Z], deviations)
        for name, side in sides.items():
            if name not in with_law:
                changes += self._possible_changes(asked, edge, name, side)
        return np.asarray(np.exp(np.clip(levels + changes, -700, 700)).T)

    def _by_law(
        self, fit: _Fit, edge: pd.DataFrame, moved: pd.DataFrame, sides: dict[str, int]
    ) -> tuple[Floats, Floats]:
        """The mean and deviation of the logarithm. At the edge of the range it agrees with the learner."""
        names, law = list(fit.names), fit.law
        factors = self._levels(edge.assign(**fit.ends))[0]
        start, end = (law.levels(frame[names].to_numpy())[1:] + factors for frame in (edge, moved))
        learned, uncertainty = self._levels(edge)
        drifts, distances = np.zeros(len(edge)), np.zeros(len(edge))
        for name, side in sides.items():
            distance = np.abs(np.log(moved[name] / edge[name]).to_numpy())
            inner = edge.assign(**{name: self._inner(name, side, 0.5)})
            width = np.abs(np.log(edge[name] / inner[name]).to_numpy())
            by_law = np.median(start - factors - law.levels(inner[names].to_numpy())[1:], axis=0)
            # Where the learner sees another slope than the law, this configuration may have a law of its own.
            apart = np.maximum(np.abs(learned - self._levels(inner)[0] - by_law) - 2 * uncertainty, 0) / width
            drifts += (fit.drift(name, side > 0) ** 2 + apart**2) * distance**2
            distances = np.maximum(distances, distance)
        # The learner's offset from the law counts in full at the edge, and fades to `lasting` beyond it.
        lasting = law.noise**2 / (law.noise**2 + uncertainty**2)
        shift = (learned - np.median(start, axis=0)) * (lasting + (1 - lasting) * np.exp(-4 * distances))
        low, middle, high = np.quantile(end, [0.05, 0.5, 0.95], axis=0)
        at_edge = (uncertainty if fit.has_factor else np.minimum(uncertainty, 2 * law.noise)) ** 2
        among_laws = np.maximum(high - middle, middle - low) / INTERVAL_Z
        return middle + shift, np.sqrt(among_laws**2 + at_edge + drifts + (_LEAST_DRIFT * distances) ** 2)

    def _possible_changes(self, asked: pd.DataFrame, edge: pd.DataFrame, name: str, side: int) -> Floats:
        """Of the logarithm: the likely, the least and the most. A trend may stop, go on, or steepen."""
        distances = np.log(self._span_ratios(asked, edge, name))
        if self._frame[name].nunique() < 2:
            return np.outer([0, -3, 3], distances)
        steps = [edge, *(edge.assign(**{name: self._inner(name, side, share)}) for share in (0.3, 1))]
        levels = [self._levels(step)[0] for step in steps]
        last, before = (
            (levels[at] - levels[at + 1]) / np.log(self._span_ratios(steps[at], steps[at + 1], name) + 1e-9)
            for at in (0, 1)
        )
        steps_on = np.abs((asked[name] - edge[name]) / (edge[name] - steps[1][name] + 1e-300)).to_numpy()
        exponential = np.where(last > np.maximum(before, 0) + 1, (levels[0] - levels[1]) * steps_on, 0)
        margin = INTERVAL_Z * _UNKNOWN_DRIFT
        slopes = np.array([_DAMPING * last, np.minimum(last, 0) - margin / 2, np.maximum(last, 0) + margin])
        changes = slopes * distances
        changes[2] = np.maximum(changes[2], exponential + margin * distances)
        return np.asarray(changes)

    def _span_ratios(self, start: pd.DataFrame, other: pd.DataFrame, name: str) -> Floats:
        """The larger over the smaller. A number that reaches zero is counted from just below its range."""
        low, high = self.ranges[name]
        first, second = start[name].to_numpy(), other[name].to_numpy()
        if low > 0 and min(first.min(), second.min()) > 0:
            return np.asarray(np.maximum(first / second, second / first))
        return np.asarray(1 + np.abs(first - second) / (high - low or 1))

    def _inner(self, name: str, side: int, share: float) -> float:
        """The measured value that is about this share of all of them away from an end."""
        values = np.unique(self._frame[name].dropna())[::-side]
        return float(values[max(round(share * (len(values) - 1)), 1)])

    def _levels(self, frame: pd.DataFrame) -> tuple[Floats, Floats]:
        """The learner's logarithms, and their deviations."""
        least = self._values.min() / 100
        values, interval = self._learner.predict_with_interval(frame)
        levels = np.log(np.maximum(values, least))
        if interval is None:
            error = self._learner.validation_error_
            return levels, np.full(len(levels), 1.25 * (_USUAL_ERROR if error is None else error) + 0.005)
        low, high = np.log(np.maximum(interval, least))
        return levels, (high - low) / (2 * INTERVAL_Z) + 0.005

    def _fits_for(self, wanted: Sequence[str]) -> list[_Fit]:
        """A fit for each part of the space that has a law of its own."""
        frame, usable = self._frame, self._numbers_by_effect
        wide = [name for name in wanted if name in usable and _is_wide(frame[name].dropna().to_numpy())]
        if not (names := wide[:_MOST_NUMBERS]):
            return []
        others = [name for name in usable if name not in names and frame[name].notna().all()]
        names += others[: max(_USUAL_NUMBERS - len(names), 0)]
        if (key := tuple(name for name in frame if name in names)) not in self._fits:
            rows = np.flatnonzero(frame[list(key)].notna().all(axis=1))
            self._fits[key] = self._split(key, rows.tolist(), {}) if len(rows) >= _LEAST_VALUES else []
        return self._fits[key]

    @cached_property
    def _numbers_by_effect(self) -> list[str]:
        """The numbers that a law can have. The one along which the logarithm changes most comes first."""
        if not has_relative_error(self._values):
            return []
        frame, effects = self._frame, {}
        for name in self.ranges:
            if (column := frame[name]).min() > 0 and column.nunique() > 2:
                some = frame.iloc[spread(np.flatnonzero(column.notna()), 30)]
                values = self._inner(name, -1, 0.5), column.max(), column.min()
                levels = [self._levels(some.assign(**{name: value}))[0] for value in values]
                effects[name] = float(np.ptp(levels, axis=0).mean())
        return sorted(effects, key=lambda name: -effects[name])

    def _split(self, names: tuple[str, ...], rows: Sequence[int], where: Configuration) -> list[_Fit]:
        """An option such as the algorithm may change the law itself, and not only its factor."""
        some = np.random.default_rng(0).permutation(rows)[:_MOST_ROWS]
        frame = self._frame.iloc[some]
        ends = {name: float(frame[name].max()) for name in names}
        factors = np.exp(self._levels(frame.assign(**ends))[0])
        fit = _Fit(names, ends, where, frame[list(names)].to_numpy(), self._values[some] / factors, factors)
        if len(where) >= _MOST_SPLITS:
            return [fit]
        misses = np.log(fit.values) - fit.law.levels(fit.numbers)[0]
        gains = {
            name: _gain(misses, fit.numbers, frame[name]) for name in self._space.options if name not in names
        }
        if not gains or max(gains.values()) < _WORTH_SPLITTING:
            return [fit]
        name = max(gains, key=gains.__getitem__)
        option, column = self._space.options[name], self._frame[name].iloc[list(rows)]
        fits = []
        for value in sorted(frame[name].unique().tolist()):
            part = np.array(rows)[column == value].tolist()
            fits += self._split(names, part, where | {name: option.own(value)})
        return fits


def _gain(misses: Floats, numbers: Floats, column: "pd.Series[float]") -> float:
    """The share of a law's misfit that a slope for each value of the column explains, beyond chance."""
    counts = column.value_counts(dropna=False)
    design = np.column_stack([np.ones(len(misses)), np.log(numbers)])
    if column.hasnans or not 2 <= len(counts) <= _MOST_LEVELS or counts.min() < design.shape[1] + 3:
        return 0.0
    parts = [(column == value).to_numpy() for value in counts.index]
    centred = sum(np.var(misses[part]) * part.sum() for part in parts) / (len(misses) - len(parts))
    left = np.concatenate(
        [misses[part] - design[part] @ np.linalg.lstsq(design[part], misses[part], None)[0] for part in parts]
    )
    sloped = (left @ left) / (len(misses) - len(parts) * design.shape[1])
    return float(1 - (sloped + 0.03**2) / (centred + 0.03**2))


def _is_wide(column: Floats) -> bool:
    return len(np.unique(column)) >= _LEAST_VALUES and column.max() >= _LEAST_SPAN * column.min()
