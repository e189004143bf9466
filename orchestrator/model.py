"""A performance model: a space, and a fitted learner for each metric. Saved as JSON."""

import json
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from perfcamp.inventory.errors import InputError, known, too_new
from perfcamp.inventory.metrics import metric_named
from perfcamp.inventory.names import AGGREGATIONS
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.regions import Regions
from perfcamp.inventory.spaces.serial import space_from_data, space_to_data
from perfcamp.inventory.spaces.space import Key, Space
from perfcamp.inventory.text import read_text
from perfcamp.learners.columns import metric_column
from perfcamp.learners.errors import Floats
from perfcamp.learners.frames import to_frame
from perfcamp.learners.growth.extrapolation import Extrapolation, Growth
from perfcamp.learners.models import create, from_data
from perfcamp.learners.models.censored import fit_with_bounds
from perfcamp.learners.models.estimators import untrusted
from perfcamp.learners.models.gaussian.separate import SeparateBlends
from perfcamp.learners.models.gaussian.workloads import for_workloads
from perfcamp.learners.models.grouped import fit_by_configuration
from perfcamp.learners.models.learner import Learner
from perfcamp.learners.progress import steps
from perfcamp.learners.ranges import PossibleRange
from perfcamp.learners.regions import Marks
from perfcamp.orchestrator.priors import Priors
from perfcamp.orchestrator.store.damage import damaged, find_damage
from perfcamp.orchestrator.store.migrations import upgrade_model
from perfcamp.orchestrator.store.reader import StoreReader

if TYPE_CHECKING:
    import pandas as pd

    from perfcamp.learners.models.failure import FailureModel

FORMAT, VERSION = "perfcamp-model", 7
_MAX_MEGABYTES = 512
_TRUST = "PERFCAMP_TRUST"


