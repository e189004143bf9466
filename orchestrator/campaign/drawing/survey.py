"""What is left of the space between two rounds: where it fails, and uniform draws from the rest."""

import random
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import islice

from inventory.campaigns.definition import Definition
from inventory.spaces.options import Configuration
from inventory.spaces.regions import Regions
from inventory.spaces.space import Key
from orchestrator.campaign.drawing.rounds import Rounds
from orchestrator.campaign.ledger import Ledger
from orchestrator.records import UNIFORM

_POOL = 800
_LEAST_FAILURES = 3
_MOST_REJECTED = 20_000
_WORTH_TRYING = 10


class Survey:
    """The same results and seed give the same survey. The space has been as it is `since` that draw."""

    def __init__(
        self,
        definition: Definition,
        ledger: Ledger,
        rounds: Rounds,
        imported: Collection[Key],
        seed: int,
        since: int,
    ) -> None:
        self.space, self._ledger, self._rounds, self._imported = definition.space, ledger, rounds, imported
        self._seed, self._since = f"{seed}/{ledger.rounds}", since
        self._avoiding = rounds.is_active or definition.rule == "search"

    def rng(self, purpose: str = "") -> random.Random:
        return random.Random(self._seed + purpose)

    @cached_property
    def failing(self) -> Regions:
        failed = self._ledger.unmeasurable(self._since)
        if len(failed) < _LEAST_FAILURES or not self._ledger.measured:
            return Regions(self.space)
        from learners.acquisition.failing import failing_regions

        return Regions(self.space, failing_regions(self.space, list(self._ledger.measurements()), failed))

    @cached_property
    def avoided(self) -> Regions:
        return self.failing if self._avoiding else Regions(self.space)

    @cached_property
    def failing_share(self) -> float:
        """Of the whole space."""
        if not self.failing.texts:
            return 0.0
        draws = list(islice(self._rounds.fresh(self.rng("share"), ()), 2 * _POOL))
        return sum(bool(self.failing.holding(one)) for one in draws) / len(draws)

    @cached_property
    def pool(self) -> list[Configuration]:
        """Stands for the configurations that the error is about."""
        return [one for one in self.draws(_POOL, "pool") if not self.failing.holding(one)]

    @property
    def remaining(self) -> float:
        """About how many configurations the pool stands for."""
        unmeasured = self._rounds.size * max(1 - self.failing_share, 1e-3) - self._ledger.measured
        return unmeasured - len(self._imported) if unmeasured >= len(self._imported) + 1 else unmeasured

    @property
    def is_spent(self) -> bool:
        """Whether nothing is left to draw, or only many configurations that are sure to fail."""
        if next(self._fresh("left", (), 1), None) is None:
            return True
        left = self._rounds.size - len(self._ledger.drawn)
        return bool(self.avoided.texts) and _WORTH_TRYING < left <= _MOST_REJECTED and not self.draws(1)

    def uniform_rows(self) -> list[dict[str, float]]:
        """The measurements that are a fair sample of the space as it is."""
        draws = islice(self._ledger.drawn.items(), self._since, None)
        return [
            self._ledger.values[key]
            for key, one in draws
            if one.role == UNIFORM and key in self._ledger.values
        ]

    def draws(self, count: int, purpose: str = "", taken: Collection[Key] = ()) -> list[Configuration]:
        """An imported configuration is drawn only when no other is left, since the model knows it."""
        found: list[Configuration] = []
        for excluded in [self._imported, ()] if self._imported else [()]:
            fresh = self._fresh(purpose, {*taken, *excluded}, count)
            if found := list(islice((one for one in fresh if not self.avoided.holding(one)), count)):
                break
        return found

    def within_avoided(self, count: int) -> list[Configuration]:
        return list(islice(filter(self.avoided.holding, self._fresh("probe", (), count)), count))

    def _fresh(self, purpose: str, taken: Collection[Key], count: int) -> Iterator[Configuration]:
        return islice(
            self._rounds.fresh(self.rng(purpose), {*self._ledger.drawn, *taken}), count + _MOST_REJECTED
        )
