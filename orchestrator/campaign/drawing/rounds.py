"""Where a round's configurations come from: a sampling strategy, or uniform draws."""

import math
import random
import warnings
from collections.abc import Collection, Iterator
from itertools import islice

from inventory.campaigns.definition import Definition
from inventory.spaces.options import Configuration
from inventory.spaces.solving.population import Population
from inventory.spaces.space import Key
from learners.sampling.names import SamplingWarning
from learners.sampling.plan import ACTIVE, Plan

# A larger design is stored in parts, one after another.
MAX_ROUND = 10_000


class Rounds:
    def __init__(self, definition: Definition) -> None:
        self._space, numeric = definition.space, definition.settings.learn.numeric
        self._population = Population(self._space)
        strategy = "random" if definition.strategy == ACTIVE else definition.strategy
        with warnings.catch_warnings(record=True, category=SamplingWarning, action="always") as caught:
            self._plan = Plan(self._population, strategy, numeric, definition.sampling_places)
        self.notices = [str(warning.message) for warning in caught]
        self.has_design = not self._plan.is_open_ended or self._plan.design is not None
        self.is_active = definition.strategy == ACTIVE
        self.has_plan = self.has_design or self._plan.strategy.name != "random"
        self.uniform = self._population.uniform
        self._planned: Iterator[Configuration] | None = None
        self._ahead: list[Configuration] = []

    @property
    def size(self) -> float:
        size = self._population.size
        return math.inf if size is None or size > 1e300 else size

    def planned(self, seed: int, drawn: Collection[Key], most: int) -> list[Configuration]:
        """What the strategy has that is not yet drawn. A seed fixes it, so a resume goes on with it."""
        if not self.has_plan:
            return []
        if self._planned is None:
            self._planned = self._plan.configurations(
                seed, len(self._space.options) if self.has_design else None
            )
        self._ahead = [one for one in self._ahead if self._space.key(one) not in drawn]
        new = (one for one in self._planned if self._space.key(one) not in drawn)
        self._ahead += islice(new, max(most - len(self._ahead), 0))
        return self._ahead[:most]

    def fresh(self, rng: random.Random, taken: Collection[Key]) -> Iterator[Configuration]:
        return self._population.fresh(rng, taken)
