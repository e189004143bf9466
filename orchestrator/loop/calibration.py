"""Keeping the estimator's scale current, from a campaign's repeats and the state of their cores."""

import math
import statistics
from collections import deque
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.spaces.space import Key
from perfcamp.learners.timings.cores import CoreScale, CoreState
from perfcamp.learners.timings.responses import contrasts_of, learn_own_effect, learn_response
from perfcamp.learners.timings.scale import Scale, Timing
from perfcamp.learners.timings.speeds import HostLevel, host_levels
from perfcamp.orchestrator.loop.calls import reports_its_time
from perfcamp.orchestrator.loop.history import History
from perfcamp.orchestrator.loop.hosts import HostHistory
from perfcamp.orchestrator.records import Purpose, Result
from perfcamp.orchestrator.store.schema import CalibrationState

_GROWTH = 1.05  # of the runs, after which the scale is learned anew
_MOST_CONFIGURATIONS, _MOST_RUNS = 300, 100  # that it is learned from, and the runs of each
_LEAST_GROWTH = 1.005  # for that, even after a run that was made for the scale
_LATEST = 9  # runs
_BASE_IS_FIXED = 100  # runs, after which a first host that is late cannot set the scale
OTHER_SPEED = 0.15  # the logarithm of the ratio of two probes, from which their runs show what speed does
_REPEATS_FOR_SLOPE = 3  # at other speeds. If those show no effect, the program does not follow the speed.


@dataclass
class _CoreTotals:
    """Sums over the runs of a host whose cores have been seen."""

    runs: int = 0
    probe: float = 0.0  # of its logarithms
    taken: float = 0.0
    working: float = 0.0

    def add(self, state: CoreState) -> None:
        self.runs += 1
        self.probe += math.log(state.probe)
        self.taken += state.taken
        self.working += state.working


