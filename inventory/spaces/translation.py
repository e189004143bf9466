"""Carrying configurations from one space to another that overlaps it, as two versions of a program do."""

from collections.abc import Iterable, Mapping
from functools import cached_property

from perfcamp.inventory.spaces.expressions import Condition, Name, call
from perfcamp.inventory.spaces.options import Configuration, Option, Value, as_constant
from perfcamp.inventory.spaces.solving.population import Population
from perfcamp.inventory.spaces.space import Space

_MOST_TRIED = 8  # values of an option that has no default


class Translation:
    """Gives for a configuration of `source` the values that `target` has for it. Options match by name.

    The options that only `target` has are held at their default.
    """

    def __init__(self, source: Space, target: Space, baseline: Configuration | None = None) -> None:
        self._target, self._baseline = target, baseline or {}
        self.shared = [name for name in target.options if name in source.options]

    @cached_property
    def held(self) -> Configuration:
        """Without a default or a baseline, an option gets the first value that the constraints allow."""
        held: Configuration = {}
        is_free = not self._target.constraints and self._target.rows is None
        for name in (name for name in self._target.options if name not in self.shared):
            values = list(self._preferred(self._target.options[name]))
            possible = (value for value in values if is_free or self._allows({**held, name: value}))
            held[name] = next(possible, values[0])
        return held

    def __call__(self, configuration: Mapping[str, Value | None]) -> Configuration:
        """The result may be no valid configuration of `target`."""
        values = dict(self.held)
        for name in self.shared:
            option, value = self._target.options[name], configuration[name]
            if value is not None:
                values[name] = _as_value_of(option, value)
            elif not option.gaps:
                values[name] = next(iter(self._preferred(option)))
        return self._target.deactivate(values)

    def _preferred(self, option: Option) -> Iterable[Value]:
        named = (option.default, self._baseline.get(option.name), *option.values[:_MOST_TRIED])
        return (value for value in named if value is not None)

    def _allows(self, values: Configuration) -> bool:
        return Population(holding_fixed(self._target, values)).size != 0


def shared_options(old: Space, new: Space) -> list[str]:
    """The options that a learner can match: they have one name, and are both choices or neither."""
    return [
        name
        for name, option in old.options.items()
        if name in new.options and (option.kind == "choice") == (new.options[name].kind == "choice")
    ]


def holding_fixed(space: Space, values: Configuration) -> Space:
    """The part of the space in which these options have these values wherever they are active."""
    if space.rows is not None:
        places = [(place, values[name]) for place, name in enumerate(space.options) if name in values]
        rows = [row for row in space.rows if all(row[place] in (value, None) for place, value in places)]
        return Space(space.options.values(), space.constraints, rows)
    pins = []
    for name, value in values.items():
        assert value is not None
        equal = call("==", Name(name), as_constant(value))
        pins.append(Condition(call("=>", call("active", Name(name)), equal), name, ""))
    return Space(space.options.values(), [*space.constraints, *pins])


def _as_value_of(option: Option, value: Value) -> Value:
    """A list of numbers is a choice once it holds a word, so 2 and "2" are one value."""
    if (own := option.own(value)) is not None:
        return own
    if option.kind == "choice":
        return value if isinstance(value, str) else str(value).lower()
    if isinstance(value, str) and len(option.values) <= 1000:
        return next((listed for listed in option.values if str(listed).lower() == value), value)
    return value
