"""All valid configurations of a space: their number, each in turn, and uniform draws."""

import math
import random
import time
from collections.abc import Collection, Iterator

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.solving.analysis import clashing
from perfcamp.inventory.spaces.solving.parts import solve_parts
from perfcamp.inventory.spaces.space import Key, Space

_MAX_REPEATS = 1000


class Population:
    """The valid configurations of a space. Counts them, lists them, and draws from them."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self._parts = solve_parts(space)
        self.uniform = all(part.uniform for part in self._parts)  # else draws are only nearly so
        self.size = _product([part.size for part in self._parts])  # None if only `count` can tell

    def count(self, seconds: float) -> int | None:
        """The exact number of configurations, or None if counting takes longer than `seconds`."""
        deadline = time.monotonic() + seconds
        return _product([part.count(max(deadline - time.monotonic(), 0)) for part in self._parts])

    def refuse_if_empty(self) -> None:
        if self.size != 0:
            return
        clash = clashing(self.space)
        lines = "".join(f"\n  {constraint}" for constraint in clash)
        what = "this constraint" if len(clash) == 1 else "these constraints together"
        raise InputError(
            clash[0].where, f"no configuration satisfies {what}:{lines}", "Loosen or remove a constraint."
        )

    def __iter__(self) -> Iterator[Configuration]:
        """Counts through the parts like an odometer, holding one configuration at a time."""
        if self.size == 0:
            return
        wheels = [iter(part) for part in self._parts]
        current: Configuration = dict.fromkeys(self.space.options)
        for wheel in wheels:
            current.update(next(wheel))
        while True:
            yield dict(current)
            for place in reversed(range(len(wheels))):
                if (turned := next(wheels[place], None)) is not None:
                    current.update(turned)
                    break
                wheels[place] = iter(self._parts[place])
                current.update(next(wheels[place]))
            else:
                return

    def draws(self, rng: random.Random) -> Iterator[Configuration]:
        """Independent random configurations without end, so the same one may come again."""
        sources = [part.draws(rng) for part in self._parts]
        while self.size != 0:
            configuration: Configuration = dict.fromkeys(self.space.options)
            for source in sources:
                configuration.update(next(source))
            yield configuration

    def fresh(self, rng: random.Random, taken: Collection[Key] = ()) -> Iterator[Configuration]:
        """Random configurations, none twice and none of those `taken`, until none is left."""
        seen, repeats = set(taken), 0
        may_stall = self.size is None or any(part.is_scaled for part in self._parts)
        for configuration in self.draws(rng):
            if len(seen) == self.size:
                return
            if (key := self.space.key(configuration)) not in seen:
                seen.add(key)
                repeats = 0
                yield configuration
            elif may_stall and (repeats := repeats + 1) > _MAX_REPEATS:
                # So few are left, if any, that listing the space costs about as much as has been drawn.
                yield from (rest for rest in self if self.space.key(rest) not in seen)
                return


def _product(sizes: list[int | None]) -> int | None:
    return 0 if 0 in sizes else None if None in sizes else math.prod(filter(None, sizes))
