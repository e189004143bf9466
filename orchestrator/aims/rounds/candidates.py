"""Finding the configurations of the next round: by a strategy, by uniform draws, or by a model."""

import math
import random
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.errors import InputError
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.regions import Regions
from perfcamp.inventory.spaces.solving.population import Population
from perfcamp.inventory.spaces.space import Key
from perfcamp.learners.columns import metric_column
from perfcamp.learners.sampling.names import SamplingWarning
from perfcamp.learners.sampling.plan import ACTIVE, Plan
from perfcamp.learners.sizes import CANDIDATES, FIRST_ROUND
from perfcamp.orchestrator.aims.rounds.goal import Sampling
from perfcamp.orchestrator.aims.rounds.planner import DrawRound
from perfcamp.orchestrator.loop.costs import CostHistory
from perfcamp.orchestrator.loop.history import History, Rows
from perfcamp.orchestrator.priors import Priors
from perfcamp.orchestrator.records import Draw, Prediction, Role

if TYPE_CHECKING:
    from perfcamp.learners.acquisition.active import Costs
    from perfcamp.learners.stopping.fast_regions import Doubts
    from perfcamp.orchestrator.model import Model

_MAX_ROUND = 10_000  # a larger design is stored in parts, one after another
_POOL = 800  # uniform draws that stand for the unmeasured space
_LEAST_FAILURES = 3  # before a region that fails is looked for
_MOST_REJECTED = 20_000  # draws inside avoided regions, after which no more are tried
_WORTH_TRYING = 10  # so few configurations are measured even though they will probably fail
_DRAWS_FOR_A_PROBE = 25
_MOST_TAKEN = 200  # configurations without a value that the surrogate is told of
_DRAWS_FOR_USUAL_VALUES, _MOST_RARE = 18, 3  # the second in a round
_DOUBT_OF_TARGET = 0.2  # from which the edges of a fast region are explored
_MOST_EDGES = 2  # configurations a round, for that
_MOSTLY_TESTING = 0.5  # the chosen share of a round, once the model seems good enough
_FAR_ABOVE = math.log(3)
_LEAST_SOURCE_WEIGHT = 0.25  # the weight of an older model from which its high values shape the predictions


class Sampler:
    """A campaign's source of configurations: its sampling strategy, and uniform draws from its space."""

    def __init__(self, definition: Definition) -> None:
        self._space, numeric = definition.space, definition.settings.learn.numeric
        self._requirements = definition.requirements
        self.population = Population(self._requirements.narrowed(self._space))
        if self._requirements.on_options and next(iter(self.population), None) is None:
            why = "no configuration meets `require`"
            raise InputError(definition.path, why, "Loosen the conditions on options in `require`.")
        strategy = "random" if definition.strategy == ACTIVE else definition.strategy
        with warnings.catch_warnings(record=True, category=SamplingWarning, action="always") as caught:
            self._plan = Plan(self.population, strategy, numeric, definition.sampling_places)
        self.notices = [str(warning.message) for warning in caught]
        has_design = not self._plan.is_open_ended or self._plan.design is not None
        has_sequence = not has_design and self._plan.strategy.name != "random"
        self.sampling = Sampling(definition.strategy == ACTIVE, has_design, has_sequence)
        self._planned: Iterator[Configuration] | None = None
        self._ahead: list[Configuration] = []

    @property
    def size(self) -> float:
        size = self.population.size
        return math.inf if size is None or size > 1e300 else size

    def among(self, keys: set[Key]) -> set[Key]:
        """Without those that `require` rules out, such as the baseline."""
        if not self._requirements.on_options:
            return keys
        return {key for key in keys if self._requirements.admits(self._space.configuration(key))}

    def planned(self, seed: int, drawn: History, most: int) -> list[Configuration]:
        """The next of the design or sequence. The seed fixes their order, so a resume goes on with it."""
        if self._planned is None:
            size = len(self._space.options) if self.sampling.has_design else None
            self._planned = self._plan.configurations(seed, size)
        self._ahead = [planned for planned in self._ahead if self._space.key(planned) not in drawn]
        new = (planned for planned in self._planned if self._space.key(planned) not in drawn)
        self._ahead += islice(new, max(most - len(self._ahead), 0))
        return self._ahead[:most]


