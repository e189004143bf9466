"""The configurations that an answer may speak of."""

import copy
import math
import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import compress, islice, product

from perfcamp.inventory.spaces.evaluation import Evaluation
from perfcamp.inventory.spaces.expressions import Condition, Expression, names
from perfcamp.inventory.spaces.options import Configuration, Value
from perfcamp.inventory.spaces.regions import Regions
from perfcamp.inventory.spaces.solving.population import Population
from perfcamp.inventory.spaces.space import Key, Space
from perfcamp.learners.analysis.choices import Choices
from perfcamp.learners.analysis.implied import ImpliedConstraints


class Domain:
    """The configurations that an answer may name: those that are possible, without those that fail.

    `table` holds the rows of a space whose constraints nobody stated. What is possible there is what keeps
    the constraints that those rows imply.
    """

    def __init__(
        self, space: Space, failing: Regions, failed: Iterable[Key] = (), table: Sequence[Key] = ()
    ) -> None:
        self._failing, self._failed, self._table = failing, set(failed), table
        self.implied = ImpliedConstraints(space, table) if table else None
        self.choices = self.implied.choices if self.implied else Choices(space)
        self._fixed: Configuration = {}
        self._seen = _values_in(table, space, self.choices)
        self._move_to(space)

    @property
    def is_tabular(self) -> bool:
        return bool(self._table)

    @property
    def constants(self) -> set[str]:
        """The options that have one value in all rows of a table."""
        return {name for name, values in self._seen.items() if len(values) == 1}

    @cached_property
    def population(self) -> Population:
        return Population(self.space)

    def narrowed(self, conditions: Sequence[Condition]) -> "Domain":
        """The part in which these conditions hold. A space that is a table's rows is not narrowed."""
        if not conditions or self.space.rows is not None:
            return self
        return copy.copy(self)._move_to(self.space.narrowed(conditions))

    def fixing(self, values: Configuration) -> "Domain":
        """The part in which some options have these values."""
        part = copy.copy(self)._move_to(self.space.fixing(values))
        part._fixed = self._fixed | values
        return part

    def listed(self, most: int) -> Iterable[Configuration] | None:
        """All that keep the stated constraints, or None if those may be more than `most`.

        A table's own rows are always listed. Of its combinations, those are left out that break a choice
        among switches, or turn a switch that never varies.
        """
        if self.space.rows is not None:
            return self.population
        if not self._table or self._conditional or any(own.is_scaled for own in self.space.options.values()):
            size = self.population.size
            return self.population if size is not None and size <= most else None
        values = {
            name: [self._fixed[name]] if name in self._fixed else own for name, own in self._seen.items()
        }
        if math.prod(map(len, values.values())) > most:
            return None
        combined = (
            self.choices.unfolded(dict(zip(values, row, strict=True))) for row in product(*values.values())
        )
        return (own for own in map(self.space.deactivate, combined) if not self.space.broken(own))

    def are_possible(self, keys: Sequence[Key]) -> list[bool]:
        """All of them must already keep the stated constraints."""
        if self.space.rows is not None:
            return list(map(self.space.fits_rows, keys))
        return list(self.implied.fits(keys).tolist()) if self.implied else [True] * len(keys)

    def admits(self, configurations: Sequence[Configuration]) -> list[bool]:
        """Whether each configuration may be named. All of them must already keep the stated constraints."""
        if not (self._failed or self._failing.texts or self.is_constrained_by_rows):
            return [True] * len(configurations)
        keys = list(map(self.space.key, configurations))
        return [
            is_possible
            and key not in self._failed
            and not (self._failing.texts and self._failing.holding(configuration))
            for configuration, key, is_possible in zip(
                configurations, keys, self.are_possible(keys), strict=True
            )
        ]

    @property
    def is_constrained_by_rows(self) -> bool:
        return self.space.rows is not None or bool(self.implied and self.implied.are_any)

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

        A value may be that of a choice among switches. An option that becomes active takes its value from
        `spare`.
        """
        values = self.choices.unfolded(values)
        moved = base | values
        if self._conditional:
            filled = {name: spare[name] for name in self._conditional if base[name] is None}
            moved = self.space.deactivate(base | filled | values)
            if any(moved[name] != value for name, value in values.items()):
                return None
        evaluation = Evaluation(self.space.options, moved)
        for name in (*values, *self._conditional):
            rules = self._constraints.get(name, ()) if moved[name] != base[name] else ()
            if any(evaluation.truth(rule) is False for rule in rules):
                return None
        return moved

    def _move_to(self, space: Space) -> "Domain":
        """What a table implies stays that of all its rows."""
        vars(self).pop("population", None)
        self.space, self._conditional = space, [name for name, option in space.options.items() if option.when]
        self._constraints: dict[str, list[Expression]] = defaultdict(list)  # by each option that they name
        for constraint in space.constraints:
            for name in set(names(constraint.expression)):
                self._constraints[name].append(constraint.expression)
        return self


def _values_in(table: Sequence[Key], space: Space, choices: Choices) -> dict[str, Sequence[Value | None]]:
    """The values of each option as it is shown. A switch has only those that the table has."""
    columns = dict(zip(space.options, zip(*table, strict=True), strict=False))
    values: dict[str, Sequence[Value | None]] = {}
    for name, option in choices.options.items() if table else ():
        values[name] = option.values
        if option.kind == "switch":
            values[name] = list(dict.fromkeys(columns[name]))
        elif option.gaps:
            values[name] = [*option.values, None]
    return values
