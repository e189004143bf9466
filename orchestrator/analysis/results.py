"""All that is known about a system: a model, and the campaign behind it if there is one."""

import math
import shlex
import statistics
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.campaigns.fingerprint import REPLAY_TABLE, Fingerprint
from perfcamp.inventory.campaigns.function import Function
from perfcamp.inventory.errors import InputError, known
from perfcamp.inventory.names import BUILT_IN_METRICS, UNITS
from perfcamp.inventory.spaces.options import Configuration, Value
from perfcamp.inventory.spaces.requirements import Requirements
from perfcamp.inventory.spaces.space import Key
from perfcamp.inventory.spaces.workloads import Workloads
from perfcamp.learners.analysis.domain import Domain
from perfcamp.learners.analysis.shrinkage import blend
from perfcamp.learners.direction import cost_sign
from perfcamp.learners.errors import Floats
from perfcamp.learners.models import create
from perfcamp.learners.timings.scale import Scale, Timing
from perfcamp.learners.timings.typical import RunNoise
from perfcamp.orchestrator.aims import describe_aim
from perfcamp.orchestrator.aims.confirm.across import Across
from perfcamp.orchestrator.aims.confirm.limits import Limits
from perfcamp.orchestrator.aims.rounds.goal import MIN_ROWS
from perfcamp.orchestrator.aims.rounds.notes import sample_notes
from perfcamp.orchestrator.loop.history import corrected
from perfcamp.orchestrator.loop.resuming import campaign_files, measured_definition
from perfcamp.orchestrator.model import Model
from perfcamp.orchestrator.records import Entrant, Purpose, Ranking, Result, RunStatus
from perfcamp.orchestrator.status import Status
from perfcamp.orchestrator.store.reader import StoreReader
from perfcamp.orchestrator.store.schema import Origin
from perfcamp.orchestrator.wording import percent, quantity, standing