@dataclass(frozen=True)
class UnmeasuredSpace:
    """What is left of the space between two rounds: where it fails, and uniform draws from the rest.

    The same results and seed give the same draws.
    """

    history: History
    sampler: Sampler
    seed: int
    since: int  # the space has been as it is since this draw
    avoids_failing: bool

    def doubts(self, model: "Model", metric: str) -> "Doubts | None":
        """About each configuration of the pool, if the model's rows have a small fast region."""
        from perfcamp.learners.frames import to_frame
        from perfcamp.learners.stopping.fast_regions import doubts, fast_rows

        values = metric_column(model.measured, metric)
        if (fast := fast_rows(values)) is None or not self.pool:
            return None
        frame = to_frame(model.space, [*model.measured, *map(model.space.key, self.pool)])
        return doubts(frame, values, fast, model.learners[metric].predict)

    def rng(self, purpose: str = "") -> random.Random:
        return random.Random(f"{self.seed}/{self.history.rounds}{purpose}")

    def numpy_rng(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng(self.rng(purpose).getrandbits(64))

    @cached_property
    def failing(self) -> Regions:
        """Where every configuration that was tried has failed."""
        space, failed = self.history.space, self.history.unmeasurable(self.since)
        if len(failed) < _LEAST_FAILURES or not self.history.measured:
            return Regions(space)
        from perfcamp.learners.acquisition.failing import (
            failing_regions,
        )  # late: the first round needs no SciPy

        return Regions(space, failing_regions(space, list(self.history.measurements()), failed))

    @cached_property
    def avoided(self) -> Regions:
        return self.failing if self.avoids_failing else Regions(self.history.space)

    @cached_property
    def failing_share(self) -> float:
        """Of the whole space."""
        if not self.failing.texts:
            return 0.0
        draws = list(islice(self.sampler.population.fresh(self.rng("share"), ()), 2 * _POOL))
        return sum(bool(self.failing.holding(configuration)) for configuration in draws) / len(draws)

    @cached_property
    def pool(self) -> list[Configuration]:
        """Stands for the configurations that the error is about."""
        return [draw for draw in self.draws(_POOL, "pool") if not self.failing.holding(draw)]

    @property
    def remaining(self) -> float:
        """About how many configurations the pool stands for."""
        return self.sampler.size * max(1 - self.failing_share, 1e-3) - self.history.measured

    @property
    def is_exhausted(self) -> bool:
        """Whether nothing is left to draw, or only many configurations that are sure to fail."""
        left = self.sampler.size - self.history.drawn_count
        if (self.history.evicted and left <= 0) or next(self._fresh("left", (), 1), None) is None:
            return True
        return bool(self.avoided.texts) and _WORTH_TRYING < left <= _MOST_REJECTED and not self.draws(1)

    def draws(self, count: int, purpose: str = "", taken: Collection[Key] = ()) -> list[Configuration]:
        fresh = self._fresh(purpose, taken, count)
        return list(islice((draw for draw in fresh if not self.avoided.holding(draw)), count))

    def within_avoided(self, count: int) -> list[Configuration]:
        return list(islice(filter(self.avoided.holding, self._fresh("probe", (), count)), count))

    def _fresh(self, purpose: str, taken: Collection[Key], count: int) -> Iterator[Configuration]:
        fresh = self.sampler.population.fresh(
            self.rng(purpose), self.sampler.among({*self.history.drawn, *taken} - self.history.foreign.keys())
        )
        if self.history.evicted:
            fresh = (configuration for configuration in fresh if not self.history.is_stored(configuration))
        return islice(fresh, count + _MOST_REJECTED)


class RoundBuilder:
    """Fills one round with configurations.

    `model`, if given, predicts the uniform draws for the audit. `costs`, if given, count in each choice.
    """

    def __init__(
        self,
        definition: Definition,
        left: UnmeasuredSpace,
        rows: Rows,
        priors: Priors,
        model: "Model | None",
        costs: CostHistory | None = None,
    ) -> None:
        self._definition, self._left, self._rows, self._model = definition, left, rows, model
        self._priors, self._costs = priors, costs
        self._space, self._drawn = definition.space, left.history.drawn

    def build(
        self, decision: DrawRound, choose: Callable[[int], list[Configuration]] | None = None
    ) -> list[Draw]:
        """`choose` gives so many of a search's picks. Without it, they are picked to improve the model."""
        left, sampler, plan = self._left, self._left.sampler, decision.plan
        if plan.repeats and max(plan.size, decision.least) <= 0:
            return []
        most = int(min(_MAX_ROUND, decision.most))
        if sampler.sampling.has_design and (planned := sampler.planned(left.seed, left.history, most)):
            return chosen(planned)
        size = min(max(plan.size, decision.least), most)
        to_choose = round(size * plan.chosen_share)
        if sampler.sampling.has_sequence and not plan.seeks_best:
            planned = sampler.planned(left.seed, left.history, to_choose)
            return [*chosen(planned), *self._uniform(size - len(planned), planned)]
        probes = self._probes(size)
        if sampler.sampling.is_active and (edges := self._near_fast_regions(probes)):
            probes = [*probes, *edges][:most]
            size = min(size + len(edges), most)
        may_end_soon = self._model is not None and plan.chosen_share <= _MOSTLY_TESTING
        if may_end_soon and (sampler.sampling.is_active or any(self._priors.sources.values())):
            checks = [
                probe for probe in (*self._slowest_before(), *self._with_rare_values()) if probe not in probes
            ]
            probes = [*probes, *map(self._space.configuration, dict.fromkeys(self._keys(checks)))][:most]
            size = max(size, len(probes))
        uniform = self._uniform(max(size - len(probes) - to_choose, 0), [])
        others = [draw.configuration for draw in uniform]
        count = size - len(probes) - len(uniform)
        picks = (
            []
            if not (to_choose and count > 0)
            else choose(count)
            if choose
            else self._informative(count, others)
        )
        # Beside chosen ones, further draws are not quite uniform, and so are no audit.
        missing = count - len(picks)
        filling = left.draws(missing, "filling", self._keys([*others, *picks])) if missing and picks else []
        probes = [probe for probe in probes if probe not in (*picks, *others, *filling)]
        return [*uniform, *chosen([*picks, *filling, *probes])] or chosen(left.within_avoided(size))

    def _uniform(self, count: int, beside: list[Configuration]) -> list[Draw]:
        drawn = self._left.draws(count, "", self._keys(beside)) if count else []
        if not (model := self._model) or not drawn or len(model.measured) < FIRST_ROUND:
            return [Draw(configuration, Role.UNIFORM) for configuration in drawn]
        speed = self._left.history.estimator.scale.typical_speed
        predicted = {metric: model.predict(drawn, metric).tolist() for metric in model.learners}
        return [
            Draw(
                configuration,
                Role.UNIFORM,
                Prediction(len(model.measured), dict(zip(predicted, values, strict=True)), speed),
            )
            for configuration, *values in zip(drawn, *predicted.values(), strict=True)
        ]

    def _probes(self, size: int) -> list[Configuration]:
        """Now and then a region that counts as failing is tried again, in case it was drawn too wide."""
        due = (len(self._drawn) + size) // _DRAWS_FOR_A_PROBE - len(self._drawn) // _DRAWS_FOR_A_PROBE
        return self._left.within_avoided(due) if due and self._left.avoided.texts else []

    def _near_fast_regions(self, beside: list[Configuration]) -> list[Configuration]:
        """Those that show where a small fast region ends, if that could matter to the target."""
        if not self._model:
            return []
        least = _DOUBT_OF_TARGET * self._definition.settings.stop.error
        for metric in self._definition.learned:
            if (doubts := self._left.doubts(self._model, metric)) and doubts.errors.mean() > least:
                edges = (self._left.pool[place] for place in doubts.most_telling(_MOST_EDGES))
                return [edge for edge in edges if edge not in beside]
        return []

    def _slowest_before(self) -> list[Configuration]:
        """One whose value was far above any that is drawn. If it is no more, its error would be gross."""
        weights = self._model.weights if self._model else {}
        sources = [
            source
            for metric, some in self._priors.sources.items()
            for source in some
            if source.is_logarithmic and weights.get(source.name, {}).get(metric, 1) > _LEAST_SOURCE_WEIGHT
        ]
        if not (self._rows and sources and (pool := self._left.pool)):
            return []
        from perfcamp.learners.frames import to_frame

        frame = to_frame(self._space, [*self._drawn, *self._keys(pool)])
        for levels in (source.levels(frame) for source in sources):
            drawn, others = np.split(levels, [len(self._drawn)])
            if others.max() > drawn.max() + _FAR_ABOVE:
                return [pool[others.argmax()]]
        return []

    def _with_rare_values(self) -> list[Configuration]:
        """Values of switches and choices that no draw has had.

        Active sampling passes over a value that few configurations have. The error there may be gross.
        """
        if len(self._drawn) < _DRAWS_FOR_USUAL_VALUES:
            return []
        names, picks = self._space.discrete_names, list[Configuration]()
        seen = {(name, draw.configuration[name]) for draw in self._drawn.values() for name in names}
        lacking = [
            (configuration, {(name, configuration[name]) for name in names} - seen)
            for configuration in self._left.pool
        ]
        while len(picks) < _MOST_RARE and (lacking := [pair for pair in lacking if pair[1]]):
            pick, values = max(lacking, key=lambda pair: len(pair[1]))
            picks.append(pick)
            lacking = [(configuration, own - values) for configuration, own in lacking]
        return picks

    def _informative(self, count: int, beside: list[Configuration]) -> list[Configuration]:
        """Active sampling. It gives fewer than `count` if that would leave too little choice."""
        from perfcamp.learners.acquisition.active import most_informative
        from perfcamp.learners.frames import to_frame

        taken = [*self._without_value(), *self._keys(beside)]
        if not (candidates := self._left.draws(CANDIDATES, "candidates", taken)):
            return []
        taken = taken[-_MOST_TAKEN:]
        frame = to_frame(self._space, [*self._rows, *taken, *self._keys(candidates)])
        values = [metric_column(self._rows, metric) for metric in self._definition.learned]
        rng = self._left.numpy_rng("choice")
        places = most_informative(
            frame,
            values,
            len(taken),
            min(count, CANDIDATES // 4),
            rng,
            self._costs_of(candidates),
            list(self._priors.sources.values()),
        )
        return [candidates[place] for place in places]

    def _costs_of(self, candidates: list[Configuration]) -> "Costs | None":
        from perfcamp.learners.acquisition.active import Costs, expected_seconds
        from perfcamp.learners.frames import to_frame

        if not (costs := self._costs) or len(known := costs.run_seconds()) < FIRST_ROUND // 2:
            return None
        keys = self._keys(candidates)
        frame, rng = to_frame(self._space, [*known, *keys]), self._left.numpy_rng("costs")
        builds = [None if build in costs.built else build for build in map(costs.build_of, keys)]
        return Costs(expected_seconds(frame, np.array([*known.values()]), rng), builds, costs.build_seconds)

    def _without_value(self) -> list[Key]:
        """Drawn configurations that have failed or are being measured."""
        return [key for key in self._drawn if key not in self._rows]

    def _keys(self, configurations: Iterable[Configuration]) -> list[Key]:
        return [self._space.key(configuration) for configuration in configurations]


def chosen(configurations: Iterable[Configuration]) -> list[Draw]:
    return [Draw(configuration, Role.CHOSEN) for configuration in configurations]
