"""The configurations that an answer may speak of."""

import copy
import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import compress, islice

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import null_space

from perfcamp.inventory.spaces.evaluation import Evaluation
from perfcamp.inventory.spaces.expressions import Condition, Expression, names
from perfcamp.inventory.spaces.options import Configuration, Value
from perfcamp.inventory.spaces.regions import Regions
from perfcamp.inventory.spaces.solving.population import Population
from perfcamp.inventory.spaces.space import Key, Space

_EXPECTED = 5  # rows with a pair of values. If fewer were to be expected, its absence says nothing.
_SPARE_ROWS = 8  # beyond the rank, so that an equation does not hold by chance
_MOST_VALUES = 3000


class ImpliedConstraints:
    """The rules that a table's switches and choices keep, such as that just one of some columns is on."""

    def __init__(self, space: Space, keys: Sequence[Key]) -> None:
        columns = zip(space.options.values(), zip(*keys, strict=True), strict=True)
        self._values = [
            (place, value)
            for place, (option, cells) in enumerate(columns)
            for value in (
                dict.fromkeys(cells) if option.kind != "number" else ([None] if None in cells else [])
            )
        ][:_MOST_VALUES]
        marks = self._marks(keys)
        together, counts = marks.T @ marks, marks.sum(axis=0)
        self._clashes = (together == 0) & (np.outer(counts, counts) >= _EXPECTED * len(keys))
        equations = null_space(together, 1e-10)
        has_evidence = len(keys) >= len(together) - equations.shape[1] + _SPARE_ROWS
        self._equations = equations if has_evidence else equations[:, :0]

    def fits(self, keys: Sequence[Key]) -> NDArray[np.bool_]:
        marks = self._marks(keys)
        clashing = ((marks @ self._clashes) * marks).any(axis=1)
        return np.asarray(~clashing & (np.abs(marks @ self._equations) < 1e-6).all(axis=1))

    def _marks(self, keys: Sequence[Key]) -> NDArray[np.float64]:
        marks = np.ones((len(keys), len(self._values) + 1))
        cells = np.array(keys, dtype=object)
        for column, (place, value) in enumerate(self._values if keys else ()):
            marks[:, column] = cells[:, place] == value
        return marks


class Domain:
    """The configurations that an answer may name: a space without its failures.

    `table` holds the rows of a space whose constraints nobody stated.
    """

    def __init__(
        self, space: Space, failing: Regions, failed: Iterable[Key] = (), table: Sequence[Key] = ()
    ) -> None:
        self.space, self._failing, self._failed, self._table = space, failing, set(failed), table
        self._pattern = ImpliedConstraints(space, table) if table else None
        self._constraints: dict[str, list[Expression]] = defaultdict(list)  # by each option that they name
        for constraint in space.constraints:
            for name in set(names(constraint.expression)):
                self._constraints[name].append(constraint.expression)

    @property
    def is_tabular(self) -> bool:
        return bool(self._table)

    @cached_property
    def population(self) -> Population:
        return Population(self.space)

    def narrowed(self, conditions: Sequence[Condition]) -> "Domain":
        """The part in which these conditions hold. A space that is a table's rows is not narrowed."""
        if not conditions or self.space.rows is not None:
            return self
        return Domain(self.space.narrowed(conditions), self._failing, self._failed, self._table)

    def fixing(self, values: Configuration) -> "Domain":
        """The part in which some options have these values. A table's patterns stay those of all its rows."""
        part = copy.copy(self)
        vars(part).pop("population", None)
        part.space = self.space.fixing(values)
        return part

    def admits(self, configurations: Sequence[Configuration]) -> list[bool]:
        """Whether each configuration may be named. All of them must already keep the stated constraints."""
        keys = list(map(self.space.key, configurations))
        fitting = self._pattern.fits(keys) if self._pattern else [True] * len(keys)
        return [
            bool(fits)
            and key not in self._failed
            and not (self._failing.texts and self._failing.holding(configuration))
            for configuration, key, fits in zip(configurations, keys, fitting, strict=True)
        ]

    def admitted(self, configurations: Iterable[Configuration]) -> list[Configuration]:
        listed = list(configurations)
        return list(compress(listed, self.admits(listed)))

    def typical(self, count: int, rng: random.Random) -> list[Configuration]:
        """Uniform draws, or some of the table's rows."""
        if self._table:
            rows = rng.sample(self._table, min(count, len(self._table)))
            return self.admitted(map(self.space.configuration, rows))
        return self.admitted(islice(self.population.fresh(rng), count))

    def changed(
        self, base: Configuration, values: dict[str, Value | None], spare: Configuration
    ) -> Configuration | None:
        """`base` with these values, or None if that breaks a stated constraint.

        An option that becomes active takes its value from `spare`.
        """
        filled = {
            name: spare[name] if value is None and self.space.options[name].when else value
            for name, value in base.items()
        }
        moved = self.space.deactivate(filled | values)
        if any(moved[name] != value for name, value in values.items()):
            return None
        evaluation = Evaluation(self.space.options, moved)
        for name, constraints in self._constraints.items():
            if moved[name] != base[name] and any(evaluation.truth(rule) is False for rule in constraints):
                return None
        return moved
