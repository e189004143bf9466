"""What a history's pairs show of its line: which versions are broken, and where its stretches end."""

import math
from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import chain, pairwise

from perfcamp.inventory.spaces.options import Configuration, sorted_values
from perfcamp.orchestrator.aims.history.stretches import Interval, Stretch, Stretches
from perfcamp.orchestrator.changes import Pair, PairRole, corrected

FIRST_DRAWS = 6  # configurations that must fail on a version before it counts as broken

_PARTS = 10  # of the range. A change that lasts as long as one of them cannot be missed.
_LEAST_OF_A_NIGHT = 5  # versions in a stretch that is added to an earlier history
_MOST_SPACE_CHANGES = 10  # the latest, which get a stretch of their own
_MOST_BROKEN_IN_PART, _MOST_BROKEN = 4, 12  # between two versions, after which no more are tried there
_DETOURS = (0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128)  # from a version that is broken


class Survey:
    """The line as of one round. `is_continued` says that an earlier call has measured the start of it."""

    def __init__(self, stretches: Stretches, pairs: Sequence[Pair], is_continued: bool) -> None:
        self._stretches, self._is_continued = stretches, is_continued
        self.lineage, self.line = stretches.lineage, stretches.lineage.line
        self._positions: dict[str, list[int]] = {}
        for position, version in enumerate(self.line.versions):
            self._positions.setdefault(version.name, []).append(position)
        self._pairs: dict[tuple[str, str], list[Pair]] = {}
        for pair in pairs:
            if pair.versions and self._positions.keys() >= set(pair.versions):
                self._pairs.setdefault(pair.versions, []).append(pair)
        self.measured: set[str] = set()  # the versions that have had a run
        self.working: set[str] = set()  # those with one that worked
        self.good: dict[object, Configuration] = {}  # the configurations that have worked in some version
        self._failures: dict[str, list[tuple[object, str]]] = {}
        self._count_runs()

    def pairs(self, ends: Interval, *roles: PairRole) -> list[Pair]:
        versions = self.line.name(ends.old), self.line.name(ends.new)
        return [pair for pair in self._pairs.get(versions, ()) if pair.role in roles]

    def intervals_with(self, role: PairRole, has_draws: bool = False) -> list[Interval]:
        """Those between which there are such pairs. After a revert, two versions stand at several places."""
        found = []
        for (old, new), pairs in self._pairs.items():
            if any(pair.role == role and (pair.draw is not None or not has_draws) for pair in pairs):
                earlier = self._positions[old]
                places = ((bisect_left(earlier, position), position) for position in self._positions[new])
                found += [Interval(earlier[place - 1], position) for place, position in places if place]
        return [ends for ends in found if not any(map(self.is_broken, ends))]

    def corrected(self, pairs: Sequence[Pair]) -> list[Pair]:
        return corrected(pairs, self._stretches.scale)

    def stretch(self, ends: Interval, role: PairRole, made_up: Sequence[Pair] = ()) -> Stretch:
        return self._stretches.of(ends, self.pairs(ends, role), role, made_up)

    @cached_property
    def broken(self) -> dict[str, str]:
        """Why each version does not work on configurations that work elsewhere, by its name."""
        found = {}
        for name, failures in self._failures.items():
            telling = [key for key, _ in failures if key in self.good]
            if (
                name not in self.working
                and len(telling) > 1
                and len(set(telling)) >= min(FIRST_DRAWS, len(self.good))
            ):
                found[name] = f"it {failures[0][1]}"
        return found

    def is_broken(self, position: int) -> bool:
        return (name := self.line.name(position)) in self.broken or name in self.line.unloadable

    def is_usable(self, position: int) -> bool:
        """This checks the version out."""
        return not self.is_broken(position) and self.line.definition(self.line.name(position)) is not None

    @cached_property
    def anchors(self) -> list[int]:
        """The positions between which configurations are drawn."""
        last, drawn = len(self.line) - 1, self.intervals_with(PairRole.PLAIN, has_draws=True)
        found = {position for ends in drawn for position in ends}
        changes = [
            position
            for position in range(1, last + 1)
            if self.line.spaces[position] != self.line.spaces[position - 1]
        ]
        for position in changes[-_MOST_SPACE_CHANGES:]:
            found.update(self._nearest(position - 1, -1), self._nearest(position, 1))
        found.update(self._nearest(0, 1), self._nearest(last, -1))
        spacing = max(last // _PARTS, _LEAST_OF_A_NIGHT if self._is_continued else 1)
        for old, new in pairwise(sorted(found)):
            if not any(ends.old <= old and new <= ends.new for ends in drawn):
                found.update(self._filling(Interval(old, new), spacing))
        return sorted(found)

    @cached_property
    def neighbours(self) -> list[Interval]:
        return [Interval(*ends) for ends in pairwise(self.anchors)]

    @cached_property
    def stretches(self) -> list[Stretch]:
        """Of the neighbours that differ, and can be compared."""
        differing = (ends for ends in self.neighbours if self.line.name(ends.old) != self.line.name(ends.new))
        return [self.stretch(ends, PairRole.PLAIN) for ends in differing if not self.refusal(ends)]

    def refusal(self, ends: Interval) -> str:
        error = self._stretches.refusal(ends)
        return f"{error.where} {error.why}" if error else ""

    def is_narrow(self, ends: Interval, passed: Collection[int] = ()) -> bool:
        """Whether nothing in between is left to try. The versions `passed` count as broken."""
        inner = range(ends.old + 1, ends.new)
        left = [position for position in inner if not (self.is_broken(position) or position in passed)]
        is_hopeless = len(inner) - len(left) >= _MOST_BROKEN
        return not left or (is_hopeless and self.working.isdisjoint(map(self.line.name, left)))

    def middle(self, ends: Interval, passed: Collection[int]) -> int | None:
        """Where to halve it. A built version is cheaper, and a broken one's neighbour is likely broken."""
        while not self.is_narrow(ends, passed):
            inner, centre = range(ends.old + 1, ends.new), (ends.old + ends.new) / 2
            marks = [position for position in inner if self.is_broken(position) or position in passed]
            reach = (ends.new - ends.old) / (2 if marks else 4)
            built = [
                position
                for position in inner
                if self.line.name(position) in self.working and position not in passed
            ]
            if near := [position for position in built if abs(position - centre) <= reach]:
                return min(near, key=lambda position: abs(position - centre))
            low, high = max(pairwise([ends.old, *marks, ends.new]), key=lambda gap: gap[1] - gap[0])
            if self.is_usable(position := (low + high) // 2):
                return position
        return None

    def _nearest(self, position: int, direction: int) -> list[int]:
        """The first usable version from here on, or none."""
        tried = (position + direction * step for step in _DETOURS)
        return next(([other] for other in tried if 0 <= other < len(self.line) and self.is_usable(other)), [])

    def _filling(self, ends: Interval, spacing: int) -> Iterator[int]:
        """Evenly spaced positions in between. Each gives way to a neighbour if it is broken."""
        parts = math.ceil((ends.new - ends.old) / spacing)
        for target in (ends.old + (ends.new - ends.old) * part // parts for part in range(1, parts)):
            detours = chain.from_iterable(
                (target + step, target - step) for step in _DETOURS[:_MOST_BROKEN_IN_PART]
            )
            yield from next(
                ([other] for other in detours if ends.old < other < ends.new and self.is_usable(other)), []
            )

    def _count_runs(self) -> None:
        for versions, pairs in self._pairs.items():
            for pair in (pair for pair in pairs if pair.old):
                key = sorted_values(pair.configuration)
                self.measured.update(versions)
                for name, side in zip(versions, (pair.old, pair.new), strict=True):
                    if side and not side.failure:
                        self.working.add(name)
                        self.good[key] = pair.configuration
                    elif side and not side.is_lost:
                        self._failures.setdefault(name, []).append((key, side.failure))