class Calibration:
    """Learns the scale of the history's estimator. `references.py` asks for the runs that it lacks."""

    def __init__(
        self,
        definition: Definition,
        history: History,
        hosts: HostHistory,
        saved: CalibrationState | None,
        is_on: bool,
    ) -> None:
        self._definition, self._history, self._hosts, self._is_on = definition, history, hosts, is_on
        state = saved or CalibrationState()
        self.references = list(state.reference_ids)  # by their ids in the store
        # How often values have been corrected. A model that was fitted before the last time is out of date.
        self.rescalings = state.rescalings
        self.has_cold_references = definition.settings.measure.warmup > 0  # unlike all other runs
        # The learned metrics that may follow a host's speed.
        self.learned = [name for name in definition.learned if definition.metric(name).follows_speed]
        self.levels: dict[str, HostLevel] = {}  # in the first learned metric that follows a host's speed
        self.lacks_slope = False  # no repeats show yet what a change in the cores' speed does
        self._use(Scale.from_data(state.scale if is_on else None))
        self._base_is_new = self.scale.base is None
        self._totals: dict[str, _CoreTotals] = {}  # for each host on which a run has worked
        self.kinds: dict[str, object] = {}  # the processor of each node of a batch job
        self._metrics: dict[str, None] = {}
        self._is_timed = True  # perfcamp has measured the wall time, and a function has not returned it
        self._others: dict[tuple[Key, Purpose], list[Timing]] = {}  # repeats that the history does not hold
        self._unsettled: dict[Key, list[Timing]] = {}  # the runs of those that have no value yet
        self._latest: deque[Timing] = deque(maxlen=_LATEST)
        self._learned_at, self._has_news = 0, False  # the first is a count of runs

    @property
    def scale(self) -> Scale:
        return self._history.estimator.scale

    @property
    def state(self) -> CalibrationState:
        return CalibrationState(list(self.references), asdict(self.scale), self.rescalings)

    @property
    def working_hosts(self) -> Collection[str]:
        """Those on which a run has worked."""
        return self._totals.keys()

    def knows(self, host: str) -> bool:
        """Whether its runs are on the scale."""
        has_factor = any(host in self.scale.hosts.get(metric, ()) for metric in self.learned)
        return host in self.levels or host == self.scale.base or has_factor

    def like_nodes(self, host: str) -> list[str]:
        """The nodes with the same processor that are on the scale. Its own factor is taken to be theirs."""
        kind = self.kinds.get(host)
        compared = (self.scale.base, *self.levels)
        return [name for name in compared if name and name != host and kind and self.kinds.get(name) == kind]

    def slowdown(self, metric: str) -> float:
        """The usual factor by which the latest runs are corrected for their cores."""
        scale = replace(self.scale, hosts={})
        runs = [run._replace(metrics={metric: 1}) for run in self._latest]
        return statistics.median([scale.factors(metric, [run])[0] for run in runs] or [1.0])

    def observe(self, key: Key, purpose: Purpose, result: Result) -> None:
        for name in filter(
            self._hosts.is_node, (result.host, *result.other_hosts.split(",")) if result.worked else ()
        ):
            self.kinds[name] = result.machine.get("cpu")
        if result.cores:
            self._latest.append(result.timing)
        if not (self._is_on and result.worked) or purpose == Purpose.WARMUP:
            return
        timing, totals = result.timing, self._totals.setdefault(result.host, _CoreTotals())
        if timing.cores:
            totals.add(timing.cores)
        self._metrics |= dict.fromkeys(result.metrics)
        self._is_timed = not reports_its_time(result)
        if not (is_repeat := key in self._history.timings) and purpose.counts:
            self._unsettled.setdefault(key, []).append(timing)
        self._has_news |= purpose == Purpose.REFERENCE or (
            self.lacks_slope and is_repeat and self._is_unusual(timing)
        )
        if purpose == Purpose.CONFIRM or (purpose == Purpose.REFERENCE and self.has_cold_references):
            self._others.setdefault((key, purpose), []).append(timing)

    def repeats(self) -> list[list[Timing]]:
        """The runs of each repeated configuration. Of a long campaign, of its references and a selection."""
        history = self._history
        references = {history.keys[number] for number in self.references if number in history.keys}
        repeated = {key: runs for key, runs in self._unsettled.items() if len(runs) > 1} | history.repeats()
        chosen = [key for key in repeated if key not in references]
        return [
            *(repeated[key] for key in repeated if key in references),
            *(repeated[key][-_MOST_RUNS:] for key in chosen[:: 1 + len(chosen) // _MOST_CONFIGURATIONS]),
            *(runs for runs in self._others.values() if len(runs) > 1),
        ]

    def update(self) -> bool:
        """Learns the scale anew if that is due. Returns whether it has changed."""
        runs, before = self._history.runs, self.scale
        has_grown = int(math.log(runs + 1, _GROWTH)) > int(math.log(self._learned_at + 1, _GROWTH))
        if not (has_grown or (self._has_news and runs >= _LEAST_GROWTH * self._learned_at)):
            return False
        self._learned_at, self._has_news = runs, False
        self._forget_settled()
        if len(self._totals) > 1 or any(totals.runs for totals in self._totals.values()):
            self._use(self._learn())
        return self.scale is not before

    def restored(self) -> None:
        """All stored runs have been observed. A stored scale stays, since the stored values are on it."""
        self._forget_settled()
        if self._totals:
            scale = self._learn()
            if self.scale.base is None:
                self._use(scale)
        self._learned_at, self._has_news = self._history.runs, False

    def _forget_settled(self) -> None:
        history = self._history
        self._unsettled = {
            key: runs
            for key, runs in self._unsettled.items()
            if key in history.drawn and key not in history.timings and key not in history.failures
        }

    def _is_unusual(self, run: Timing) -> bool:
        typical = self.scale.cores.typical.get(run.host)
        return bool(run.cores and typical and abs(math.log(run.cores.probe) - typical) > OTHER_SPEED)

    def _learn(self) -> Scale:
        repeats, base = self.repeats(), self._base()
        metrics = [name for name in self._metrics if self._definition.metric(name).follows_speed]
        scale, factors = Scale(base, cores=self._core_scale(repeats, metrics)), {}
        for metric in metrics if len(self._totals) > 1 else ():
            levels = host_levels([_logarithms(scale, metric, runs) for runs in repeats], base)
            if metric in self.learned[:1]:
                self.levels = levels
            # A host whose runs are no longer held keeps its factor.
            earlier = self.scale.hosts.get(metric, {}) if base == self.scale.base else {}
            found = {**earlier, **{host: level.factor for host, level in levels.items()}}
            for host in self.kinds.keys() - levels.keys() - {base}:
                if like := self.like_nodes(host):
                    found[host] = statistics.median(found.get(name, 1.0) for name in like)
            if unlike := {host: round(factor, 3) for host, factor in found.items() if factor != 1}:
                factors[metric] = unlike
        return replace(scale, hosts=factors)

    def _base(self) -> str:
        """The first host listed, if it begins in time."""
        first = next(iter(self._hosts.statuses), "")
        may_move = self._base_is_new and self._history.runs < _BASE_IS_FIXED
        if first in self._totals and (may_move or self.scale.base is None):
            return first
        return next(iter(self._totals)) if self.scale.base is None else self.scale.base

    def _core_scale(self, repeats: list[list[Timing]], metrics: Sequence[str]) -> CoreScale:
        seen = {host: totals for host, totals in self._totals.items() if totals.runs}
        if not (count := sum(totals.runs for totals in seen.values())):
            return CoreScale()
        timings = self._history.timings
        singles = [runs for runs in timings.values() if len(runs) == 1][-_MOST_CONFIGURATIONS:]
        states = ([run.cores for run in runs if run.cores] for runs in (*repeats, *singles))
        typical = {host: round(totals.probe / totals.runs, 3) for host, totals in seen.items()}
        scale = CoreScale(
            {**self.scale.cores.typical, **typical},
            own_effect=learn_own_effect(list(filter(None, states))),
            working=round(sum(totals.working for totals in seen.values()) / count, 2),
        )
        taken, responses = sum(totals.taken for totals in seen.values()) / count, {}
        for metric in map(self._definition.metric, metrics):
            kind = metric.is_wall_time and self._is_timed, metric.is_cpu_time
            if response := learn_response(scale, metric.name, repeats, *kind, taken):
                responses[metric.name] = response
        scale = replace(scale, responses=responses)
        self.lacks_slope = self._lacks_slope(scale, repeats)
        return scale

    def _lacks_slope(self, scale: CoreScale, repeats: list[list[Timing]]) -> bool:
        if not self.learned or ((response := scale.responses.get(self.learned[0])) and response.noise):
            return False
        slowness = contrasts_of(scale, self.learned[0], repeats, is_cpu_time=True)[:, 2]
        return int((slowness**2 > OTHER_SPEED**2 / 2).sum()) < _REPEATS_FOR_SLOPE

    def _use(self, scale: Scale) -> None:
        if scale != self.scale:
            self._history.estimator = replace(self._history.estimator, scale=scale)


def _logarithms(scale: Scale, metric: str, runs: Sequence[Timing]) -> list[tuple[str, float]]:
    """Each run's host, and the logarithm of its value on that host's own scale."""
    runs = [run for run in runs if run.metrics.get(metric, 0) > 0]
    return [(run.host, math.log(value)) for run, value in zip(runs, scale.values(metric, runs), strict=True)]
