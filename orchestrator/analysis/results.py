"""All that is known about a system: a model, and the campaign behind it if there is one."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from inventory.campaigns.definition import Definition, load_campaign
from inventory.campaigns.fingerprint import REPLAY_TABLE, Fingerprint, changes, fingerprint
from inventory.errors import InputError, known, listing
from inventory.spaces.space import Key
from learners import create
from learners.analysis.domain import Domain
from learners.analysis.shrinkage import blend
from learners.timings.scale import Scale, Timing
from learners.timings.typical import RunNoise
from orchestrator.goals.goal import MIN_ROWS
from orchestrator.model import Model
from orchestrator.records import Purpose, Result, RunStatus
from orchestrator.status import Status
from orchestrator.store.reader import StoreReader
from orchestrator.store.schema import Origin
from orchestrator.wording import percent, quantity


@dataclass
class Results:
    """What every answer starts from: a model, and the measurements of its campaign if it has one."""

    path: Path
    model: Model
    values: dict[Key, dict[str, float]]  # every metric that was measured, also since the model was fitted
    status: Status | None = None
    origin: Origin = field(default_factory=Origin)  # empty for a model file or an older store
    failed: set[Key] = field(default_factory=set)
    imported: set[Key] = field(default_factory=set)  # and not measured here
    _fingerprint: Fingerprint = field(default_factory=dict)
    _timings: dict[Key, list[Timing]] = field(default_factory=dict)
    _reference_timings: dict[Key, list[Timing]] = field(default_factory=dict)
    _scale: Scale = field(default_factory=Scale)
    _extra: dict[str, Model] = field(default_factory=dict)
    _expected: dict[str, dict[Key, float]] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path, campaign: str | None = None, with_runs: bool = True) -> "Results":
        """From a folder or a model file. `campaign` is its file, if that has moved.

        Only `runs`, `is_scaled` and `expected` need the single runs.
        """
        if path.is_dir():
            with StoreReader(path) as store:
                found = cls.of_store(store, store.outcomes() if with_runs else ())
        else:
            model = Model.load(path)
            found = cls(path, model, dict(model.measured))
        if campaign:
            found.origin = replace(found.origin, campaign=campaign)
        return found

    @classmethod
    def of_store(cls, store: StoreReader, runs: Iterable[tuple[int, Purpose, Result]]) -> "Results":
        """`runs` are the store's `outcomes`."""
        model, parts = Model.of_store(store), store.fingerprint()
        model = replace(model, tabular=model.tabular or REPLAY_TABLE in parts)
        origin = store.read(Origin) or Origin()
        found = cls(
            store.folder, model, dict(model.measured), store.status(), origin, imported=set(model.measured)
        )
        found._fingerprint, found._scale, keys = parts, store.scale(), {}
        for one in store.configurations():
            keys[one.id] = key = model.space.key(one.options)
            if one.status == RunStatus.OK:
                found.values[key] = one.metrics
                found.imported.discard(key)
            elif one.status:
                found.failed.add(key)
        for number, purpose, result in runs:
            if purpose.counts and result.metrics:
                found._timings.setdefault(keys[number], []).append(result.timing)
            elif purpose == Purpose.REFERENCE and result.metrics:
                found._reference_timings.setdefault(keys[number], []).append(result.timing)
        return found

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

    def error(self, metric: str) -> float | None:
        audited = self.status.errors.get(metric) if self.status else None
        return self.model_of(metric).errors[metric] if audited is None else audited

    def caveat(self, metric: str) -> str:
        """How far to trust a prediction."""
        if self.model.complete:
            return "Every configuration that can work is measured."
        if (error := self.error(metric)) is None:
            return f"The error in {metric} is not known yet."
        said = f"Predictions of {metric} are off by about {percent(error)} on average"
        bound = self.status.bounds.get(metric) if self.status else None
        return (
            f"{said}: an estimate, not a bound."
            if bound is None
            else f"{said}, with a bound of {percent(bound)}."
        )

    def unit(self, metric: str) -> str:
        """Known only of what perfcamp has measured itself."""
        units = {"time": "s", "cpu": "s", "memory": "B"} if self.origin.commands else {}
        return units.get(metric, "")

    def text(self, metric: str, value: float, signed: bool = False) -> str:
        return quantity(value, self.unit(metric), signed)

    def definition(self) -> Definition:
        """The campaign file, if it is still what was measured."""
        if not (name := self.origin.campaign):
            raise InputError(
                self.path, "does not say which campaign file it is of", "Name that with --campaign."
            )
        definition = load_campaign(name)
        if changed := changes(self._fingerprint, fingerprint(definition)):
            why = f"is not what {self.path} has measured: {listing(changed, 3)}"
            raise InputError(definition.path, why, "Undo the change, or name the right file with --campaign.")
        return definition

    @cached_property
    def domain(self) -> Domain:
        """A replay's space is its table's rows, for as long as that table can be read."""
        space, table = self.model.space, list(self.values) if self.model.tabular else []
        if REPLAY_TABLE in self._fingerprint:
            with suppress(InputError):
                rows = self.definition().space
                if list(rows.options) == list(space.options):
                    space, table = rows, list(rows.rows or ())
        return Domain(space, self.model.failing, self.failed, table)
