"""Whether one space holds all of another."""

import random
from itertools import islice

from perfcamp.inventory.spaces.options import NumberRange, Option
from perfcamp.inventory.spaces.solving.population import Population
from perfcamp.inventory.spaces.space import Space

_DRAWS = 2000


def keeps_values(new: Option, old: Option) -> bool:
    values = old.values
    decisive = (
        [*values[:2], values[-1]]
        if isinstance(values, NumberRange) and isinstance(new.values, NumberRange)
        else values
    )
    return new.kind == old.kind and all(new.position(value) is not None for value in decisive)


def keeps_configurations(new: Space, old: Space) -> bool:
    """Tests uniform draws from `old`, so a space that has lost less than a thousandth may pass."""
    return all(map(new.holds, islice(Population(old).fresh(random.Random(0)), _DRAWS)))
