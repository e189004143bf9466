"""All that is known about a system: a model, and the campaign behind it if there is one."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from inventory.campaigns.definition import Definition, load_campaign
from inventory.campaigns.fingerprint import changes, fingerprint
from inventory.errors import InputError, known, listing
from inventory.spaces.space import Key
from learners import create
from learners.analysis.domain import Domain
from learners.timings.scale import Scale, Timing
from orchestrator.model import Model
from orchestrator.records import COUNTED, Status
from orchestrator.store.reader import StoreReader
from orchestrator.store.timings import stored_scale, timing_of
from orchestrator.wording import percent, quantity


@dataclass
class Knowledge:
    path: Path
    model: Model
    values: dict[Key, dict[str, float]]  # every metric that was measured, also since the model was fitted
    status: Status | None = None
    origin: dict[str, Any] = field(default_factory=dict)  # empty for a model file or an older store
    failed: set[Key] = field(default_factory=set)
    imported: set[Key] = field(default_factory=set)  # and not measured here
    _fingerprint: dict[str, str] = field(default_factory=dict)
    _timings: dict[Key, list[Timing]] = field(default_factory=dict)
    _scale: Scale = field(default_factory=Scale)
    _extra: dict[str, Model] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path, campaign: str | None = None) -> "Knowledge":
        """`campaign` is its file, if that has moved."""
        if path.is_dir():
            with StoreReader(path) as store:
                found = cls.of_store(store)
        else:
            model = Model.load(path)
            found = cls(path, model, dict(model.measured))
        if campaign:
            found.origin["campaign"] = campaign
        return found

    @classmethod
    def of_store(cls, store: StoreReader) -> "Knowledge":
        model = Model.of_store(store)
        found = cls(store.folder, model, dict(model.measured))
        found._read(store)
        return found

    def runs(self, key: Key, metric: str) -> list[float]:
        """On one scale."""
        return self._scale.values(metric, self._timings.get(key, []))

    @cached_property
    def metrics(self) -> list[str]:
        """Those that were learned come first."""
        return list(
            dict.fromkeys([*self.model.learners, *(name for one in self.values.values() for name in one)])
        )

    def metric(self, name: str | None) -> str:
        return self.metrics[0] if name is None else known(name, self.metrics, "--metric")

    def goal(self, metric: str) -> str:
        return self.model.goals.get(metric) or str(self.origin.get("goals", {}).get(metric, "min"))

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
        units = {"time": "s", "cpu": "s", "memory": "B"} if self.origin.get("commands") else {}
        return units.get(metric, "")

    def text(self, metric: str, value: float, signed: bool = False) -> str:
        return quantity(value, self.unit(metric), signed)

    def definition(self) -> Definition:
        """The campaign file, if it is still what was measured."""
        if not (name := self.origin.get("campaign")):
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
        if self.origin.get("replay"):
            with suppress(InputError):
                rows = self.definition().space
                if list(rows.options) == list(space.options):
                    space, table = rows, list(rows.rows or ())
        return Domain(space, self.model.failing, self.failed, table)

    def _read(self, store: StoreReader) -> None:
        self.status, self.origin = store.status(), store.get("origin") or {}
        self._fingerprint, self._scale = store.get("fingerprint"), stored_scale(store)
        self.model = replace(
            self.model, tabular=self.model.tabular or "the replay table" in self._fingerprint
        )
        self.imported, keys = set(self.values), {}
        for one in store.configurations():
            keys[one.id] = key = self.model.space.key(one.options)
            if one.status == "ok":
                self.values[key] = one.metrics
                self.imported.discard(key)
            elif one.status:
                self.failed.add(key)
        for number, purpose, result in store.outcomes():
            if purpose in COUNTED and result.metrics:
                self._timings.setdefault(keys[number], []).append(timing_of(result))
