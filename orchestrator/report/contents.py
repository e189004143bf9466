"""What a report finds in the results. Each part is worked out when it is first needed."""

import random
from collections.abc import Mapping, Sequence
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np

from perfcamp.inventory.errors import known
from perfcamp.inventory.metrics import BUILT_IN_METRICS, CPU_TIME
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.requirements import Requirements
from perfcamp.inventory.spaces.space import Key
from perfcamp.learners.analysis.effects import Effect
from perfcamp.learners.analysis.losses import typical, value_across
from perfcamp.learners.direction import cost_sign
from perfcamp.learners.search.improvement import pareto_front
from perfcamp.learners.spacing import spread
from perfcamp.orchestrator.analysis.best import baseline_figures, recommend
from perfcamp.orchestrator.analysis.estimates import Estimate, Source, expected_values
from perfcamp.orchestrator.analysis.explain import explain
from perfcamp.orchestrator.analysis.recommendations import Best, with_metrics
from perfcamp.orchestrator.analysis.results import Results
from perfcamp.orchestrator.records import Ranking
from perfcamp.orchestrator.report.history import ReportHistory, place_of
from perfcamp.orchestrator.store.reader import StoreReader

_BEST, _MOST_OF_A_FRONT = 5, 200  # configurations
_MOST_IN_FULL = 4  # metrics that get plots, controls and a place in the trade-off
_TYPICAL_PREDICTIONS = 5000
_LEAST_SPREAD = 1.1  # of a metric that nobody asked for, to be worth a trade-off


class FrontMember(NamedTuple):
    """A configuration that no other beats in every metric."""

    configuration: Configuration
    metrics: dict[str, float]
    source: Source


class Front(NamedTuple):
    """`members` are spread along the front, if its `size` is too large to show."""

    members: list[FrontMember]
    size: int


