"""A search's view of its space: all of it or a large sample, encoded once."""

import random
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from perfcamp.inventory.spaces.solving.population import Population
from perfcamp.inventory.spaces.space import Key, Space
from perfcamp.learners.frames import to_frame
from perfcamp.learners.search.encoding import Encoded, Encoder
from perfcamp.learners.sizes import MAX_LEVELS

_MOST_LISTED_CELLS = 1_000_000  # configurations times options
_MOST_LISTED_WITH_PRIORS = 2000  # configurations, since each round has the older models predict them all
_DRAWS = 1000


class CandidatePool:
    """A search's candidates, encoded once. `keys` are the whole space if it `is_whole`, or uniform draws."""

    def __init__(self, population: Population, has_priors: bool, seed: int) -> None:
        self._space = space = population.space
        most = _MOST_LISTED_WITH_PRIORS if has_priors else _MOST_LISTED_CELLS / len(space.options)
        self.is_whole = population.size is not None and population.size <= most
        if self.is_whole:
            self.keys = list(map(space.key, population) if space.rows is None else space.rows)
        else:
            self.keys = list(map(space.key, islice(population.fresh(random.Random(seed)), _DRAWS)))
        self._places = {key: place for place, key in enumerate(self.keys)}
        self._rows = self._places if self.is_whole else space.row_set
        seen = self.keys if self.is_whole else [*self.keys, *_every_value(space)]
        self._encoder = Encoder(to_frame(space, seen))
        self.priors, self.encoded = self._encoder.priors, self._encoder(to_frame(space, self.keys))

    def encode(self, keys: Sequence[Key]) -> Encoded:
        if all(map(self._places.__contains__, keys)):
            return self.encoded.rows(np.array([self._places[key] for key in keys]))
        return self._encoder(to_frame(self._space, keys))

    def may_have(self, key: Key) -> bool:
        """False for what is known to be no part of the space."""
        return self._rows is None or key in self._rows


def _every_value(space: Space) -> Iterator[Key]:
    """With the values of choices and the ends of numbers that draws may miss. They need not be valid."""
    values = [
        option.values[:MAX_LEVELS] if option.kind == "choice" else [option.values[0], option.values[-1]]
        for option in space.options.values()
    ]
    for place in range(max(map(len, values))):
        yield tuple(own[place % len(own)] for own in values)
