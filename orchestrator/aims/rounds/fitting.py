"""Fitting a campaign's model when that is due, and assessing how good it is."""

import random
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.errors import InputError
from perfcamp.inventory.spaces.solving.population import Population
from perfcamp.inventory.spaces.space import Key
from perfcamp.learners.models import NAMES, check_name, create
from perfcamp.learners.sizes import FIRST_ROUND, MAX_LEVELS
from perfcamp.learners.stopping.refitting import worth_refitting
from perfcamp.learners.timings.repeats import Repeats
from perfcamp.orchestrator.aims.rounds.candidates import UnmeasuredSpace
from perfcamp.orchestrator.aims.rounds.goal import MIN_ROWS, worst
from perfcamp.orchestrator.aims.rounds.snapshot import Accuracy, Assessment
from perfcamp.orchestrator.loop.history import Rows
from perfcamp.orchestrator.priors import Priors
from perfcamp.orchestrator.store.schema import AuditScope, LastFit

if TYPE_CHECKING:
    from perfcamp.learners.models.learner import Learner
    from perfcamp.orchestrator.model import Model

_SLOW_TO_FIT = 2000  # rows, from which reading the stored model is quicker than fitting it again


class LearnerSpec:
    """The learner that a campaign uses, checked before anything is measured. `custom` replaces the file's."""

    def __init__(self, definition: Definition, custom: Any) -> None:
        _refuse_wide_choices(definition)
        learn = definition.settings.learn
        self._learner: Any = learn.learner if custom is None else custom
        self._parameters = learn.parameters if custom is None else {}
        self.identity: list[Any] = [self._learner, self._parameters]  # as JSON data
        if custom is None:
            check_name(learn.learner, definition.learner_place)
            if not learn.parameters and learn.learner in NAMES:
                return  # which spares the second that importing it takes
        try:
            learner = self.make(0, validate=True)
            self.identity = [learner.name, learner.saved_parameters()]
            _try_out(self.make(0, validate=False), definition)
        except InputError as error:
            where = definition.learner_place if custom is None else "learner"
            why = error.why if error.where == "learner" else f"{error.where} {error.why}"
            raise InputError(where, why, error.remedy) from None

    def make(self, seed: int, validate: bool) -> "Learner":
        return create(self._learner, **{"seed": seed, **self._parameters}).validating(validate)


def _refuse_wide_choices(definition: Definition) -> None:
    """A campaign with a low limit never meets that many values, even among its candidates."""
    if (definition.settings.stop.max_configurations or MAX_LEVELS) <= MAX_LEVELS // 2:
        return
    for name, option in definition.space.options.items():
        if option.kind == "choice" and len(option.values) > MAX_LEVELS:
            why = f"has {len(option.values):,} values, and a learner takes at most {MAX_LEVELS:,}"
            remedy = (
                f"Split it into several options, or set `max_configurations` to at most {MAX_LEVELS // 2:,}."
            )
            raise InputError(f"{definition.path}, the option '{name}'", why, remedy)


def _try_out(learner: "Learner", definition: Definition) -> None:
    """Most parameters are checked only by `fit`, so it gets a first round of made-up results."""
    from perfcamp.learners.frames import to_frame

    space = definition.space
    keys = list(map(space.key, islice(Population(space).fresh(random.Random(0)), FIRST_ROUND)))
    with warnings.catch_warnings(action="ignore"):
        if len(keys) > 1:
            learner.fit(frame := to_frame(space, keys), range(1, len(keys) + 1)).predict(frame)


class Sample(NamedTuple):
    """What a model is fitted to."""

    rows: Rows
    priors: Priors
    failing: list[str]
    is_complete: bool  # nothing is left to measure
    rescalings: int  # how often the values have been corrected or refined
    deviations: dict[str, list[float]]  # by metric, the relative noise in each row
    failed: list[Key]
    stopped: dict[Key, float]  # the least `time` of each configuration that timed out or was cut short
    measured: int  # configurations, of which a long campaign's rows are only the latest

    @property
    def summary(self) -> list[Any]:
        """Differs whenever the sample does. It is stored, as JSON."""
        changes = self.rescalings + len(self.stopped)
        return [self.measured, self.priors.identity, self.failing, self.is_complete, changes]


