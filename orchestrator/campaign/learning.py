"""Fitting a campaign's model, and remembering across resumes what it was fitted to."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from inventory.campaigns.definition import Definition
from inventory.errors import InputError
from inventory.spaces.space import Key
from learners.models import NAMES, check_name, create
from orchestrator.store.writer import Store

if TYPE_CHECKING:
    from learners.models.learner import Learner
    from orchestrator.model import Model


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
        learner = create(self._learner, **{"seed": seed, **self._parameters})
        return create(learner, validate=validate) if "validate" in learner.get_params() else learner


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
        self.rows, self.errors = 0, dict.fromkeys(self._goals)
        self._extras: list[Any] = []
        if (last := store.get("fit")) and last["settings"] == self._settings:
            self.rows, self.errors, self._extras = last["rows"], last["errors"], last["extras"]

    def is_current(self, rows: int, complete: bool, failing: list[str]) -> bool:
        return self.rows == rows and self._extras == [complete, failing]

    def fit(
        self, rows: Mapping[Key, Mapping[str, float]], complete: bool, failing: list[str], validate: bool
    ) -> None:
        from orchestrator.model import Model  # late: it takes a second, and the first round need not wait

        learner = self._recipe.make(self._seed, validate)
        self.model = Model.fit(self._space, rows, self._goals, learner, complete, failing)
        self.rows, self.errors, self._extras = len(rows), self.model.errors, [complete, failing]
        saved = {"settings": self._settings, "rows": self.rows, "errors": self.errors, "extras": self._extras}
        with self._store.transaction():
            self._store.add_model(self.model.to_json())
            self._store.set({"fit": saved})
