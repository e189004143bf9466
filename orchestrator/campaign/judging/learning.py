"""Fitting a campaign's model, and remembering across resumes what it was fitted to."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from inventory.campaigns.definition import Definition
from inventory.errors import InputError
from inventory.spaces.space import Key
from learners.models import NAMES, check_name, create
from orchestrator.store.writer import Store

if TYPE_CHECKING:
    from learners.models.learner import Learner
    from orchestrator.model import Model


class Sample(NamedTuple):
    """What a model is fitted to."""

    rows: dict[Key, dict[str, float]]  # measured and imported
    measured: int
    sources: list[Any]  # of those imported
    failing: list[str]
    complete: bool  # nothing is left to measure
    rescalings: int  # how often the values have been corrected

    @property
    def mark(self) -> list[Any]:
        return [
            self.measured,
            self.sources,
            self.failing,
            self.complete,
            *[self.rescalings] * bool(self.rescalings),
        ]


class Recipe:
    """The learner that a campaign names, checked before anything is measured."""

    def __init__(self, definition: Definition, own: Any) -> None:
        learn = definition.settings.learn
        self._learner = learn.learner if own is None else own
        self._parameters = learn.parameters if own is None else {}
        self.identity: Any = [self._learner, self._parameters]
        if own is None:
            check_name(learn.learner, definition.learner_place)
        if (
            own is not None or learn.parameters or learn.learner not in NAMES
        ):  # else spare the import's second
            try:
                learner = self.make(0, validate=True)
                self.identity = [learner.name, learner.saved_parameters()]
            except InputError as error:
                raise InputError(
                    definition.learner_place, f"{error.where} {error.why}", error.remedy
                ) from None

    def make(self, seed: int, validate: bool) -> "Learner":
        return create(self._learner, **{"seed": seed, **self._parameters}).validating(validate)


class Learning:
    def __init__(self, store: Store, definition: Definition, recipe: Recipe, seed: int) -> None:
        self._store, self._space, self._recipe, self._seed = store, definition.space, recipe, seed
        self._goals = {metric: definition.goal(metric) for metric in definition.learned}
        # All that a fit depends on, beside the measurements.
        self._settings = [
            list(map(list, self._goals.items())),
            recipe.identity,
            seed,
            store.get("fingerprint"),
        ]
        self.model: Model | None = None  # None until the first fit since the campaign was opened
        self.errors: dict[str, float | None] = dict.fromkeys(self._goals)
        self._mark: list[Any] = [0]
        if (last := store.get("fit")) and last["settings"] == self._settings:
            self.errors, self._mark = last["errors"], last["mark"]

    @property
    def measured(self) -> int:
        """The campaign's own rows in the last fit."""
        return int(self._mark[0])

    def is_current(self, sample: Sample) -> bool:
        return self._mark == sample.mark

    def restore(self) -> None:
        """Reads the last fit from the store, which is quicker than making it again."""
        from orchestrator.model import Model

        with suppress(InputError):  # a learner of the user's own is not opened unasked
            self.model = Model.of_store(self._store)

    def fit(self, sample: Sample, validate: bool) -> None:
        from orchestrator.model import Model  # late: it takes a second, and the first round need not wait

        learner = self._recipe.make(self._seed, validate)
        self.model = Model.fit(
            self._space, sample.rows, self._goals, learner, sample.complete, sample.failing
        )
        self.errors, self._mark = self.model.errors, sample.mark
        with self._store.transaction():
            self._store.add_model(self.model.to_json())
            self._store.set({"fit": {"settings": self._settings, "errors": self.errors, "mark": self._mark}})