class Fitter:
    """Keeps a campaign's model fitted, as often as its goal needs. The campaign stores what it makes."""

    def __init__(
        self,
        definition: Definition,
        has_target: bool,
        spec: LearnerSpec,
        seed: int,
        units: dict[str, str],
        last_fit: LastFit | None,
        stored_model: "Callable[[], Model]",
    ) -> None:
        self._space, self._has_target, self._spec, self._seed = definition.space, has_target, spec, seed
        self._metrics = {metric: definition.goal(metric) for metric in definition.learned}
        self._settings = [list(map(list, self._metrics.items())), spec.identity, seed]
        self._units, self._across = units, definition.settings.learn.across
        if workloads := definition.workloads:  # which the model keeps
            self._settings.append([workloads.cases, workloads.weights, workloads.across])
        self._assumed = definition.assumed
        if self._assumed:
            self._settings.append(self._assumed)
        self._stored_model, self._fitted_at = stored_model, 0.0
        self.last_fit = last_fit if last_fit and last_fit.settings == self._settings else None
        self.model: Model | None = None  # None until it is first needed after the campaign was opened

    @property
    def errors(self) -> dict[str, float | None]:
        """By validation, of the last fit."""
        return self.last_fit.errors if self.last_fit else dict.fromkeys(self._metrics)

    def is_current(self, sample: Sample) -> bool:
        return self.last_fit is not None and self.last_fit.sample == sample.summary

    def model_to_audit(self, sample: Sample, is_final: bool) -> "Model | None":
        """The current model, if there is something to audit."""
        rows = len(sample.rows)
        if rows < (2 if is_final else FIRST_ROUND) or sample.is_complete:
            return None
        if not self.model and self.is_current(sample) and rows > _SLOW_TO_FIT:
            with suppress(InputError):  # a learner of the user's own is not opened unasked
                self.model = self._stored_model()
        if not (self.model and self.is_current(sample)):
            self.fit(sample, validate=False)
        return self.model

    def refit_if_due(self, sample: Sample, is_final: bool, elapsed: float) -> None:
        fitted_rows, age = self.last_fit.sample[0] if self.last_fit else 0, elapsed - self._fitted_at
        is_due = is_final or worth_refitting(fitted_rows, sample.measured, self._has_target, age)
        if sample.rows and is_due and not self.is_current(sample):
            self.fit(sample, validate=True)
            self._fitted_at = elapsed

    def fit(self, sample: Sample, validate: bool) -> None:
        from perfcamp.orchestrator.model import (
            Model,
        )  # late: it takes a second, and the first round need not wait

        learner = self._spec.make(self._seed, validate)
        model = Model.fit(
            self._space,
            sample.rows,
            self._metrics,
            learner,
            sample.is_complete,
            sample.failing,
            sample.deviations,
            sample.failed,
            sample.priors,
            sample.stopped,
        )
        self.model = replace(model, units=self._units, across=self._across, assumed=self._assumed)
        self.last_fit = LastFit(self._settings, sample.summary, self.model.errors)

    def assess(
        self, sample: Sample, left: UnmeasuredSpace, scope: AuditScope, repeats: Repeats
    ) -> Assessment:
        """By the validation of the last fit. The noise is that of the noisiest metric."""
        estimator, runs = left.history.estimator, left.history.timings.values()
        floors = (estimator.floor(metric, runs, repeats) for metric in self._metrics)
        noise = max(filter(None, floors), key=lambda found: found.floor, default=None)
        of_a_run = (found.error for found in map(estimator.noise, self._metrics) if found.configurations)
        accuracy = Accuracy(
            errors=self.errors,
            error=worst(self.errors.values()),
            bounds=dict.fromkeys(self._metrics),
            noise=noise.floor if noise else max(of_a_run, default=None),
            failing=left.failing.texts,
            failing_share=left.failing_share,
        )
        # Old rows say nothing of a space that has grown.
        fresh = sum(key in left.history.values for key in islice(left.history.drawn, scope.draws_since, None))
        return Assessment(
            accuracy, noise, accuracy.error if self.is_current(sample) and fresh >= MIN_ROWS else None
        )

    def with_an_error(self, assessment: Assessment, sample: Sample) -> Assessment:
        """At the end, a model that nothing has tested yet is validated."""
        if len(sample.rows) < 2 or assessment.accuracy.error is not None:
            return assessment
        self.fit(sample, validate=True)
        accuracy = replace(assessment.accuracy, errors=self.errors, error=worst(self.errors.values()))
        return replace(assessment, accuracy=accuracy)
