"""What a comparison could not compare: what fails in both versions, and what only one version has."""

from collections.abc import Iterator, Sequence

from perfcamp.inventory.campaigns.common_space import CommonSpace
from perfcamp.inventory.names import BENCHMARK
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.learners.changes.conditions import enclosing
from perfcamp.orchestrator.aims.compare.scope import Scope
from perfcamp.orchestrator.changes import Gap, Pair

FAILS, ONLY_OLD, ONLY_NEW = "fails", "only old", "only new"

_MOST_EXAMPLES = 1000


def gaps_of_spaces(common: CommonSpace) -> list[Gap]:
    """The configurations that one version's options or constraints do not allow."""
    old_size, new_size = common.sizes
    shared, only_old = common.of_old
    sides = (ONLY_OLD, only_old, shared, old_size), (ONLY_NEW, common.only_new, common.pool, new_size)
    return [
        _gap(cause, own, others, size / (1 + old_size + new_size))
        for cause, own, others, size in sides
        if own
    ]


def gaps_of_runs(scope: Scope, ended: Sequence[tuple[Pair, int]], common_share: float) -> list[Gap]:
    """By the uniform draws. `common_share` is that of the configurations which both spaces have."""
    by_place: dict[int, list[Pair]] = {}
    for pair, place in ended:
        if pair.draw is not None:
            by_place.setdefault(place, []).append(pair)
    found: dict[str, list[tuple[Configuration, str, float]]] = {"": []}
    for pairs in by_place.values():
        for cause, configuration, failure, weight in _causes(pairs, scope):
            found.setdefault(cause, []).append((configuration, failure, weight))
    compared = [configuration for configuration, _, _ in found.pop("")]
    total = scope.size if scope.is_census else len(by_place)
    return [
        _gap(
            cause,
            [row[0] for row in own],
            compared,
            common_share * sum(row[2] for row in own) / total,
            own[0][1],
        )
        for cause, own in found.items()
    ]


def _causes(pairs: list[Pair], scope: Scope) -> Iterator[tuple[str, Configuration, str, float]]:
    """For one configuration, or each of its benchmarks: why it was not compared, if so, and its share."""
    configuration = pairs[0].configuration
    working = [
        pair for pair in pairs if pair.old and pair.new and pair.old.benchmarks and pair.new.benchmarks
    ]
    names = list(filter(scope.has_benchmark, {name: None for pair in working for name in pair.benchmarks}))
    for name in names:
        cause, failure = _cause([pair.of_benchmark(name) for pair in working])
        yield cause, configuration | {BENCHMARK: name}, failure, 1 / len(names)
    if not names:
        cause, failure = _cause(pairs)
        yield cause, configuration, failure, 1


def _cause(pairs: list[Pair]) -> tuple[str, str]:
    """If only one version fails, that is a finding, and no gap."""
    both = [(pair.old, pair.new) for pair in pairs if pair.old and pair.new]
    if not both:
        return ONLY_OLD if any(pair.old for pair in pairs) else ONLY_NEW, ""
    if all((old.failure and new.failure) or old.is_lost or new.is_lost for old, new in both):
        return FAILS, both[0][1].failure or both[0][0].failure
    return "", ""


def _gap(
    cause: str, own: Sequence[Configuration], others: Sequence[Configuration], share: float, failure: str = ""
) -> Gap:
    alike = [row for row in own if row.keys() == own[0].keys()]
    where = enclosing(own, others) if len(alike) == len(own) else ""
    return Gap(cause, where, share, list(own[:_MOST_EXAMPLES]), failure)
