"""A search between two rounds: what it has found, and which configurations it measures next.

A candidate's score is its expected improvement, or with several metrics its expected gain in hypervolume. The
score is multiplied by its chances of working and of keeping the limits, and divided by the square root of its
cost. The surrogate varies from one choice to the next, and every fifth choice is the promising candidate that
is least like any tried. Both measures keep the search from settling in a local optimum.

In a small space, every configuration is scored. In a large space, the candidates are uniform draws, small
changes of the leaders, and jumps that change many options at once.
"""

import math
import statistics
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.metrics import metric_named
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.space import Key, Space
from perfcamp.inventory.spaces.workloads import PLAIN
from perfcamp.learners.acquisition.neighbours import neighbours
from perfcamp.learners.columns import metric_column
from perfcamp.learners.errors import Floats, Indices
from perfcamp.learners.search.acquisition import Acquisition, Predictor
from perfcamp.learners.search.changes import changes, jumps, mixed, reversions
from perfcamp.learners.search.encoding import Encoded
from perfcamp.learners.search.improvement import pareto_front
from perfcamp.learners.search.pool import CandidatePool
from perfcamp.learners.search.surrogate import Costs, Surrogate, Variant
from perfcamp.learners.spacing import spread
from perfcamp.learners.threads import one_thread
from perfcamp.learners.timings.typical import DEVIATIONS_PER_ERROR
from perfcamp.orchestrator.aims.rounds.candidates import UnmeasuredSpace
from perfcamp.orchestrator.aims.search.finals import LEAST_TOLERANCE, MOST_TOLERANCE
from perfcamp.orchestrator.aims.search.limited import limited_values
from perfcamp.orchestrator.aims.search.snapshot import Contender, SearchProgress, SearchSettings
from perfcamp.orchestrator.contexts import Contexts
from perfcamp.orchestrator.loop.costs import CostHistory
from perfcamp.orchestrator.loop.history import Rows
from perfcamp.orchestrator.priors import Priors
from perfcamp.orchestrator.records import Entrant

if TYPE_CHECKING:
    from perfcamp.learners.models.failure import FailureModel

_CLIMBS, _STEPS_PER_CLIMB, _DRAWS_KEPT = 2, 150, 50  # towards candidates in a space that is not listed
_LEADERS, _LEADERS_OF_A_FRONT, _OLD_LEADERS = 3, 10, 30
_SHORTLIST, _MOST_PENDING, _MOST_TRIED = 200, 200, 1000
_EXPLORE_EVERY, _DRAWS = 5, 1000  # configurations
_DONORS = 12  # draws that give the values of single changes
_FAILURE_TREES = 20
_FEWEST_ROWS = 5  # for a model to be of use
_COST_EXPONENT = 0.5
_TIE_ERRORS = 1.5  # standard errors, by which a configuration with fewer changes may be worse and still lead
_MOST_REDUCTIONS = 1500  # that are compared
_WORTH_TRYING = 0.15  # the chance that a reduction does as well


