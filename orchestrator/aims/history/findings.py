"""What a history's pairs show so far: its changes, what is not ruled out, and its verdict if it ended now."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property

from perfcamp.orchestrator.aims.history.curves import curve
from perfcamp.orchestrator.aims.history.spans import ranges
from perfcamp.orchestrator.aims.history.stretches import Interval, Stretch
from perfcamp.orchestrator.aims.history.survey import Survey
from perfcamp.orchestrator.changes import EVERYWHERE, Commit, Culprit, Pair, Region, Timeline, are_too_large
from perfcamp.orchestrator.records import State
from perfcamp.orchestrator.wording import percent

_MOST_CURVES = 12  # of regions


class HistorySummary:
    """`closed` and `accepted` are as for the planner."""

    def __init__(self, survey: Survey, closed: int, accepted: Collection[int]) -> None:
        self._survey, self._line, self._closed, self._accepted = survey, survey.line, closed, accepted

    @property
    def stretches(self) -> list[Stretch]:
        return self._survey.stretches

    @cached_property
    def changes(self) -> list[tuple[Culprit, Pair]]:
        """The oldest first, each with the pair that is its example."""
        steps = [(stretch, region) for stretch in self._steps for region in stretch.summary.regions]
        gradual = [
            (stretch, region)
            for stretch in ranges(self._survey)
            for region in stretch.summary.regions
            if not any(
                stretch.ends.overlaps(other.ends) and _accounts_for(step, region) for other, step in steps
            )
        ]
        return [
            (self._culprit(stretch, region), Pair(region.example, versions=stretch.versions))
            for stretch, region in sorted([*steps, *gradual], key=lambda found: found[0].ends.new)
        ]

    @property
    def verdict(self) -> State:
        if any(change.is_worse and not change.is_accepted for change, _ in self.changes):
            return State.REGRESSED
        if self._survey.measured and not self._survey.working:
            return State.FAILED
        is_open = any(
            ends.new > self._closed and ends.new not in self._accepted for ends, _ in self._unsettled
        )
        return State.UNDECIDED if is_open else State.CLEAN

    def timeline(self, changes: list[Culprit], new_runs: int) -> Timeline:
        survey, line, metrics = self._survey, self._line, self._survey.lineage.learned
        regions = [
            (change.metric, change.where)
            for change in changes
            if change.metric and change.where != EVERYWHERE
        ]
        shown = [*((metric, EVERYWHERE) for metric in metrics), *list(dict.fromkeys(regions))[-_MOST_CURVES:]]
        firsts = {version.name: position for position, version in reversed(list(enumerate(line.versions)))}
        positions = sorted(
            {*(firsts[name] for name in survey.measured), *(survey.anchors if survey.measured else ())}
        )
        broken = line.unloadable | survey.broken
        wide = [ends for ends in survey.neighbours if ends.new - ends.old > 1]
        return Timeline(
            total=len(line.commits) - 1,
            measured=list(map(self._commit, positions)),
            changes=changes,
            curves=[curve(survey, metric, where) for metric, where in shown],
            unsettled=[self._between(ends) | {"why": why} for ends, why in self._unsettled],
            settled=sum(stretch.summary.verdict == State.CLEAN for stretch in survey.stretches),
            skipped=[
                {"commit": line.first_commit(position).hash, "why": broken[name]}
                for name, position in sorted(firsts.items(), key=lambda entry: entry[1])
                if name in broken
            ],
            longest=max(
                (line.versions[ends.new].first - line.last_number(ends.old) - 1 for ends in wide), default=0
            ),
            new_runs=new_runs,
        )

    @cached_property
    def _steps(self) -> list[Stretch]:
        return [stretch for stretch in self._survey.stretches if self._survey.is_narrow(stretch.ends)]

    @cached_property
    def _unsettled(self) -> list[tuple[Interval, str]]:
        """Where a regression is neither found nor ruled out, and why. Like neighbours are joined."""
        found: list[tuple[Interval, str]] = []
        for ends, why in self._reasons():
            is_joined = found and found[-1][1] == why and found[-1][0].new == ends.old
            if is_joined and all(
                self._is_settled(position) == self._is_settled(ends.new) for position in found[-1][0][1:]
            ):
                ends = Interval(found.pop()[0].old, ends.new)
            found.append((ends, why))
        return found

    def _is_settled(self, position: int) -> bool:
        return position <= self._closed or position in self._accepted

    def _reasons(self) -> Iterator[tuple[Interval, str]]:
        survey, last = self._survey, len(self._line) - 1
        stretches = {stretch.ends: stretch for stretch in survey.stretches}
        gradual = [stretch.ends for stretch in ranges(survey) if stretch.summary.has_regressed]
        if survey.anchors[:1] != [0] and last:
            yield Interval(0, next(iter(survey.anchors), last)), "the commits at the start do not work"
        for ends in survey.neighbours:
            if self._line.name(ends.old) == self._line.name(ends.new) or any(map(ends.overlaps, gradual)):
                continue
            if ends not in stretches:
                yield ends, survey.refusal(ends)
            elif why := self._why_open(stretches[ends]):
                yield ends, why
        if survey.anchors and survey.anchors[-1] < last:
            yield Interval(survey.anchors[-1], last), "the commits at the end do not work"

    def _why_open(self, stretch: Stretch) -> str:
        summary = stretch.summary
        if summary.verdict == State.CLEAN or (summary.has_regressed and self._survey.is_narrow(stretch.ends)):
            return ""
        if are_too_large(summary.gaps, summary.scope.share):
            share = sum(gap.share for gap in summary.gaps)
            return f"{percent(round(share, 2))} of the space could not be compared"
        if summary.has_regressed:
            return "a regression there has not been narrowed down"
        return "it has had too few runs"

    def _culprit(self, stretch: Stretch, region: Region) -> Culprit:
        line, ends, scope = self._line, stretch.ends, stretch.summary.scope
        if not (scope.is_whole or self._survey.lineage.is_suite):
            region = replace(region, share=stretch.common.exact_share(region.where) or region.share)
        commit, between = line.first_commit(ends.new), self._between(ends)
        return Culprit(
            **vars(region),
            commit=between["commit"],
            since=between["since"],
            commits=line.versions[ends.new].first - line.last_number(ends.old),
            subject=commit.subject,
            author=commit.author,
            date=commit.date,
            is_gradual=not self._survey.is_narrow(ends),
            is_accepted=ends.new in self._accepted,
            numbers=(line.last_number(ends.old), line.versions[ends.new].first),
        )

    def _between(self, ends: Interval) -> dict[str, str]:
        line = self._line
        return {
            "since": line.commits[line.last_number(ends.old)].hash,
            "commit": line.first_commit(ends.new).hash,
        }

    def _commit(self, position: int) -> Commit:
        commit, version = self._line.first_commit(position), self._line.versions[position]
        return Commit(commit.hash, version.first, version.name, commit.subject, commit.author, commit.date)


def _accounts_for(step: Region, gradual: Region) -> bool:
    """Whether a change that was taken for a gradual one has turned out to be one commit's."""
    is_alike = (step.metric, step.is_worse, step.where) == (gradual.metric, gradual.is_worse, gradual.where)
    return is_alike and abs(step.change) >= abs(gradual.change) / 2
