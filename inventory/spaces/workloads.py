"""The workloads of a space: the values of the options that a user is given, and does not choose."""

import math
import random
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, islice

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.spaces.expressions import Condition, names
from perfcamp.inventory.spaces.options import Configuration, Value
from perfcamp.inventory.spaces.solving.population import Population
from perfcamp.inventory.spaces.space import Key, Space

MOST_WORKLOADS = 64  # that a search runs each finalist on. With more, a few stand for all.
MOST_JUDGED = 2000  # that an answer is about

_SAMPLED_WORKLOADS = 12


@dataclass(frozen=True)
class Workloads:
    """The workloads that an answer is about, and how much each counts.

    A configuration stands for its chosen options alone, whichever workload it names.
    """

    cases: Sequence[Configuration]  # each has the workload options, and no others
    weights: Sequence[float]  # they add up to 1
    across: str = "mean"  # or "worst"
    is_sample: bool = field(default=False, compare=False)

    @classmethod
    def of(
        cls,
        space: Space,
        across: str = "mean",
        conditions: Sequence[Condition] = (),
        weights: Mapping[tuple[str, Value], float] | None = None,
        rows: Iterable[Key] | None = None,
        most: int = MOST_JUDGED,
    ) -> "Workloads | None":
        """None if no option is a workload. Conditions on workloads alone select some.

        `weights`, by option and value, take the place of the options' own. `rows` are those of a table.
        If there are more than `most`, the result is a sample.
        """
        if not (given := space.workload_names):
            return None
        stated = [*space.constraints, *conditions]
        mentions = [set(names(condition.expression)) for condition in stated]
        own = [condition for condition in stated if set(names(condition.expression)) <= set(given)]
        part = Space(map(space.options.__getitem__, given)).narrowed(own)
        rows = space.rows if rows is None else rows
        found, is_whole = _cases(space, part, rows)
        if any(mentioned & set(given) and mentioned - set(given) for mentioned in mentions):
            whole = Space(space.options.values()).narrowed(stated)
            found = [case for case in found if Population(whole.fixing(case)).size != 0]
        if not found:
            remedy = (
                "Loosen the condition. For a size that is not among the option's values, use `perfcamp "
                "predict`."
            )
            raise InputError(stated[-1].where if stated else given[0], "leaves no workload", remedy)
        shares = [_weight(part, case, weights or {}) for case in found]
        if not (counted := [(case, share) for case, share in zip(found, shares, strict=True) if share]):
            remedy = "Give it a weight, as in --weight VALUE=1."
            raise InputError(case_text(found[0]), "has the weight 0, and no other workload is left", remedy)
        listed = cls([case for case, _ in counted], _normalized([share for _, share in counted]), across)
        if not is_whole:
            return listed.sample(_SAMPLED_WORKLOADS)
        if len(counted) > most:
            return listed.sample(most if most > MOST_WORKLOADS else _SAMPLED_WORKLOADS)
        return listed

    def sample(self, count: int) -> "Workloads":
        """One workload from each of `count` stretches of equal weight, so that none of much weight is missed.

        The first and the last are in it. The others are drawn at random, since even steps could meet a
        pattern in the workloads' order.
        """
        if len(self.cases) <= count:
            return replace(self, is_sample=True)
        rng, ends = random.Random(0), list(accumulate(self.weights))
        shares = [0, *((step + rng.random()) / count for step in range(1, count - 1)), 1]
        drawn = Counter(bisect(ends[:-1], share) for share in shares)
        cases = [self.cases[place] for place in drawn]
        return Workloads(cases, _normalized(list(drawn.values())), self.across, is_sample=True)

    @property
    def is_plain(self) -> bool:
        return not self.cases[0]

    @property
    def are_several(self) -> bool:
        return len(self.cases) > 1

    def only(self, places: Sequence[int]) -> "Workloads":
        weights = _normalized([self.weights[place] for place in places])
        return Workloads([self.cases[place] for place in places], weights, self.across, self.is_sample)

    def on_each(self, configuration: Configuration) -> list[Configuration]:
        return [configuration | case for case in self.cases]

    def on_first(self, configuration: Configuration) -> Configuration:
        """The configuration on the first workload, which stands for it on all workloads."""
        return configuration | self.cases[0]

    def chosen(self, configuration: Configuration) -> Configuration:
        return {name: value for name, value in configuration.items() if name not in self.cases[0]}

    def place_of(self, configuration: Configuration) -> int | None:
        """The place of the configuration's workload in `cases`."""
        case = {name: configuration[name] for name in self.cases[0]}
        return self.cases.index(case) if case in self.cases else None


PLAIN = Workloads([{}], [1.0])  # of a space in which no option is a workload


def case_text(case: Configuration) -> str:
    return " ".join(f"{name}={value}" for name, value in case.items() if value is not None)


def check_workloads(space: Space) -> None:
    given = set(space.workload_names)
    for option in space.options.values():
        deciding = set(names(option.when.expression)) if option.when else set()
        if option.when and (deciding - given if option.is_workload else deciding & given):
            why = "`when` cannot tie a workload to an option that is chosen"
            raise InputError(option.when.where, why, "Write a constraint instead.")


def _cases(space: Space, part: Space, rows: Iterable[Key] | None) -> tuple[list[Configuration], bool]:
    """The workloads in the order of the options' values, and whether these are all."""
    is_whole = True
    if rows is not None:
        places = [place for place, name in enumerate(space.options) if name in part.options]
        listed = map(part.configuration, {tuple(row[place] for place in places) for row in rows})
        found = [case for case in listed if not part.broken(case)]
    elif (
        is_whole := ((population := Population(part)).size or math.inf) <= MOST_JUDGED or population.size == 0
    ):
        found = list(population)
    elif len(part.options) == 1 and part.is_unconstrained:
        ((name, option),) = part.options.items()
        found = [{name: option.values[place]} for place in option.spaced(_SAMPLED_WORKLOADS)]
    else:
        found = list(islice(population.fresh(random.Random(0)), MOST_JUDGED))
    order = [(name, option.position) for name, option in part.options.items()]
    return sorted(found, key=lambda case: [position(case[name]) or 0 for name, position in order]), is_whole


def _weight(part: Space, case: Configuration, given: Mapping[tuple[str, Value], float]) -> float:
    weight = 1.0
    for name, value in case.items():
        option = part.options[name]
        if value is not None and (place := option.position(value)) is not None:
            weight *= given.get((name, value), option.weights[place] if option.weights else 1)
    return weight


def _normalized(weights: Sequence[float]) -> list[float]:
    total = sum(weights)
    return [weight / total for weight in weights]
