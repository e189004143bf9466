"""Collecting a feature tree, and turning it into options and constraints."""

from collections.abc import Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from perfcamp.inventory.errors import InputError, listing, suggest
from perfcamp.inventory.spaces.expressions import (
    Call,
    Condition,
    Constant,
    Expression,
    Name,
    call,
    joined,
    unparse,
)
from perfcamp.inventory.spaces.options import Option
from perfcamp.inventory.spaces.space import Space

MAX_OPTIONS = 200_000

# Written as text for a model file, a constraint of this depth is still within the parser's limit.
MAX_NESTING = 45


def feature(
    name: str, parent: str | None = None, role: str = "optional", writes: str | None = None
) -> Option:
    """A switch that writes its name when on, unless told otherwise. It is off whenever its parent is."""
    return Option(
        name, "switch", (False, True), on=name if writes is None else writes, off="", parent=parent, role=role
    )


class FeatureTreeBuilder:
    """Collects the features, groups and constraints that a reader finds, and makes a space of them."""

    def __init__(self) -> None:
        self.options: dict[str, Option] = {}
        self._places: dict[str, str] = {}
        self._constraints: dict[Condition, None] = {}

    def add(self, option: Option, where: str) -> None:
        if not option.name:
            raise InputError(where, "an option has no name", "Give the option a name.")
        if option.name in self.options:
            why = f"'{option.name}' is declared twice, first at {self._places[option.name]}"
            raise InputError(where, why, "Give each option its own name.")
        if len(self.options) >= MAX_OPTIONS:
            raise too_many(where)
        if option.parent and option.kind != "switch":
            option = replace(option, when=Condition(Name(option.parent), unparse(Name(option.parent)), where))
        self.options[option.name], self._places[option.name] = option, where
        if option.parent and option.kind == "switch":
            self.constrain(call("=>", Name(option.name), Name(option.parent)), where)
        if option.role == "mandatory" and option.kind == "switch":
            self.group(option.parent, [option.name], 1, 1, where)

    def group(self, parent: str | None, members: Sequence[str], low: int, high: int, where: str) -> None:
        """While the parent is on, from `low` to `high` of the members are."""
        operands = tuple(map(Name, members))
        total = Call("+", operands) if len(operands) > 1 else joined("or", operands)
        if low > 0:
            enough = joined("or", operands) if low == 1 else call(">=", total, Constant(low))
            self.constrain(call("=>", Name(parent), enough) if parent else enough, where)
        if high < len(members):
            self.constrain(
                Call("at_most_one", operands) if high == 1 else call("<=", total, Constant(high)), where
            )

    def constrain(self, expression: Expression, where: str) -> None:
        level = [expression]
        for _ in range(MAX_NESTING):
            if not (level := [inner for node in level if isinstance(node, Call) for inner in node.operands]):
                self._constraints.setdefault(Condition(expression, unparse(expression), where))
                return
        raise too_deep(where)

    def space(self, path: Path) -> Space:
        if not self.options:
            raise InputError(path, "has no options", "Declare at least one option.")
        parents = {name: [option.parent] for name, option in self.options.items() if option.parent}
        for name, (parent,) in parents.items():
            if parent not in self.options:
                why = f"the parent of '{name}' is '{parent}', which is not declared"
                raise InputError(self._places[name], why, suggest(parent, self.options))
        try:
            TopologicalSorter(parents).prepare()
        except CycleError as error:
            circle = error.args[1]
            why = f"options are each other's parents: {listing(circle)}"
            raise InputError(
                self._places[circle[0]], why, "Give one of these options another parent."
            ) from None
        return Space(self.options.values(), self._constraints)


def too_many(where: str) -> InputError:
    return InputError(where, f"is past the limit of {MAX_OPTIONS:,} options", "Use a part of the model.")


def too_deep(where: str) -> InputError:
    why = f"a constraint is nested deeper than the limit of {MAX_NESTING}"
    return InputError(where, why, "Split it into several.")
