"""Switches of which exactly one is on in every row of a table. They are one choice, and are shown as one."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import takewhile
from operator import itemgetter

import numpy as np

from perfcamp.inventory.spaces.options import Configuration, Option, Value
from perfcamp.inventory.spaces.space import Key, Space
from perfcamp.learners.regions import Marks

_MOST_STEPS = 300  # of the search for one group
_NAMED_MEMBERS = 3


class Choices:
    """Folds each group of switches into a choice, whose values are the switches' names, and back."""

    def __init__(self, space: Space, rows: Sequence[Key] = ()) -> None:
        self._space, self.members = space, dict[str, list[str]]()
        for members in _groups(space, rows):
            self.members[self._name_for(members)] = members
        self.owners = {member: name for name, members in self.members.items() for member in members}

    @cached_property
    def options(self) -> dict[str, Option]:
        """The space's options as they are shown."""
        shown = {name: Option(name, "choice", tuple(members)) for name, members in self.members.items()}
        names = (self.owners.get(name, name) for name in self._space.options)
        return {name: shown.get(name) or self._space.options[name] for name in names}

    def folded(self, values: Configuration) -> Configuration:
        """A group stays as it is unless exactly one of its switches is on."""
        if not self.members:
            return values
        chosen: dict[str, Value | None] = {}
        for name, members in self.members.items():
            if len(on := [member for member in members if values.get(member)]) == 1:
                chosen[name] = on[0]
        names = (owner if (owner := self.owners.get(name, "")) in chosen else name for name in values)
        return {name: chosen[name] if name in chosen else values[name] for name in names}

    def unfolded(self, values: Mapping[str, Value | None]) -> Configuration:
        switches: Configuration = {}
        for name, value in values.items():
            members = self.members.get(name)
            switches |= {member: member == value for member in members} if members else {name: value}
        return switches

    def are_made(self, keys: Sequence[Key]) -> Marks:
        """Whether exactly one switch of each group is on."""
        places, made = (
            {name: place for place, name in enumerate(self._space.options)},
            np.ones(len(keys), bool),
        )
        for members in self.members.values() if keys else ():
            cells = list(map(itemgetter(*map(places.__getitem__, members)), keys))
            made &= np.array(cells, dtype=bool).sum(axis=1) == 1
        return made

    def _name_for(self, members: list[str]) -> str:
        """The words that their names begin with, as `ref` for `ref_1` and `ref_5`, or else their names."""
        shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*members, strict=False))
        start = "".join(letters[0] for letters in shared)
        ends_a_word = not start[-1:].isalpha() or not any(
            member[len(start) :][:1].islower() for member in members
        )
        name = re.sub(r"[\W\d_]+$", "", start) if ends_a_word else ""
        if len(name) < 2:
            name = "/".join(members[:_NAMED_MEMBERS]) + ("/..." if len(members) > _NAMED_MEMBERS else "")
        while name in self._space.options or name in self.members:
            name += "_choice"
        return name


def _groups(space: Space, rows: Sequence[Key]) -> Iterator[list[str]]:
    """Each is an exact cover of the rows. A switch's rows are the bits of a number."""
    everything, bits = (1 << len(rows)) - 1, {}
    for option, cells in zip(space.options.values(), zip(*rows, strict=True), strict=False):
        if option.kind == "switch" and not option.is_workload and None not in cells:
            own = int.from_bytes(np.packbits(np.array(cells, dtype=bool), bitorder="little"), "little")
            if own not in (0, everything):
                bits[option.name] = own
    order, least_rows = list(bits), 2 * math.log2(len(bits) or 1)  # with fewer, a cover may be chance
    for place, first in enumerate(order):
        if first in bits:
            apart = [name for name in order[place + 1 :] if name in bits and not bits[name] & bits[first]]
            others = _cover(everything ^ bits[first], apart, bits, iter(range(_MOST_STEPS)))
            if others and len(rows) > least_rows + 1 + len(others):
                yield [first, *sorted(others, key=order.index)]
                for name in (first, *others):
                    del bits[name]


def _cover(left: int, names: list[str], bits: Mapping[str, int], budget: Iterator[int]) -> list[str] | None:
    """Switches that are on in just the rows `left`, and never together. Earlier names are preferred."""
    if not left:
        return []
    for name in (name for name in names if bits[name] & left & -left):
        if next(budget, None) is None:
            break
        apart = [other for other in names if not bits[other] & bits[name]]
        if (rest := _cover(left ^ bits[name], apart, bits, budget)) is not None:
            return [name, *rest]
    return None
