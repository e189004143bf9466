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

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.campaigns.function import Function
from perfcamp.inventory.errors import InputError, known
from perfcamp.inventory.goals import implied_goal
from perfcamp.inventory.metrics import BUILT_IN_METRICS, UNITS
from perfcamp.inventory.spaces.options import Configuration, Value
from perfcamp.inventory.spaces.requirements import Requirements
from perfcamp.inventory.spaces.space import Key
from perfcamp.inventory.spaces.workloads import Workloads
from perfcamp.inventory.system_interface import REPLAY_TABLE, Fingerprint
from perfcamp.learners.analysis.domain import Domain
from perfcamp.learners.analysis.shrinkage import blend
from perfcamp.learners.errors import Floats
from perfcamp.learners.models import create
from perfcamp.learners.timings.estimator import Estimator
from perfcamp.learners.timings.scale import Timing
from perfcamp.orchestrator.aims import describe_aim
from perfcamp.orchestrator.aims.rounds.goal import MIN_ROWS
from perfcamp.orchestrator.aims.rounds.notes import sample_notes
from perfcamp.orchestrator.loop.resuming import campaign_files, measured_definition
from perfcamp.orchestrator.model import Model
from perfcamp.orchestrator.records import Purpose, Ranking, Result, RunStatus
from perfcamp.orchestrator.run_table import RunTable
from perfcamp.orchestrator.status import Status
from perfcamp.orchestrator.store.reader import StoreReader
from perfcamp.orchestrator.store.schema import Origin
from perfcamp.orchestrator.store.stored_runs import StoredRuns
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
    imported: set[Key] = field(default_factory=set)  # known only from imports
    rankings: list[Ranking] = field(default_factory=list)  # since the campaign's last run, the latest last
    dropouts: dict[Key, str] = field(default_factory=dict)  # why each failed when it was confirmed
    _campaign: str | None = None  # its file, if the user has named that
    _fingerprint: Fingerprint = field(default_factory=dict)
    _ids: dict[Key, int] = field(default_factory=dict)  # each configuration's id in the store
    _runs: RunTable[int] = field(default_factory=RunTable)
    _extra: dict[str, Model] = field(default_factory=dict)
    _expected: dict[str, dict[Key, float]] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path, campaign: str | None = None, with_runs: bool = True) -> "Results":
        """From a folder or a model file. `campaign` is its file, if that has moved.

        Only `runs`, `is_scaled`, `expected` and a search's finalists need the single runs.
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
        found = cls(store.folder, model, dict(model.measured), store.status(), store.origin())
        found.imported, found._fingerprint, failed = set(model.measured), parts, []
        for row in store.configurations():
            found._ids[key := model.space.key(row.options)] = row.id
            if row.status == RunStatus.OK:
                found.values[key] = row.metrics
                found.imported.discard(key)
            elif row.status == RunStatus.CUT_SHORT:
                found.cut_short.add(key)
            elif row.status:
                found.failed.add(key)
                if row.status != RunStatus.LOST:
                    failed.append(key)
        found.model = replace(model, failed=failed)
        found._runs = stored = StoredRuns(store, runs)
        found._take_finalists(stored)
        found._take_rankings(store)
        return found

    def _take_finalists(self, stored: StoredRuns) -> None:
        """The first runs of a search's finalists were lucky, so only their confirming runs count."""
        for key, number in self._ids.items():
            if not (results := stored.confirming.get(number)):
                continue
            if not results[-1].worked:
                self.dropouts[key] = results[-1].reason or "failed"
            elif key in self.values:
                stored.timings[number] = [result.timing for result in results if result.worked]
                self.values[key] = {
                    name: statistics.median(stored.corrected(name, number)) for name in results[-1].metrics
                }

    def _take_rankings(self, store: StoreReader) -> None:
        self.rankings = store.rankings(only_current=True)
        for ranking in store.rankings():
            for entrant in () if ranking.workloads or ranking.of_search else ranking.entrants:
                self.dropouts.pop(key := self.model.space.key(entrant.configuration), None)
                if entrant.failure and not entrant.broke_limit:
                    self.dropouts[key] = entrant.failure

    def confirmation(
        self, goals: Mapping[str, str], where: Sequence[str], workloads: Workloads | None
    ) -> Ranking | None:
        """The latest ranking that answers this question."""
        answering = [ranking for ranking in self.rankings if ranking.answers(goals, where, workloads)]
        return answering[-1] if answering else None

    def standing(self, ranking: Ranking | None) -> list[str]:
        """How its winner stands to the baseline, if it is a search's ranking."""
        if not (ranking and ranking.of_search and self.status and self.status.best):
            return []
        return list(filter(None, [standing(self.status.best)]))

    def workloads(
        self,
        where: Sequence[str] = (),
        across: str | None = None,
        weights: Mapping[tuple[str, Value], float] | None = None,
    ) -> Workloads | None:
        """The workloads that the conditions leave. None if no option is a workload."""
        space = self.model.space
        if not space.workload_names:
            return None
        conditions = Requirements(where, space, self.metrics).on_options
        rows = self.domain.space.rows or (self.values if self.model.tabular else None)
        return Workloads.of(space, across or self.model.across, conditions, weights, rows)

    def shown(self, configuration: Configuration) -> Configuration:
        """With a table's switches of which exactly one is on as one choice."""
        return self.domain.choices.folded(configuration) if self.model.tabular else configuration

    def working_on(self, case: Configuration) -> list[Key]:
        """The measured configurations of a workload that may be recommended."""
        return self._working.get(tuple(map(case.get, self.model.space.workload_names)), [])

    @cached_property
    def _working(self) -> dict[Key, list[Key]]:
        space, by_case = self.model.space, dict[Key, list[Key]]()
        places = [place for place, name in enumerate(space.options) if name in space.workload_names]
        for key in self.values:
            if key not in self.failed and key not in self.dropouts:
                by_case.setdefault(tuple(key[place] for place in places), []).append(key)
        return by_case

    def baseline_on(self, configuration: Configuration) -> Configuration | None:
        """The baseline on this configuration's workload."""
        case = {name: configuration[name] for name in self.model.space.workload_names}
        return self.origin.baseline and self.origin.baseline | case

    @property
    def require(self) -> list[str]:
        """A search's limits, which hold in every answer that is given no others."""
        return self.status.require if self.status else []

    @property
    def start(self) -> Configuration | None:
        """A search's baseline. Its configurations are shown as changes from it."""
        is_search = self.status and describe_aim(self.status).starts_from_baseline
        return self.origin.baseline if is_search else None

    def runs(self, key: Key, metric: str) -> list[float]:
        """The value of each run, on one scale for all hosts."""
        return self._runs.estimator.scale.values(metric, self._timings(key))

    def is_scaled(self, key: Key, metric: str) -> bool:
        """Whether any of its runs is corrected for its host's speed."""
        return self._runs.estimator.is_corrected(metric, self._timings(key))

    def _timings(self, key: Key) -> list[Timing]:
        return self._runs.timings.get(self._ids[key], []) if key in self._ids else []

    def expected(self, metric: str) -> dict[Key, float]:
        """What each configuration that has a value would show in many runs, by its own and by the model.

        The fewer and noisier its runs, the more the model counts. Without noise it is the value itself.
        """
        if metric not in self._expected:
            values = {key: row[metric] for key, row in self.values.items() if metric in row}
            self._expected[metric] = values | self._blended(metric, values)
        return self._expected[metric]

    def _blended(self, metric: str, values: dict[Key, float]) -> dict[Key, float]:
        runs = {key: self._timings(key) for key in values if self.runs(key, metric)}
        estimator = self._estimator
        if not estimator.noise(metric).error or len(runs) < MIN_ROWS:
            return {}
        model, error = replace(self.model_of(metric), complete=False), self.error(metric) or math.inf
        predictions = model.predict_with_intervals(list(map(model.space.configuration, runs)), metric)
        return {
            key: blend(values[key], estimator.deviation(metric, some), prediction, error)
            for (key, some), prediction in zip(runs.items(), predictions, strict=True)
        }

    @cached_property
    def _estimator(self) -> Estimator:
        return self._runs.with_noise()

    @cached_property
    def metrics(self) -> list[str]:
        """The names of all metrics, with the learned metrics first."""
        return list(dict.fromkeys(chain(self.model.learners, *self.values.values())))

    def metric(self, name: str | None) -> str:
        return self.metrics[0] if name is None else known(name, self.metrics, "--metric")

    def goal(self, metric: str) -> str:
        return self.model.goals.get(metric) or self.origin.goals.get(metric) or implied_goal(metric) or "min"

    def model_of(self, metric: str) -> Model:
        """A metric that was only recorded is learned now."""
        if metric in self.model.learners:
            return self.model
        if metric not in self._extra:
            rows = {key: row for key, row in self.values.items() if metric in row}
            model, goals = self.model, {metric: self.goal(metric)}
            self._extra[metric] = Model.fit(model.space, rows, goals, create("auto"), model.complete)
        return self._extra[metric]

    def failure_chances(self, configurations: Sequence[Configuration]) -> Floats | None:
        """Runs that have worked since the model was fitted count too. None if nothing has ever failed."""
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
        amount = percent(error) if is_relative else f"{percent(error)} of the metric's mean magnitude"
        said = f"Predictions of {metric} are off by about {amount} on average"
        bound = self.status.bounds.get(metric) if self.status else None
        if bound is None:
            return f"{said}: an estimate, not a bound."
        return f"{said}, with a bound of {percent(bound)}."

    def doubts(self, metrics: Iterable[str]) -> list[str]:
        """Every reason to trust the figures less, beside the model's error. Each answer repeats them."""
        status = self.status
        own = [*describe_aim(status).shortfalls(status), *status.notes] if status else self.model.notes
        of_samples = (sample_notes([name], self.model_of(name).measured, 0) for name in metrics)
        return list(dict.fromkeys(chain(own, *of_samples)))

    def notes(self, metric: str) -> list[str]:
        return [self.caveat(metric), *self.doubts([metric])]

    def unit(self, metric: str) -> str:
        """The unit that the campaign file states, or that of a metric which perfcamp measures itself."""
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
        space = self.model.space
        table = list(dict.fromkeys([*self.values, *self.model.failed])) if self.model.tabular else []
        if REPLAY_TABLE in self._fingerprint:
            with suppress(InputError):
                rows = self.definition().space
                if list(rows.options) == list(space.options):
                    space, table = rows, list(rows.rows or ())
        return Domain(space, self.model.failing, {*self.failed, *self.cut_short, *self.dropouts}, table)
