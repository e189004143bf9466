"""The comparisons that a history is made of. Each is of a stretch between two positions of its line."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from perfcamp.inventory.campaigns.common_space import CommonSpace
from perfcamp.inventory.campaigns.lineage import Lineage
from perfcamp.inventory.campaigns.versions import Versions
from perfcamp.inventory.errors import InputError
from perfcamp.learners.timings.scale import Scale
from perfcamp.orchestrator.aims.compare.gaps import gaps_of_spaces
from perfcamp.orchestrator.aims.compare.planning import PairPlanner
from perfcamp.orchestrator.aims.compare.scope import Question, Scope
from perfcamp.orchestrator.aims.compare.verdict import PairSummary
from perfcamp.orchestrator.changes import Gap, Pair, PairRole, corrected


class Interval(NamedTuple):
    """Two positions."""

    old: int
    new: int

    def overlaps(self, other: "Interval") -> bool:
        return self.old < other.new and other.old < self.new


class Stretch(NamedTuple):
    """A comparison of the versions at its ends."""

    ends: Interval
    versions: tuple[str, str]
    common: CommonSpace
    planner: PairPlanner
    summary: PairSummary

    def own(self, pairs: Sequence[Pair], role: PairRole = PairRole.PLAIN) -> list[Pair]:
        """What its planner wants, as pairs of its versions."""
        return [pair._replace(versions=self.versions, role=role) for pair in pairs]


class Stretches:
    """Makes stretches. Those whose pairs are as they were are kept from one round to the next."""

    def __init__(self, lineage: Lineage, question: Question, seed: int, most_configurations: float) -> None:
        self.lineage, self._question, self._seed, self._most = lineage, question, seed, most_configurations
        self._scopes: dict[tuple[str, str], tuple[CommonSpace, Scope, list[Gap]] | InputError] = {}
        self._summaries: dict[tuple[Interval, PairRole], tuple[tuple[object, ...], PairSummary]] = {}
        self.scale = Scale()

    def refusal(self, ends: Interval) -> InputError | None:
        """Why the two versions cannot be compared, if they cannot."""
        found = self._scope(ends)
        return found if isinstance(found, InputError) else None

    def of(
        self,
        ends: Interval,
        pairs: Sequence[Pair],
        role: PairRole = PairRole.PLAIN,
        made_up: Sequence[Pair] = (),
    ) -> Stretch:
        """`made_up` pairs come before the others, and are corrected already."""
        found, line = self._scope(ends), self.lineage.line
        assert not isinstance(found, InputError)
        common, scope, one_sided = found
        stamp = (len(pairs), sum(bool(pair.old) for pair in pairs), self.scale, list(made_up))
        if (kept := self._summaries.get((ends, role))) is None or kept[0] != stamp:
            own = [
                pair
                for pair in (*made_up, *corrected(pairs, self.scale))
                if scope.conditions.has(pair.configuration)
            ]
            kept = self._summaries[ends, role] = stamp, PairSummary(scope, own, one_sided)
        versions = line.name(ends.old), line.name(ends.new)
        return Stretch(ends, versions, common, PairPlanner(scope, self._seed), kept[1])

    def _scope(self, ends: Interval) -> tuple[CommonSpace, Scope, list[Gap]] | InputError:
        """All stretches with the same two spaces draw the same configurations, so they can share runs."""
        line = self.lineage.line
        if (key := (line.spaces[ends.old], line.spaces[ends.new])) not in self._scopes:
            old, new = (line.loaded[line.place(line.name(position))] for position in ends)
            before, after = (line.first_commit(position).hash[:10] for position in ends)
            try:
                versions = Versions.of(old, new, (before, after))
                common = CommonSpace(
                    replace(versions, learned=self.lineage.learned, where=self._question.where), self._seed
                )
                self._scopes[key] = (
                    common,
                    Scope.of(common, self._question, (), self._most),
                    gaps_of_spaces(common),
                )
            except InputError as error:
                self._scopes[key] = error
        return self._scopes[key]
