"""What a comparison is about, and whether it runs every configuration or a sample."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from perfcamp.inventory.campaigns.amounts import fraction_of, seconds_of
from perfcamp.inventory.campaigns.common_space import CommonSpace
from perfcamp.learners.changes.conditions import Conditions
from perfcamp.learners.changes.ruling_out import RegionBounds
from perfcamp.orchestrator.changes import Pair

# Draws that are made in any case. They miss a region of a twentieth of the space once in twenty times.
_LEAST_DRAWS, _DRAWS_OF_A_FEW = 60, 12
# Every configuration is run in a space of so many, in a range of numbers, and in so many variants of a list.
_SMALL_SPACE, _SHORT_RANGE, _VARIANTS = 256, 1000, 8


@dataclass(frozen=True)
class Question:
    """What a comparison is to rule out, and its limits. Without a limit, those of the campaign file apply."""

    threshold: float = 0.1
    share: float = 0.1
    max_runs: int | None = None
    max_time: float | None = None
    where: Sequence[str] = ()
    profile: bool = False

    @classmethod
    def of(
        cls,
        threshold: str | float,
        share: str | float,
        max_runs: int | None,
        max_time: str | float | None,
        where: Sequence[str] = (),
        profile: bool = False,
    ) -> "Question":
        """From amounts as people write them."""
        limit = None if max_time is None else seconds_of(max_time, "--max-time")
        fractions = fraction_of(threshold, "--threshold", 0.001), fraction_of(share, "--share", 0.001)
        return cls(*fractions, max_runs, limit, tuple(where), profile)


@dataclass(frozen=True)
class Scope:
    """The question, on the pool of configurations that stands for the space."""

    conditions: Conditions
    goals: Mapping[str, str]  # by metric
    threshold: float
    share: float
    is_whole: bool = False  # the pool is the whole space
    is_exact: bool = False  # a repeat would give the same values
    most_configurations: float = math.inf  # that the limits let it run
    has_benchmark: Callable[[str], bool] = lambda _: True  # of a suite's, whether it is to be compared

    @classmethod
    def of(
        cls, common: CommonSpace, question: Question, stored: Iterable[Pair], most_configurations: float
    ) -> "Scope":
        """The pool also gets the configurations of stored pairs, which another seed may have drawn."""
        versions, space = common.versions, common.space
        listed = (*common.pool, *(pair.configuration for pair in stored))
        pool = {space.key(configuration): configuration for configuration in listed}
        return cls(
            Conditions(space, list(pool.values())),
            {metric: versions.new.goal(metric) for metric in versions.learned},
            question.threshold,
            question.share,
            common.is_whole,
            versions.system.is_exact,
            most_configurations,
            cache(common.has_benchmark),
        )

    @property
    def size(self) -> int:
        return len(self.conditions.pool)

    @cached_property
    def is_list(self) -> bool:
        """Whether no configuration stands for another, so that a sample rules nothing out."""
        return self.is_whole and self.conditions.is_list

    @cached_property
    def is_census(self) -> bool:
        """Whether every configuration is run, and judged by itself."""
        varying = self.conditions.varying
        longest = max((len(option.values) for option in varying if option.kind == "choice"), default=0)
        most = max(_SHORT_RANGE if len(varying) == 1 else _SMALL_SPACE, _VARIANTS * longest)
        return self.is_list or (self.is_whole and self.size <= min(most, self.most_configurations))

    @property
    def least_draws(self) -> int:
        return self.size if self.is_census else self.least_sample

    @property
    def least_sample(self) -> int:
        return min(_LEAST_DRAWS, self.size if self.is_exact else max(3 * self.size, _DRAWS_OF_A_FEW))

    @cached_property
    def least_share(self) -> float:
        """In a small space, a region of the share holds a whole number of configurations."""
        return math.ceil(self.share * self.size - 1e-9) / self.size if self.is_whole else self.share

    @cached_property
    def bounds(self) -> RegionBounds:
        # A pool shows a region's share only to about two standard errors.
        slack = 0 if self.is_whole else 2 * math.sqrt(self.share / self.size)
        return RegionBounds(self.conditions.meets, self.share - slack - 1e-9)
