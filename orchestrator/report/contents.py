"""What a report finds in the results. Each part is worked out when it is first needed."""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np

from perfcamp.inventory.errors import known
from perfcamp.inventory.metrics import BUILT_IN_METRICS, CPU_TIME
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.requirements import Requirements
from perfcamp.inventory.spaces.space import Key
from perfcamp.learners.analysis.effects import Effect
from perfcamp.learners.direction import cost_sign
from perfcamp.learners.search.improvement import pareto_front
from perfcamp.orchestrator.analysis.best import recommend
from perfcamp.orchestrator.analysis.estimates import Source
from perfcamp.orchestrator.analysis.explain import explain
from perfcamp.orchestrator.analysis.recommendations import Best, with_metrics
from perfcamp.orchestrator.analysis.results import Results
from perfcamp.orchestrator.records import Ranking
from perfcamp.orchestrator.report.history import ReportHistory
from perfcamp.orchestrator.store.reader import StoreReader

_BEST, _FRONT = 5, 8  # configurations
_LEAST_SPREAD = 1.1  # of a metric that nobody asked for, to be worth a trade-off


class FrontMember(NamedTuple):
    """A configuration that no other beats in every metric."""

    configuration: Configuration
    metrics: dict[str, float]
    source: Source


class Contents:
    """The answers on one page. `metric` leads, and `where` limits what is recommended and listed."""

    def __init__(
        self, results: Results, history: ReportHistory | None, metric: str | None, where: Sequence[str]
    ) -> None:
        self.results, self.history, self.space = results, history, results.model.space
        self.metric, self.where = results.metric(metric), list(where) or results.require
        self.metrics = list(dict.fromkeys([self.metric, *results.model.learners]))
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
        return with_metrics(self.results, found, self.metrics, self.workloads)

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

    def keeps_limits(self, key: Key) -> bool:
        """A configuration that has failed has no values, and is held only to the limits on options."""
        if not self.where:
            return True
        configuration, values = self.space.configuration(key), self.results.values.get(key)
        if values is None:
            return self.requirements.admits(configuration)
        unmeasured = dict.fromkeys(self.results.metrics)
        return not self.requirements.broken({**unmeasured, **values, **configuration})

    @cached_property
    def front(self) -> list[FrontMember]:
        """A search's own front, or the model's for several learned metrics, or that of the measurements."""
        results, status, members = self.results, self.results.status, []
        if status and status.front and not self.is_narrowed:
            for entry in status.front:
                source = Source.CONFIRMED if entry["confirmed"] else Source.MEASURED
                members.append(FrontMember(entry["configuration"], entry["metrics"], source))
        elif len(self.metrics) > 1:
            goals = {name: results.goal(name) for name in self.metrics}
            for pick in recommend(results, goals, self.where, _FRONT, self.workloads).configurations:
                values = {name: pick.metrics[name].ranked_value for name in goals}
                members.append(FrontMember(pick.configuration, values, pick.metrics[self.metric].source))
        elif not self.workloads:
            members += self._measured_front()
        return members

    def _measured_front(self) -> Iterator[FrontMember]:
        """The second metric is the first that varies enough: a declared metric, or else memory."""
        results = self.results
        others = (name for name in results.metrics if name not in (self.metric, CPU_TIME.name))
        if goals := results.origin.goals:  # of a metric that a function merely returns, the goal is not known
            others = (name for name in others if name in goals)
        allowed = [key for key in results.values if key not in results.failed and self.keeps_limits(key)]
        for other in sorted(others, key=lambda name: name in BUILT_IN_METRICS):
            pair = (self.metric, other)
            keys = [key for key in allowed if set(pair) <= set(results.values[key])]
            points = np.array([[results.values[key][name] for name in pair] for key in keys])
            if len(points) < 2:
                continue
            rows = pareto_front(points * [cost_sign(results.goal(name)) for name in pair])
            if points[rows, 1].max() > _LEAST_SPREAD * points[rows, 1].min() and len(rows) > 1:
                for place in np.unique(np.linspace(0, len(rows) - 1, _FRONT).round()).astype(int):
                    values = dict(zip(pair, points[rows[place]].tolist(), strict=True))
                    yield FrontMember(self.space.configuration(keys[rows[place]]), values, Source.MEASURED)
                return


def read_store(store: StoreReader, metric: str | None) -> tuple[Results | None, ReportHistory]:
    """Reads both at one moment, since the campaign may be running. There are no results without a model."""
    runs, layout = list(store.outcomes()), store.layout()
    results = None if store.model() is None else Results.of_store(store, runs)
    usual = results.metric(None) if results else (layout.learned or layout.metrics)[0]
    return results, ReportHistory(store, runs, known(metric or usual, layout.metrics, "--metric"))
