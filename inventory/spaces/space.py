"""A space: options, and the constraints between them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from operator import itemgetter
from typing import Any

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.spaces.checking import check
from perfcamp.inventory.spaces.evaluation import UNDEFINED, Evaluation
from perfcamp.inventory.spaces.expressions import Call, Condition, Expression, Name, call, conjuncts, names
from perfcamp.inventory.spaces.options import Configuration, Option, Value, as_constant

# A configuration's values in the order of the options, for sets and dictionaries.
Key = tuple[Value | None, ...]


class Space:
    """Options and their constraints. It checks one configuration, and `solving` reasons about all.

    With `rows`, the space is those configurations and no others.
    """

    def __init__(
        self,
        options: Iterable[Option],
        constraints: Iterable[Condition] = (),
        rows: Sequence[Key] | None = None,
    ) -> None:
        self.options = {option.name: option for option in options}
        self.numeric_options = [option for option in self.options.values() if option.kind == "number"]
        self.discrete_names = [name for name, option in self.options.items() if option.kind != "number"]
        self.workload_names = [name for name, option in self.options.items() if option.is_workload]
        self.constraints = tuple(constraints)
        self.rows = rows
        for condition in self.conditions:
            check(condition, self.options)
        self._conditional = self._in_order_of_dependence()
        self.is_unconstrained = not self.conditions  # any mix of valid values is then valid, rows aside

    @property
    def conditions(self) -> list[Condition]:
        """The constraints, and every option's `when`."""
        return [*self.constraints, *(option.when for option in self.options.values() if option.when)]

    @property
    def links(self) -> list[list[str]]:
        """For each condition, the options that it ties together."""
        whens = [
            [name, *names(option.when.expression)] for name, option in self.options.items() if option.when
        ]
        return [*(names(constraint.expression) for constraint in self.constraints), *whens]

    @cached_property
    def row_set(self) -> frozenset[Key] | None:
        return None if self.rows is None else frozenset(self.rows)

    def fits_rows(self, key: Key) -> bool:
        """False if the space is a table's rows, and this is none of them."""
        return self.row_set is None or key in self.row_set

    def key(self, configuration: Mapping[str, Value | None]) -> Key:
        if len(self.options) < 2:  # where `itemgetter` gives no tuple
            return tuple(map(configuration.__getitem__, self.options))
        key: Key = self._values_of(configuration)
        return key

    @cached_property
    def _values_of(self) -> "itemgetter[Any]":
        return itemgetter(*self.options)

    def configuration(self, key: Key) -> Configuration:
        return dict(zip(self.options, key, strict=True))

    def deactivate(self, values: Mapping[str, Value | None]) -> Configuration:
        """The values, with None for each option whose `when` does not hold."""
        configuration = dict(zip(self.options, map(values.get, self.options), strict=True))
        for name in self._conditional:
            if not self.is_active(name, configuration):
                configuration[name] = None
        return configuration

    def is_active(self, name: str, configuration: Configuration) -> bool:
        when = self.options[name].when
        return when is None or Evaluation(self.options, configuration).truth(when.expression) is True

    def broken(self, configuration: Configuration) -> Condition | None:
        """The first constraint that the configuration breaks."""
        evaluation = Evaluation(self.options, configuration)
        for constraint in self.constraints:
            if evaluation.truth(constraint.expression) is False:
                return constraint
        return None

    def invalid_option(self, configuration: Configuration) -> str | None:
        """The first option whose value is not one of its own, or is missing though the option is active."""
        for name, option in self.options.items():
            value = configuration[name]
            if option.position(value) is None and (
                value is not None or (not option.gaps and self.is_active(name, configuration))
            ):
                return name
        return None

    def holds(self, configuration: Configuration) -> bool:
        """Whether it is valid, leaving aside a table's rows."""
        return self.invalid_option(configuration) is None and self.broken(configuration) is None

    def canonical(self, configuration: Configuration) -> Key:
        """Its key, with the options' own values, so that 2.0 is 2."""
        return tuple(option.own(configuration[name]) for name, option in self.options.items())

    def with_workloads(self, given: Collection[str]) -> "Space":
        """The space in which these options are workloads too."""
        options = (
            replace(option, is_workload=True) if name in given else option
            for name, option in self.options.items()
        )
        return Space(options, self.constraints, self.rows)

    def narrowed(self, conditions: Sequence[Condition]) -> "Space":
        """The part of this space in which these conditions hold too. A table's rows are left as they are."""
        options = dict(self.options)
        for condition in conditions if self.rows is None else ():
            for part in conjuncts(condition.expression):
                options |= _limited_to_named_values(part, options)
        return Space(options.values(), [*self.constraints, *conditions], self.rows)

    def fixing(self, values: Mapping[str, Value | None]) -> "Space":
        """The part of this space in which some options have these values."""
        if self.rows is not None:
            places = [(place, values[name]) for place, name in enumerate(self.options) if name in values]
            rows = [row for row in self.rows if all(row[place] == value for place, value in places)]
            return Space(self.options.values(), self.constraints, rows)
        pins = [Condition(_has_value(name, value), name, "") for name, value in values.items()]
        options = (
            replace(option, values=(value,), is_continuous=False, is_logarithmic=False)
            if option.is_scaled and (value := values.get(name)) is not None
            else option
            for name, option in self.options.items()
        )
        return Space(options, [*self.constraints, *pins])

    def _in_order_of_dependence(self) -> list[str]:
        whens = {name: option.when for name, option in self.options.items() if option.when}
        sorter = TopologicalSorter({name: names(when.expression) for name, when in whens.items()})
        try:
            return [name for name in sorter.static_order() if name in whens]
        except CycleError as error:
            circle = error.args[1]
            why = f"options depend on each other in a circle: {' -> '.join(circle)}"
            raise InputError(whens[circle[0]].where, why, "Remove one of these `when` conditions.") from None


def _has_value(name: str, value: Value | None) -> Expression:
    active = call("active", Name(name))
    if value is None:
        return call("not", active)
    return call("and", active, call("==", Name(name), as_constant(value)))


def _limited_to_named_values(condition: Expression, options: Mapping[str, Option]) -> dict[str, Option]:
    """A continuous option with just the values that `x == a` or `x in [a, b]` allows, or else nothing.

    Only needed if one of them is off the grid that the option is drawn from, where no solver would find it.
    """
    mentioned = names(condition)
    if len(mentioned) != 1 or not (option := options[mentioned[0]]).is_continuous:
        return {}
    parts = condition.operands if isinstance(condition, Call) and condition.operator == "or" else [condition]
    numbers: set[float] = set()
    for part in parts:
        if not (isinstance(part, Call) and part.operator == "==" and Name(option.name) in part.operands):
            return {}
        with suppress(*UNDEFINED):
            others = (side for side in part.operands if not names(side))
            numbers |= {float(Evaluation(options, {}).value(side)) for side in others}
    places = {number: place for number in sorted(numbers) if (place := option.position(number)) is not None}
    if all(option.values[place] == number for number, place in places.items()):
        return {}
    return {option.name: replace(option, values=tuple(places), is_continuous=False, is_logarithmic=False)}