class Contents:
    """The answers on one page. `metric` leads, and `where` limits what is recommended and listed.

    `metrics` are shown in full, and `further_metrics` in a table.
    """

    def __init__(
        self, results: Results, history: ReportHistory | None, metric: str | None, where: Sequence[str]
    ) -> None:
        self.results, self.history, self.space = results, history, results.model.space
        self.metric, self.where = results.metric(metric), list(where) or results.require
        learned = list(dict.fromkeys([self.metric, *results.model.learners]))
        self.metrics, self.further_metrics = learned[:_MOST_IN_FULL], learned[_MOST_IN_FULL:]
        self.requirements = Requirements(self.where, self.space, results.metrics)
        self.workloads, self.is_narrowed = results.workloads(self.where), bool(where)
        self.explanation = cache(partial(explain, results))

    @cached_property
    def effects(self) -> list[Effect]:
        """The effect of every option that matters to some metric, with the leading metric's first."""
        by_option: dict[str, Effect] = {}
        for metric in self.metrics:
            for effect in self.explanation(metric).effects:
                by_option.setdefault(effect.option, effect)
        return list(by_option.values())

    @cached_property
    def best(self) -> Best:
        goals = {self.metric: self.results.goal(self.metric)}
        found = recommend(self.results, goals, self.where, _BEST, self.workloads)
        return with_metrics(self.results, found, [*self.metrics, *self.further_metrics], self.workloads)

    @cached_property
    def ranking(self) -> Ranking | None:
        """The confirmation that has answered this page's question, unless all its entrants failed."""
        ranking = self.results.confirmation(self.best.goals, self.where, self.workloads)
        return ranking if ranking and not ranking.entrants[0].failure else None

    @property
    def baseline(self) -> Configuration | None:
        """Without the options that are workloads, if the answer is for several."""
        return self.best.baseline.configuration if self.best.baseline else None

    @cached_property
    def center(self) -> Configuration:
        """Where curves and the explorer start: the recommended configuration, or else a measured one."""
        if self.best.configurations:
            return self.on_a_workload(self.best.configurations[0].configuration)
        return self.space.configuration(next(iter(self.results.values)))

    def on_a_workload(self, configuration: Configuration) -> Configuration:
        return self.workloads.on_first(configuration) if self.workloads else configuration

    @cached_property
    def place(self) -> str:
        """The results as a command names them."""
        return place_of(self.results.path)

    def typical(self, metric: str) -> float | None:
        """The median over the space. With several workloads, of the figure that a recommendation has."""
        parts = self.best.configurations[0].workloads
        if not (workloads := self.workloads):
            return self.explanation(metric).typical
        count = min(_TYPICAL_PREDICTIONS // len(workloads.cases) + 20, 200)
        if not (pool := self.results.domain.typical(count, random.Random(0))):
            return None
        each = [own for configuration in pool for own in workloads.on_each(configuration)]
        values = expected_values(self.results, metric, each).reshape(len(pool), -1)
        if not (parts and metric == self.metric):
            return float(np.median(typical(values, workloads)))
        bests = [part.best for part in parts]
        return float(np.median(value_across(values, bests, self.results.goal(metric), workloads)))

    def figures_of(self, key: Key) -> Mapping[str, Estimate] | None:
        """Those of a configuration that the answer names, which may be confirmed ones."""
        return self._named.get(key)

    @cached_property
    def _named(self) -> dict[Key, Mapping[str, Estimate]]:
        named: dict[Key, Mapping[str, Estimate]] = {}
        for pick in filter(None, [self.best.baseline, *self.best.configurations]):
            cases = [(part.workload, part.metrics) for part in pick.workloads] or [({}, pick.metrics)]
            named |= {self.space.key(pick.configuration | case): figures for case, figures in cases}
        return named

    def keeps_limits(self, key: Key) -> bool:
        """A configuration that has failed has no values, and is held only to the limits on options."""
        if not self.where:
            return True
        configuration, values = self.space.configuration(key), self.results.values.get(key)
        if values is None:
            return self.requirements.admits(configuration)
        unmeasured = dict.fromkeys(self.results.metrics)
        relative = baseline_figures(self.results, self.requirements, configuration)
        return not self.requirements.broken({**unmeasured, **values, **configuration, **relative})

    @cached_property
    def front(self) -> Front:
        """A search's own front, or the model's for several learned metrics, or that of the measurements."""
        results, status, members = self.results, self.results.status, []
        if status and status.front and not self.is_narrowed:
            for entry in status.front:
                source = Source.CONFIRMED if entry["confirmed"] else Source.MEASURED
                members.append(self._member(entry["configuration"], entry["metrics"], source))
            return Front(members, len(members))
        if len(self.metrics) == 1:
            return Front([], 0) if self.workloads else self._measured_front()
        goals = {name: results.goal(name) for name in self.metrics}
        found = recommend(results, goals, self.where, _MOST_OF_A_FRONT, self.workloads)
        for pick in found.configurations:
            values = {name: pick.metrics[name].ranked_value for name in goals}
            members.append(self._member(pick.configuration, values, pick.metrics[self.metric].source))
        return Front(members, found.front_size)

    def _member(self, configuration: Configuration, values: dict[str, float], source: Source) -> FrontMember:
        """With the figures that the answer gives it, if it names it."""
        for pick in filter(None, [*self.best.configurations, self.best.baseline]):
            if pick.configuration == configuration:
                own = {name: pick.metrics[name].ranked_value for name in values if name in pick.metrics}
                return FrontMember(configuration, values | own, pick.metrics[self.metric].source)
        return FrontMember(configuration, values, source)

    def _measured_front(self) -> Front:
        """The second metric is the first that varies enough: a declared metric, or else memory."""
        results = self.results
        others = (name for name in results.metrics if name not in (self.metric, CPU_TIME.name))
        if goals := results.origin.goals:  # of a metric that a function merely returns, the goal is not known
            others = (name for name in others if name in goals)
        allowed = [key for key in results.values if key not in results.failed and self.keeps_limits(key)]
        for other in sorted(others, key=lambda name: name in BUILT_IN_METRICS):
            pair = (self.metric, other)
            keys = [key for key in allowed if set(pair) <= set(results.values[key])]
            points = np.array([[results.expected(name)[key] for name in pair] for key in keys])
            if len(points) < 2:
                continue
            rows = pareto_front(points * [cost_sign(results.goal(name)) for name in pair])
            if points[rows, 1].max() > _LEAST_SPREAD * points[rows, 1].min() and len(rows) > 1:
                members = [
                    self._member(
                        self.space.configuration(keys[row]),
                        dict(zip(pair, points[row].tolist(), strict=True)),
                        Source.MEASURED,
                    )
                    for row in spread(rows, _MOST_OF_A_FRONT)
                ]
                return Front(members, len(rows))
        return Front([], 0)


def read_store(store: StoreReader, metric: str | None) -> tuple[Results | None, ReportHistory]:
    """Reads both at one moment, since the campaign may be running. There are no results without a model."""
    runs, layout = list(store.outcomes()), store.layout()
    results = None if store.model() is None else Results.of_store(store, runs)
    usual = results.metric(None) if results else (layout.learned or layout.metrics)[0]
    return results, ReportHistory(store, runs, known(metric or usual, layout.metrics, "--metric"))