@dataclass(frozen=True)
class Model:
    """Predicts the metrics of any configuration of a space, and says where configurations fail."""

    space: Space
    learners: dict[str, Learner]
    goals: dict[str, str]
    measured: dict[Key, dict[str, float]]  # what it was trained on
    complete: bool  # nothing is left to measure, so measurements are the best answers
    failing: Regions  # where every configuration that was tried has failed
    tabular: bool = False  # its space was a table's rows, whose constraints nobody stated
    failed: Sequence[Key] = ()  # through no fault of a host. In a table, one may have a value too.
    notes: Sequence[str] = ()  # reasons to trust it less
    weights: dict[str, dict[str, float]] = field(default_factory=dict)  # of each older model, by metric
    inherited: Sequence[Key] = ()  # some configurations that it knows from those
    stopped: dict[Key, float] = field(default_factory=dict)  # the least `time` of each that was stopped
    units: dict[str, str] = field(default_factory=dict)  # of the metrics that have one
    across: str = "mean"  # how workloads count together, unless a question says otherwise
    assumed: Sequence[str] = ()  # the metrics whose goal neither the user nor their names have told

    @classmethod
    def fit(
        cls,
        space: Space,
        measured: Mapping[Key, Mapping[str, float]],
        goals: dict[str, str],
        learner: Learner,
        complete: bool = False,
        failing: Sequence[str] = (),
        deviations: Mapping[str, Sequence[float]] | None = None,
        failed: Sequence[Key] = (),
        priors: Priors | None = None,
        stopped: Mapping[Key, float] | None = None,
    ) -> "Model":
        """`deviations` has for each metric the relative noise in each measurement, if that is known."""
        rows = {key: {metric: values[metric] for metric in goals} for key, values in measured.items()}
        stopped, weights = dict(stopped or {}), dict[str, dict[str, float]]()
        has_sources = priors and any(priors.sources[metric] for metric in goals)
        inherited = [key for key in priors.keys if key not in rows] if priors and has_sources else []

        def fit(metric: str, like: Learner, frame: "pd.DataFrame", values: Floats, noise: Floats) -> Learner:
            if not (priors and (sources := priors.sources[metric])):
                return for_workloads(create(like), space, frame).fit_uncertain(frame, values, noise)
            from perfcamp.learners.models.transfer.learner import fit_with_sources

            others = to_frame(space, inherited) if inherited else frame[:0]
            fitted, own = fit_with_sources(create(like), sources, frame, values, noise, others)
            for name, weight in own.items():
                weights.setdefault(name, {})[metric] = weight
            return fitted

        def validated_fit(metric: str, frame: "pd.DataFrame", values: Floats, noise: Floats) -> Learner:
            own = None if has_sources else for_workloads(learner, space, frame)
            if isinstance(own, SeparateBlends) and list(own.workloads) == space.workload_names:
                return fit(metric, learner, frame, values, noise)
            return fit_by_configuration(partial(fit, metric), learner, space, frame, values, noise)

        learners = {}
        for metric in steps(goals, "metric"):
            bounds = stopped if metric_named(metric).is_wall_time else {}
            learners[metric] = fit_with_bounds(
                partial(validated_fit, metric),
                to_frame(space, [*rows, *bounds]),
                metric_column(rows, metric),
                np.array(deviations[metric]) if deviations else np.zeros(len(rows)),
                np.array([*bounds.values()]),
            )
        regions, tabular = Regions(space, failing), space.rows is not None
        return cls(
            space, learners, goals, rows, complete, regions, tabular, failed, (), weights, inherited, stopped
        )

    @property
    def errors(self) -> dict[str, float | None]:
        return {metric: learner.validation_error_ for metric, learner in self.learners.items()}

    def predict(
        self, configurations: Sequence[Configuration], metric: str | None = None, is_typical: bool = False
    ) -> Floats:
        """With `is_typical`, the figures are those to rank by: see `Learner.predict_typical`."""
        learner = self.learners[metric := self._metric(metric)]
        keys = [self.space.key(configuration) for configuration in configurations]
        if not keys:
            return np.zeros(0)
        frame = to_frame(self.space, keys)
        predicted = learner.predict_typical(frame) if is_typical else learner.predict(frame)
        if (rows := self._rows_beyond(frame, metric)).any():
            predicted = predicted.astype(float)
            predicted[rows] = self._extrapolations[metric].predict(frame[rows], predicted[rows])[:, 0]
        predicted = np.maximum(self._ranges[metric].values(predicted), self._floors(keys, metric))
        for row, key in enumerate(keys if self.complete else ()):
            if key in self.measured:
                predicted[row] = self.measured[key][metric]
        return predicted

    def predict_with_intervals(
        self, configurations: Sequence[Configuration], metric: str | None = None
    ) -> list[tuple[float, float | None, float | None]]:
        """Each value, and the ends of its 90% interval.

        The ends are None for a measurement, and inside the measured range if the learner has no intervals.
        """
        metric = self._metric(metric)
        if not (keys := [self.space.key(configuration) for configuration in configurations]):
            return []
        values, interval = self.learners[metric].predict_with_interval(frame := to_frame(self.space, keys))
        figures = np.column_stack([values, *(interval or np.full((2, len(keys)), np.nan))])
        if (rows := self._rows_beyond(frame, metric)).any():
            figures[rows] = self._extrapolations[metric].predict(frame[rows], values[rows])
        possible, floors = self._ranges[metric], self._floors(keys, metric)
        values = np.maximum(possible.values(figures[:, 0]), floors)
        ends = (
            np.clip(possible.ends(figures[:, 1]), floors, values),
            np.maximum(possible.ends(figures[:, 2]), values),
        )
        lows, highs = ([None if np.isnan(end) else end for end in own.tolist()] for own in ends)
        return [
            (float(self.measured[key][metric]), None, None) if self.complete and key in self.measured else row
            for key, row in zip(keys, zip(values.tolist(), lows, highs, strict=True), strict=True)
        ]

    def leans_low(self, metric: str) -> bool:
        """Whether its predictions are other figures than those to rank by."""
        return isinstance(self.learners[metric], SeparateBlends)

    def laws_for(self, configurations: Sequence[Configuration], metric: str | None = None) -> list[Growth]:
        """The growth laws by which these are predicted, since they lie beyond the measured range."""
        keys = list(map(self.space.key, configurations))
        return self._extrapolations[self._metric(metric)].laws(to_frame(self.space, keys)) if keys else []

    def values_by_law(self, configurations: Sequence[Configuration], metric: str) -> set[tuple[str, float]]:
        """The options and values in these for which one of those laws holds."""
        keys = list(map(self.space.key, configurations))
        return self._extrapolations[metric].values_by_law(to_frame(self.space, keys)) if keys else set()

    def laws_of(self, numbers: Sequence[str], metric: str | None = None) -> list[Growth]:
        """The laws by which the metric goes on as these options grow."""
        return self._extrapolations[self._metric(metric)].upward_laws(numbers)

    def failure_chances(self, configurations: Sequence[Configuration]) -> Floats | None:
        """None if nothing has ever failed."""
        return self._failures.chances(list(map(self.space.key, configurations))) if self.failed else None

    def _rows_beyond(self, frame: "pd.DataFrame", metric: str) -> Marks:
        if not self.space.numeric_options:
            return np.zeros(len(frame), dtype=bool)
        return np.asarray(self._extrapolations[metric].beyond(frame).any(axis=1))

    @cached_property
    def _extrapolations(self) -> dict[str, Extrapolation]:
        frame = to_frame(self.space, list(self.measured))
        return {
            metric: Extrapolation(
                self.space, frame, metric_column(self.measured, metric), learner, bool(self.inherited)
            )
            for metric, learner in self.learners.items()
        }

    def _floors(self, keys: Sequence[Key], metric: str) -> Floats:
        """A configuration takes as long as it ran, and so do those of a region where all have timed out."""
        if not metric_named(metric).is_wall_time or not self.stopped:
            return np.full(len(keys), -np.inf)
        floors = np.array([self.stopped.get(key, -np.inf) for key in keys])
        for row, key in enumerate(keys if self._slow_regions else ()):
            region = self.failing.holding(self.space.configuration(key))
            floors[row] = max(floors[row], self._slow_regions.get(region, -np.inf))
        return floors

    @cached_property
    def _slow_regions(self) -> dict[str | None, float]:
        least: dict[str | None, float] = {}
        for key in self.failed:
            region = self.failing.holding(self.space.configuration(key))
            least[region] = min(least.get(region, np.inf), self.stopped.get(key, 0))
        return {region: bound for region, bound in least.items() if region and bound}

    @cached_property
    def _failures(self) -> "FailureModel":
        from perfcamp.learners.models.failure import FailureModel  # late, since a campaign does not ask

        return FailureModel(self.space, self.measured, self.failed)

    @cached_property
    def _ranges(self) -> dict[str, PossibleRange]:
        return {
            metric: PossibleRange.of(metric, metric_column(self.measured, metric)) for metric in self.learners
        }

    def _metric(self, name: str | None) -> str:
        return next(iter(self.learners)) if name is None else known(name, self.learners, "--metric")

    def to_json(self) -> str:
        data = {
            "format": FORMAT,
            "version": VERSION,
            "space": space_to_data(self.space),
            "metrics": {
                name: {"goal": self.goals[name], **learner.to_data()}
                for name, learner in self.learners.items()
            },
            "measured": list(self.measured.items()),
            "complete": self.complete,
            "failing": self.failing.texts,
            "tabular": self.tabular,
            "failed": list(self.failed),
            "notes": list(self.notes),
            "weights": self.weights,
            "inherited": list(self.inherited),
            "stopped": list(self.stopped.items()),
            "units": self.units,
            "across": self.across,
            "assumed": list(self.assumed),
        }
        return json.dumps(data, allow_nan=False)

    @classmethod
    def load(cls, path: Path) -> "Model":
        """From a model file, or from a campaign's folder."""
        if not path.is_dir():
            return cls.from_json(read_text(path, _MAX_MEGABYTES), path)
        with StoreReader(path) as store:
            return cls.of_store(store)

    @classmethod
    def of_store(cls, store: StoreReader) -> "Model":
        if store.findings():
            remedy = "See its result with `perfcamp status` or `perfcamp report`."
            raise InputError(store.folder, "holds a comparison, which has no model", remedy)
        if (text := store.model()) is None:
            raise InputError(
                store.folder, "has no model yet", "Run the campaign until it has measured a round."
            )
        try:
            return cls.from_json(text, store.folder)
        except InputError:
            if why := find_damage(store.folder):
                raise damaged(store.folder, why) from None
            raise

    @classmethod
    def from_json(cls, text: str, path: Path) -> "Model":
        try:
            return cls._from_data(json.loads(text, parse_constant=int), path)
        except InputError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            remedy = "Name a campaign's folder, or the model.json in it."
            raise InputError(path, "is not a perfcamp model, or is damaged", remedy) from None

    @classmethod
    def _from_data(cls, data: dict[str, Any], path: Path) -> "Model":
        if data["format"] != FORMAT or data.get("metrics") == {}:
            raise ValueError(data["format"])
        if data["version"] > VERSION:
            raise too_new(path, "model", data["version"], VERSION)
        trusted = os.environ.get(_TRUST, "").split(",")
        for package in untrusted([saved["parameters"] for saved in data["metrics"].values()], trusted):
            why = (
                f"was learned with the Python package '{package}', and opening the model would run that "
                "package's code"
            )
            raise InputError(path, why, f"If you trust the model and the package, set {_TRUST}={package}.")
        data, space = upgrade_model(data), space_from_data(data["space"], str(path))
        model = cls(
            space,
            {name: from_data(saved) for name, saved in data["metrics"].items()},
            {name: saved["goal"] for name, saved in data["metrics"].items()},
            {tuple(key): values for key, values in data["measured"]},
            data["complete"],
            Regions(space, data["failing"]),
            data["tabular"],
            list(map(tuple, data["failed"])),
            list(map(str, data["notes"])),
            data["weights"],
            list(map(tuple, data["inherited"])),
            {tuple(key): float(bound) for key, bound in data["stopped"]},
            {name: str(unit) for name, unit in data["units"].items()},
            known(data["across"], AGGREGATIONS, str(path)),
            list(map(str, data["assumed"])),
        )
        tried = list(map(space.configuration, [*islice(model.measured, 100), *model.failed[:100]]))
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            for metric in model.learners:  # so that damage shows now, not in the middle of an answer
                model.predict(tried, metric)
        return model
