"""Configurations as changes from another: where a search starts and jumps, and how it reduces its winner."""

import random
from collections.abc import Iterable, Iterator, Sequence

from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.space import Space

_GAINS = 0.4  # one over the mean number of promising single changes that a jump takes along
_TRIES = 20  # to find a valid variation


def changes(configuration: Configuration, baseline: Configuration) -> list[str]:
    return [name for name, value in configuration.items() if value != baseline[name]]


def mixed(
    space: Space, base: Configuration, other: Configuration, names: Iterable[str]
) -> Configuration | None:
    """`base` with these options as in `other`, or None if that is not valid. It knows no table's rows."""
    values = base | {name: other[name] for name in names}
    if space.is_unconstrained and None not in values.values():
        return values
    # An option that the change has made active needs a value too.
    filled = {name: other[name] if value is None else value for name, value in values.items()}
    found = space.deactivate(filled)
    return found if space.is_unconstrained or space.holds(found) else None


def variation(
    space: Space, base: Configuration, other: Configuration, share: float, rng: random.Random
) -> Configuration:
    """`base` with about this share of the values of `other`, or `other` if constraints forbid that."""
    names = changes(other, base)
    count = min(len(names), max(round(share * len(names)), 2))
    tried = (mixed(space, base, other, rng.sample(names, count)) for _ in range(_TRIES))
    return next(filter(None, tried), other)


def jumps(
    space: Space,
    leader: Configuration,
    singles: Sequence[Configuration],
    losses: Sequence[float],
    donors: Iterable[Configuration],
    rng: random.Random,
) -> Iterator[Configuration]:
    """The leader with many values of each donor, except in the options that are known to matter.

    `losses` are what its `singles`, which change one option each, are expected to lose. Among hundreds of
    options, one such run tests all that seem idle, where single changes would take a run for each.
    """
    ranked = [singles[place] for place in sorted(range(len(singles)), key=lambda place: -abs(losses[place]))]
    names = list(dict.fromkeys(name for single in ranked for name in changes(single, leader)))
    gains = sorted((loss, place) for place, loss in enumerate(losses) if loss < 0)
    for donor in donors if names else ():
        free = names[round((len(names) / 2) ** rng.random()) :]
        values = leader | {
            name: donor[name] for name in rng.sample(free, round(len(free) * rng.random() ** 0.5))
        }
        for _, place in reversed(gains[: int(rng.expovariate(_GAINS))]):
            values |= {name: singles[place][name] for name in changes(singles[place], leader)}
        if found := mixed(space, values, donor, ()):
            yield found


def reversions(
    space: Space, configuration: Configuration, baseline: Configuration, names: Sequence[str]
) -> Iterator[Configuration]:
    """With the first of these changes undone, then also the second, and so on, as far as each is valid."""
    for name in names:
        if found := mixed(space, configuration, baseline, [name]):
            yield (configuration := found)