class Search:
    """Ranks the measured configurations, and chooses the next ones by Bayesian optimization.

    It fits its surrogates when they are first needed. The same results and seed give the same choices.
    """

    def __init__(
        self,
        definition: Definition,
        settings: SearchSettings,
        left: UnmeasuredSpace,
        priors: Priors,
        costs: CostHistory,
        pool: CandidatePool,
    ) -> None:
        self._settings, self._left, self._priors = settings, left, priors
        self._estimator = left.history.estimator  # a later reference run must not change the finalists
        self._machine_time, self._pool = costs, pool
        self._history, self._requirements = left.history, definition.requirements
        self._space: Space = definition.space
        self._metrics, self._workloads = definition.needed, settings.workloads or PLAIN
        self._rows, self._stopped = (
            self._measured(),
            {} if settings.workloads else left.history.lower_bounds(),
        )
        self._keys = list(self._rows)
        self._figures = [limited_values(definition, self._rows, key) for key in self._rows]
        self._acquisitions: dict[Variant, Acquisition] = {}
        self._surrogates: dict[Variant, list[Surrogate]] = {}

    def progress(self, pending: Collection[Key]) -> SearchProgress:
        """There must be a measured configuration."""
        with one_thread():
            return self._progress(pending)

    def choose(self, count: int, reduces: bool) -> list[Configuration]:
        """Fewer than `count` if too few are left. With nothing to reduce, it tries single changes instead."""
        if len(self._rows) < 2:
            return self._left.draws(count, "candidates")
        with one_thread():
            return list(map(self._space.configuration, self._choose(count, reduces)))

    def _progress(self, pending: Collection[Key]) -> SearchProgress:
        contenders = [
            Contender(
                self._entrant(key := self._entries[row]),
                self._expected[row].tolist(),
                float(self._shortfalls[row]),
                self._changes(row),
                key in pending,
            )
            for row in self._ranked
        ]
        noise = self._noise if self._estimator.is_spread else None
        repeated = self._estimator.noise(self._settings.metric).configurations
        if not self._settings.is_unlimited or (since := self._since_gain()) < _FEWEST_ROWS:
            return SearchProgress(contenders, noise, repeated)
        return SearchProgress(contenders, noise, repeated, self._chance_of_gain, since, bool(self._reduction))

    def _choose(self, count: int, reduces: bool) -> list[Key]:
        first, turn = self._reduction if reduces else [], len(self._history.drawn)
        variant = Variant.of_turn(turn)
        if (
            (turn + count) // _EXPLORE_EVERY > turn // _EXPLORE_EVERY
            and not reduces
            and len(self._costs) == 1
        ):
            first = self._most_distant(self._acquisition(variant))
        if count <= len(first):
            return first
        acquisition = self._acquisition(variant)
        leader = self._space.configuration(self._leaders[0])
        near = self._shortlist(self._fresh(self._single_changes(leader)), acquisition) if reduces else []
        if shortlist := [key for key in near or self._candidates(acquisition) if key not in first]:
            settled = self._history.failures.keys() | self._history.values.keys()
            pending = [key for key in self._history.drawn if key not in settled][-_MOST_PENDING:]
            weights = self._log_chances_of_working(shortlist) - _COST_EXPONENT * self._log_costs(shortlist)
            places = acquisition.batch(self._encode([*shortlist, *pending]), weights, count - len(first))
            first = [*first, *(shortlist[place] for place in places)]
        return first

    # Keys and contexts. An entry's key names the first context, as do all keys of the candidate pool.

    @cached_property
    def _columns(self) -> list[int]:
        return [place for place, name in enumerate(self._space.options) if name in self._space.workload_names]

    @cached_property
    def _cases(self) -> dict[Key, int]:
        return {tuple(case.values()): place for place, case in enumerate(self._workloads.cases)}

    def _place_of(self, key: Key) -> int | None:
        return self._cases.get(tuple(key[column] for column in self._columns))

    def _on(self, key: Key, case: Key) -> Key:
        cells = list(key)
        for column, value in zip(self._columns, case, strict=True):
            cells[column] = value
        return tuple(cells)

    def _on_each(self, key: Key) -> list[Key]:
        return [self._on(key, case) for case in self._cases]

    def _on_first(self, key: Key) -> Key:
        return self._on(key, next(iter(self._cases)))

    # What has been found

    def _measured(self) -> Rows:
        """The rows that the surrogates learn from."""
        return {
            key: row for key, row in self._history.measurements().items() if self._place_of(key) is not None
        }

    @cached_property
    def _places(self) -> Indices:
        """The workload of each measured row."""
        return np.array(list(map(self._place_of, self._keys)), dtype=np.intp)

    @cached_property
    def _entries(self) -> list[Key]:
        """Those that compete, as they have run in every context. `_expected` has a row for each."""
        counts = Counter(map(self._on_first, self._keys))
        return sorted((key for key, count in counts.items() if count == len(self._cases)), key=self._position)

    @cached_property
    def _entry_rows(self) -> Indices:
        """For each entry and workload, the place of its measured row."""
        rows = {key: row for row, key in enumerate(self._keys)}
        found = [list(map(rows.__getitem__, self._on_each(key))) for key in self._entries]
        return np.array(found, dtype=np.intp).reshape(-1, len(self._cases))

    @cached_property
    def _best_rows(self) -> list[Indices]:
        """For each cost and workload, the best row that keeps the limits, or else the nearest to that."""
        return [
            np.array(
                [
                    np.lexsort(
                        [cost.values[: len(self._keys)], self._row_shortfalls > 0, self._places != place]
                    )[0]
                    for place in self._cases.values()
                ]
            )
            for cost in self._costs
        ]

    @cached_property
    def _bests(self) -> dict[str, list[float]]:
        pairs = zip(self._settings.goals, self._best_rows, strict=True)
        return {metric: metric_column(self._rows, metric)[rows].tolist() for metric, rows in pairs}

    def _position(self, key: Key) -> int:
        """How many configurations had been drawn when it became an entry."""
        return max(map(self._history.positions.__getitem__, self._on_each(key)))

    @cached_property
    def _shortfalls(self) -> Floats:
        """How far each entry is from keeping the limits."""
        return np.asarray(self._row_shortfalls[self._entry_rows].sum(axis=1))

    def _entrant(self, key: Key) -> Entrant:
        contexts = Contexts(self._workloads, self._settings.goals, self._bests)
        timings = map(self._history.timings.__getitem__, self._on_each(key))
        parts = [{name: self._estimator.corrected(name, runs) for name in self._metrics} for runs in timings]
        return contexts.folded(self._space.configuration(key), parts)

    @cached_property
    def _row_shortfalls(self) -> Floats:
        """How far each measured row is from keeping the limits."""
        return np.array(list(map(self._requirements.shortfall, self._figures)), dtype=float)

    @cached_property
    def _allowed(self) -> Indices:
        return np.flatnonzero(self._shortfalls == 0)

    @property
    def _deviations(self) -> Floats:
        """Of the first cost."""
        return np.asarray(
            np.linalg.norm(self._costs[0].deviations[self._entry_rows] * self._workloads.weights, axis=1)
        )

    @cached_property
    def _leaders(self) -> list[Key]:
        """The best first. Candidates are sought around them."""
        return [self._entries[row] for row in self._ranked]

    @cached_property
    def _costs(self) -> list[Costs]:
        history, found = self._history, []
        for metric, goal in self._settings.goals.items():
            values = metric_column(self._rows, metric)
            noises = [self._estimator.deviation(metric, history.timings[key]) for key in self._rows]
            is_bounded = metric_named(metric).is_wall_time and goal == "min"
            bounds = np.array([*self._stopped.values()] if is_bounded else [])
            found.append(
                Costs.of_metric(values, np.array(noises), bounds, goal, self._priors.sources[metric])
            )
        return found

    @cached_property
    def _noise(self) -> float:
        return DEVIATIONS_PER_ERROR * max(self._estimator.noise(name).error for name in self._settings.goals)

    @cached_property
    def _expected(self) -> Floats:
        """The costs of each measured row. The noisier its value, the more the other rows count."""
        found = np.column_stack([cost.values[: len(self._keys)] for cost in self._costs])
        if not self._noise or len(self._keys) < _FEWEST_ROWS:
            return found
        pairs = zip(self._fitted(Variant()), self._costs, strict=True)
        return np.column_stack(
            [surrogate.denoised(self._known, costs)[: len(self._keys)] for surrogate, costs in pairs]
        )

    @cached_property
    def _ranked(self) -> list[int]:
        """First the front, or of those about as good as the best the one nearest to the baseline."""
        order: list[int] = np.lexsort([self._expected[:, 0], self._shortfalls]).tolist()
        if not len(self._allowed):
            return order
        if len(self._costs) > 1:
            first = sorted(self._front, key=lambda row: len(self._history.timings[self._entries[row]]))
        else:
            best, deviations = order[0], self._deviations
            tolerances = np.minimum(
                LEAST_TOLERANCE + _TIE_ERRORS * np.hypot(deviations, deviations[best]), MOST_TOLERANCE
            )
            is_equal = self._expected[:, 0] - self._expected[best, 0] <= tolerances
            first = [min((row for row in order[: len(self._allowed)] if is_equal[row]), key=self._changes)]
        return list(dict.fromkeys([*first, *order]))

    @cached_property
    def _front(self) -> list[int]:
        front: list[int] = self._allowed[pareto_front(self._expected[self._allowed])].tolist()
        return front

    def _changes(self, row: int) -> int:
        usual = self._settings.baseline
        return len(changes(self._space.configuration(self._entries[row]), usual)) if usual else 0

    @property
    def _gain(self) -> float:
        return math.log1p(self._settings.target)

    def _since_gain(self) -> int:
        """The configurations since one led all earlier gains by half the target, or was the first to work."""
        last, gains = 0, np.zeros((0, len(self._costs)))
        for row in self._allowed.tolist():
            if not (gains <= self._expected[row] + self._gain / 2).all(axis=1).any():
                last, gains = row, np.vstack([gains, self._expected[row]])
        return max(self._history.settled - (self._position(self._entries[last]) if self._entries else 0), 0)

    @cached_property
    def _chance_of_gain(self) -> float:
        if len(self._rows) < 2:
            return 1.0
        acquisition = self._acquisition(Variant())
        if not (keys := self._candidates(acquisition)):
            return 0.0
        return acquisition.chance_of_gain(self._encode(keys), self._log_chances_of_working(keys), self._gain)

    # The models

    @cached_property
    def _draws(self) -> list[Key]:
        """Uniform ones that may be measured."""
        keys = self._pool.keys
        places = self._left.numpy_rng("draws").permutation(len(keys))[:_DRAWS].tolist()
        found = list(filter(self._is_open, map(keys.__getitem__, places)))
        return found or list(map(self._space.key, self._left.draws(_SHORTLIST, "candidates")))

    def _encode(self, keys: Sequence[Key]) -> Encoded:
        return self._pool.encode(list(map(self._on_first, keys)))

    @cached_property
    def _known(self) -> Encoded:
        return self._encode([*self._keys, *self._stopped])

    def _fitted(self, variant: Variant) -> list[Surrogate]:
        if variant not in self._surrogates:
            self._surrogates[variant] = [self._surrogate(cost, variant) for cost in self._costs]
        return self._surrogates[variant]

    def _surrogate(self, costs: Costs, variant: Variant) -> Surrogate:
        return Surrogate(self._known, costs, self._pool.priors, variant, self._left.numpy_rng("rows"))

    @cached_property
    def _excesses(self) -> list[Costs]:
        """Of each limit, in the measured rows."""
        excesses = np.array(list(map(self._requirements.excesses, self._figures)), dtype=float)
        return list(map(Costs.exact, excesses.T))

    @cached_property
    def _limits(self) -> Sequence[Predictor]:
        return [self._surrogate(cost, Variant()) for cost in self._excesses]

    def _acquisition(self, variant: Variant) -> Acquisition:
        """A warp stresses the best rows, which may be far outside the limits."""
        variant = variant._replace(warp=None) if self._limits else variant
        if variant not in self._acquisitions:
            self._acquisitions[variant] = self._new_acquisition(variant)
        return self._acquisitions[variant]

    def _new_acquisition(self, variant: Variant) -> Acquisition:
        allowed = self._known.rows(self._allowed) if len(self._allowed) else None
        return Acquisition(self._fitted(variant), self._limits, allowed)

    def _log_chances_of_working(self, keys: Sequence[Key]) -> Floats:
        return np.log(1.01 - self._failures.chances(keys)) if self._failures else np.zeros(len(keys))

    @cached_property
    def _failures(self) -> "FailureModel | None":
        failed = [
            key for key in self._history.unmeasurable() if key not in self._stopped or not self._has_bounds
        ]
        if not failed:
            return None
        from perfcamp.learners.models.failure import FailureModel  # late, since most searches have no failure

        return FailureModel(self._space, self._keys, failed, _FAILURE_TREES)

    @property
    def _has_bounds(self) -> bool:
        return any(cost.is_bound.any() for cost in self._costs)

    def _log_costs(self, keys: Sequence[Key]) -> Floats:
        """Candidates differ in whether they need a build. Their runs take about as long as the leaders'."""
        known = self._machine_time
        if not known.build_seconds:
            return np.zeros(len(keys))
        seconds = known.run_seconds()
        run = statistics.median([seconds[key] for key in self._keys if key in seconds] or [1.0])
        return np.log(
            [run + (0 if known.build_of(key) in known.built else known.build_seconds) for key in keys]
        )

    # The candidates

    def _fresh(self, configurations: Iterable[Configuration]) -> list[Key]:
        keys = dict.fromkeys(map(self._space.key, configurations))
        foreign = [(place, key[place]) for key, places in self._history.foreign.items() for place in places]
        own = (key for key in keys if not any(key[place] == value for place, value in foreign))
        return [key for key in own if self._pool.may_have(key) and self._is_open(key)]

    def _is_open(self, key: Key) -> bool:
        """Whether it has not been drawn, and may be."""
        if key in self._history.drawn:
            return False
        if not (self._left.avoided.texts or self._requirements.on_options):
            return True
        configuration = self._space.configuration(key)
        return not self._left.avoided.holding(configuration) and self._requirements.admits(configuration)

    def _candidates(self, acquisition: Acquisition) -> list[Key]:
        """The most promising first: of the pool, and if that is a sample, from near the leaders."""
        pool, configuration = self._pool, self._space.configuration
        order = np.argsort(-acquisition.scores(pool.encoded), kind="stable").tolist()
        found = list(islice(filter(self._is_open, map(pool.keys.__getitem__, order)), _SHORTLIST))
        if pool.is_whole or not self._draws:
            return found
        leaders = self._leaders[:_LEADERS]
        if len(self._costs) > 1 and len(self._allowed):
            leaders = [self._entries[row] for row in spread(np.array(self._front), _LEADERS_OF_A_FRONT)]
        old = [
            key for goal in self._settings.goals.items() for key in self._priors.leaders(*goal, _OLD_LEADERS)
        ]
        rng, donors = self._left.rng("neighbours"), list(map(configuration, self._draws[:_STEPS_PER_CLIMB]))
        leader = configuration(rng.choice(leaders) if len(self._costs) > 1 else leaders[0])
        singles = self._single_changes(leader)
        losses = acquisition.losses(self._encode(list(map(self._space.key, [leader, *singles]))))
        jumped = jumps(self._space, leader, singles, losses.tolist(), donors, rng)
        found = [
            *(found[:_DRAWS_KEPT] or self._draws),
            *self._fresh([*map(configuration, old), *singles, *jumped]),
        ]
        for _ in range(_CLIMBS):
            near = neighbours(self._space, list(map(configuration, leaders)), donors, rng)
            found = self._shortlist(list(dict.fromkeys([*found, *self._fresh(near)])), acquisition)
            leaders = found[:_LEADERS]
        return found

    def _most_distant(self, acquisition: Acquisition) -> list[Key]:
        if not (keys := self._draws):
            return []
        tried = self._encode([*self._history.drawn][-_MOST_TRIED:])
        return [keys[acquisition.most_distant(self._encode(keys), tried, self._log_chances_of_working(keys))]]

    def _shortlist(self, keys: list[Key], acquisition: Acquisition) -> list[Key]:
        """The most promising first."""
        scores = acquisition.scores(self._encode(keys)) if keys else np.zeros(0)
        return [keys[place] for place in np.argsort(-scores, kind="stable")[:_SHORTLIST]]

    def _single_changes(self, leader: Configuration) -> list[Configuration]:
        found = []
        donors = list(map(self._space.configuration, self._draws[:_DONORS]))
        for name in leader:
            others = {
                configuration[name]: configuration
                for configuration in donors
                if configuration[name] != leader[name]
            }
            found += [mixed(self._space, leader, other, [name]) for other in others.values()]
        return list(filter(None, found))

    @cached_property
    def _reduction(self) -> list[Key]:
        """The leader with as many changes undone as are likely not to count, or nothing."""
        usual = self._settings.baseline
        if not usual or len(self._costs) > 1 or not len(self._allowed) or len(self._rows) < _FEWEST_ROWS:
            return []
        row, acquisition = self._ranked[0], self._acquisition(Variant())
        leader = self._space.configuration(key := self._entries[row])
        names = changes(leader, usual)
        if self._pool.is_whole:
            choices = list(zip(key, self._space.key(usual), strict=True))
            between = (listed for listed in self._pool.keys if all(map(tuple.__contains__, choices, listed)))
            simpler = list(map(self._space.configuration, between))
        else:
            losses = acquisition.losses(
                self._encode([key, *(self._space.key(leader | {name: usual[name]}) for name in names)])
            )
            names = [names[place] for place in np.argsort(np.abs(losses), kind="stable")]
            singles = (mixed(self._space, leader, usual, [name]) for name in names)
            simpler = [*reversions(self._space, leader, usual, names), *filter(None, singles)]
        if not (keys := self._fresh(simpler)):
            return []
        keys = [keys[place] for place in spread(np.arange(len(keys)), _MOST_REDUCTIONS)]
        tolerance = min(LEAST_TOLERANCE + self._noise / 4, MOST_TOLERANCE / 2)
        chances = acquisition.chances_within(self._encode([key, *keys]), tolerance)
        chances *= np.exp(self._log_chances_of_working(keys))
        undone = [len(names) - len(changes(self._space.configuration(reduced), usual)) for reduced in keys]
        worth = np.where(chances >= _WORTH_TRYING, chances * undone, 0)
        return [keys[int(worth.argmax())]] if worth.max() > 0 else []