@dataclass
class Results:
    """What every answer starts from: a model, and the measurements of its campaign if it has one."""

    path: Path
    model: Model
    values: dict[Key, dict[str, float]]  # every metric that was measured, also since the model was fitted
    status: Status | None = None
    origin: Origin = field(default_factory=Origin)  # empty for a model file or an older store
    failed: set[Key] = field(default_factory=set)
    cut_short: set[Key] = field(default_factory=set)
    imported: set[Key] = field(default_factory=set)  # and not measured here
    confirmed: Ranking | None = None  # the latest, unless the campaign has gone on since
    standing: str = ""  # how its winner stands to the baseline, if `confirmed` is a search's
    dropouts: dict[Key, str] = field(default_factory=dict)  # that failed when they were confirmed, and how
    _campaign: str | None = None  # its file, if the user has named that
    _fingerprint: Fingerprint = field(default_factory=dict)
    _timings: dict[Key, list[Timing]] = field(default_factory=dict)
    _reference_timings: dict[Key, list[Timing]] = field(default_factory=dict)
    _scale: Scale = field(default_factory=Scale)
    _extra: dict[str, Model] = field(default_factory=dict)
    _expected: dict[str, dict[Key, float]] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path, campaign: str | None = None, with_runs: bool = True) -> "Results":
        """From a folder or a model file. `campaign` is its file, if that has moved.

        Only `runs`, `is_scaled`, `expected` and a search's confirmation need the single runs.
        """
        if path.is_dir():
            with StoreReader(path) as store:
                found = cls.of_store(store, store.outcomes() if with_runs else ())
        else:
            found = cls.of_model(Model.load(path), path)
        found._campaign = campaign
        return found

    @classmethod
    def of_model(cls, model: Model, path: Path) -> "Results":
        return cls(path, model, dict(model.measured), failed=set(model.failed))

    @classmethod
    def of_store(cls, store: StoreReader, runs: Iterable[tuple[int, Purpose, Result]]) -> "Results":
        """`runs` are the store's `outcomes`."""
        model, parts = Model.of_store(store), store.fingerprint()
        model = replace(model, tabular=model.tabular or REPLAY_TABLE in parts)
        origin = store.origin()
        found = cls(
            store.folder, model, dict(model.measured), store.status(), origin, imported=set(model.measured)
        )
        found._fingerprint, found._scale, keys = parts, store.scale(), {}
        failed, fresh = [], dict[Key, list[Result]]()
        for one in store.configurations():
            keys[one.id] = key = model.space.key(one.options)
            if one.status == RunStatus.OK:
                found.values[key] = one.metrics
                found.imported.discard(key)
            elif one.status == RunStatus.CUT_SHORT:
                found.cut_short.add(key)
            elif one.status:
                found.failed.add(key)
                failed += [key] * (one.status != RunStatus.LOST)
        found.model = replace(model, failed=failed)
        for number, purpose, result in runs:
            if purpose == Purpose.MEASURE:  # the search went on, and has confirmed anew
                fresh = {key: some for key, some in fresh.items() if not some[-1].worked}
            if purpose.counts and result.metrics:
                found._timings.setdefault(keys[number], []).append(result.timing)
            elif purpose == Purpose.REFERENCE and result.metrics:
                found._reference_timings.setdefault(keys[number], []).append(result.timing)
            elif purpose == Purpose.CONFIRM and result.status != RunStatus.LOST:
                fresh.setdefault(keys[number], []).append(result)
        found._take_confirmations(store, fresh)
        return found

    def _take_confirmations(self, store: StoreReader, fresh: dict[Key, list[Result]]) -> None:
        """`fresh` are the runs by which a search has confirmed its finalists."""
        self.dropouts = {
            key: runs[-1].reason or "failed" for key, runs in fresh.items() if not runs[-1].worked
        }
        if self.status and (best := self.status.best) and best["confirmed"]:
            self.confirmed, self.standing = self._search_ranking(best, fresh), standing(best) or ""
        for key, results in fresh.items():  # in any other question too, these runs count and no others
            if key not in self.dropouts and key in self.values:
                self._timings[key] = timings = [one.timing for one in results if one.worked]
                self.values[key] = {
                    name: statistics.median(corrected(name, timings, self._scale))
                    for name in timings[0].metrics
                }
        if ranking := store.last_ranking():
            if not store.has_run_since_ranking():
                self.confirmed, self.standing = ranking, ""
            for one in () if ranking.workloads else ranking.entrants:
                self.dropouts.pop(key := self.model.space.key(one.configuration), None)
                self.dropouts |= {key: one.failure} if one.failure and not one.broke_limit else {}

    def _search_ranking(self, best: dict[str, Any], fresh: dict[Key, list[Result]]) -> Ranking | None:
        metric, space = best["metric"], self.model.space
        required = Requirements(self.require, space, self.metrics)
        limits, entrants = (
            Limits(required.metrics, required.broken, units={one: self.unit(one) for one in self.metrics}),
            [],
        )
        for key, results in fresh.items():
            if key not in self.dropouts:
                timings = [one.timing for one in results if one.worked]
                limited = {name: corrected(name, timings, self._scale) for name in required.metrics}
                entrants.append(
                    Entrant(
                        space.configuration(key), corrected(metric, timings, self._scale), limited=limited
                    )
                )
        winner, workloads = best["configuration"], self.workloads(self.require)
        bests = [one["best"] for one in best.get("workloads", ())]
        if workloads and len(bests) == len(workloads.cases) == 1:
            winner, workloads, bests = workloads.on_first(winner), None, []
        elif workloads and len(bests) == len(workloads.cases):
            across = Across(workloads, {metric: self.goal(metric)}, {metric: bests})
            entrants = [one for one in across.entrants(entrants) if one.is_done]
            winner, limits = workloads.on_first(winner), across.limits(limits)
        elif workloads or bests:  # the workloads have been marked otherwise since
            return None
        usual = next((one for one in entrants if one.configuration == self.start), None)
        others = (one for one in entrants if one is not usual or one.configuration == winner)
        entrants = list(map(limits.checked, others))
        goal, sign = self.goal(metric), cost_sign(self.goal(metric))
        entrants.sort(key=lambda one: (one.configuration != winner, bool(one.failure), sign * one.value))
        ranking = Ranking(metric, goal, entrants, usual, where=self.require, has_checked=True)
        return replace(ranking, workloads=workloads, bests=bests) if entrants else None

    def workloads(
        self,
        where: Sequence[str] = (),
        across: str | None = None,
        weights: Mapping[tuple[str, Value], float] | None = None,
    ) -> Workloads | None:
        """Those that the conditions leave. None if no option is a workload."""
        space = self.model.space
        if not space.workload_names:
            return None
        conditions = Requirements(where, space, self.metrics).on_options
        rows = self.domain.space.rows or (self.values if self.model.tabular else None)
        return Workloads.of(space, across or self.model.across, conditions, weights, rows)

    @property
    def require(self) -> list[str]:
        """A search's limits, which hold in every answer that is given no others."""
        return self.status.require if self.status else []

    @property
    def start(self) -> Configuration | None:
        """A search's baseline. Its configurations are shown as changes from it."""
        return (
            self.origin.baseline if self.status and describe_aim(self.status).starts_from_baseline else None
        )

    def runs(self, key: Key, metric: str) -> list[float]:
        """On one scale."""
        return self._scale.values(metric, self._timings.get(key, []))

    def is_scaled(self, key: Key, metric: str) -> bool:
        """Whether any of its runs is corrected for its host's speed."""
        return any(self._scale.factor(metric, run.host, run.when) != 1 for run in self._timings.get(key, []))

    def expected(self, metric: str) -> dict[Key, float]:
        """What each configuration that has a value would show in many runs, by its own and by the model.

        The fewer and noisier its runs, the more the model counts. Without noise it is the value itself.
        """
        if metric not in self._expected:
            values = {key: row[metric] for key, row in self.values.items() if metric in row}
            self._expected[metric] = values | self._blended(metric, values)
        return self._expected[metric]

    def _blended(self, metric: str, values: dict[Key, float]) -> dict[Key, float]:
        runs = {key: some for key in values if (some := self.runs(key, metric))}
        noise = RunNoise.of(
            [*some, *self._scale.values(metric, self._reference_timings.get(key, []))]
            for key, some in runs.items()
        )
        if not noise.error or len(runs) < MIN_ROWS:
            return {}
        model, error = replace(self.model_of(metric), complete=False), self.error(metric) or math.inf
        predictions = model.predict_with_intervals(list(map(model.space.configuration, runs)), metric)
        return {
            key: blend(values[key], noise.deviation(some), prediction, error)
            for (key, some), prediction in zip(runs.items(), predictions, strict=True)
        }

    @cached_property
    def metrics(self) -> list[str]:
        """Those that were learned come first."""
        return list(
            dict.fromkeys([*self.model.learners, *(name for one in self.values.values() for name in one)])
        )

    def metric(self, name: str | None) -> str:
        return self.metrics[0] if name is None else known(name, self.metrics, "--metric")

    def goal(self, metric: str) -> str:
        return self.model.goals.get(metric) or self.origin.goals.get(metric, "min")

    def model_of(self, metric: str) -> Model:
        """A metric that was only recorded is learned now."""
        if metric in self.model.learners:
            return self.model
        if metric not in self._extra:
            rows = {key: one for key, one in self.values.items() if metric in one}
            goals = {metric: self.goal(metric)}
            self._extra[metric] = Model.fit(
                self.model.space, rows, goals, create("auto"), self.model.complete
            )
        return self._extra[metric]

    def failure_chances(self, configurations: Sequence[Configuration]) -> Floats | None:
        """As the model's, and by what has worked since that was fitted. None if nothing has ever failed."""
        return self._with_outcomes.failure_chances(configurations)

    @cached_property
    def _with_outcomes(self) -> Model:
        return replace(self.model, measured=self.values)

    def error(self, metric: str) -> float | None:
        audited = self.status.errors.get(metric) if self.status else None
        return self.model_of(metric).errors[metric] if audited is None else audited

    def caveat(self, metric: str) -> str:
        """How far to trust a prediction."""
        if self.model.complete:
            return "Every configuration that can work is measured."
        if (error := self.error(metric)) is None:
            return f"The error in {metric} is not known yet."
        is_relative = all(row[metric] > 0 for row in self.model_of(metric).measured.values())
        amount = percent(error) + " of the metric's mean magnitude" * (not is_relative)
        said = f"Predictions of {metric} are off by about {amount} on average"
        bound = self.status.bounds.get(metric) if self.status else None
        return (
            f"{said}: an estimate, not a bound."
            if bound is None
            else f"{said}, with a bound of {percent(bound)}."
        )

    def doubts(self, metrics: Iterable[str]) -> list[str]:
        """Every other reason to trust the figures less. They go wherever those go."""
        own = (
            [*describe_aim(self.status).shortfalls(self.status), *self.status.notes]
            if self.status
            else self.model.notes
        )
        of_samples = (sample_notes([name], self.model_of(name).measured, 0) for name in metrics)
        return list(dict.fromkeys(chain(own, *of_samples)))

    def unit(self, metric: str) -> str:
        """Stated by the campaign file, or known of what perfcamp has measured itself."""
        own = {name: UNITS[name] for name in BUILT_IN_METRICS if self.origin.commands}  # for an older store
        return (own | (self.status.units if self.status else self.model.units)).get(metric, "")

    def text(self, metric: str, value: float, signed: bool = False) -> str:
        return quantity(value, self.unit(metric), signed)

    def definition(self, function: Function | None = None) -> Definition:
        """The campaign file, if it is still what was measured."""
        remedy = "Name the right file with --campaign."
        files = [self._campaign] if self._campaign else campaign_files(self.path, self.origin.campaign)
        if len(files) > 1:
            remedy = f"Undo the change, or use the folder's own copy with --campaign {shlex.quote(files[1])}"
        return measured_definition(files, self.path, self._fingerprint, remedy, function)

    @cached_property
    def domain(self) -> Domain:
        """A replay's space is its table's rows, for as long as that table can be read."""
        space, table = self.model.space, list(self.values) if self.model.tabular else []
        if REPLAY_TABLE in self._fingerprint:
            with suppress(InputError):
                rows = self.definition().space
                if list(rows.options) == list(space.options):
                    space, table = rows, list(rows.rows or ())
        return Domain(space, self.model.failing, {*self.failed, *self.cut_short, *self.dropouts}, table)
