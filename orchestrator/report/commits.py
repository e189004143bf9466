"""A history's result in words, as Markdown, as JUnit XML and as JSON."""

import re
from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import Any

from perfcamp.inventory.errors import listing, shorten
from perfcamp.orchestrator.changes import Culprit, Timeline
from perfcamp.orchestrator.records import State
from perfcamp.orchestrator.report.changes import HEADLINES, LIMITS, Outcome, Wording, example_lines
from perfcamp.orchestrator.report.junit import Case, junit_of
from perfcamp.orchestrator.report.markdown import code_block, code_span, prose
from perfcamp.orchestrator.wording import counted, duration, percent, short_hash

_MOST_DESCRIBED, _MOST_LISTED = 20, 8  # changes, and commits in a sentence


def as_data(outcome: Outcome, timeline: Timeline) -> dict[str, Any]:
    findings, status = outcome.findings, outcome.status
    return {
        "verdict": status.state,
        "runs": status.runs,
        "commits": len(timeline.measured),
        **asdict(timeline),
        **{
            name: getattr(findings, name)
            for name in ("old", "new", "threshold", "share", "where", "goals", "notes")
        },
        **{name: getattr(status, name) for name in ("elapsed", "limit", "seed", "hosts")},
        "directory": str(outcome.folder),
    }


class HistoryWording:
    """As `Wording`, for a history."""

    def __init__(
        self,
        outcome: Outcome,
        timeline: Timeline,
        code: Callable[[str], str],
        prose: Callable[[str], str] = str,
    ) -> None:
        self._outcome, self._timeline, self._code, self._prose = outcome, timeline, code, prose
        self._findings, self._status = outcome.findings, outcome.status
        self._comparing = Wording(outcome, code)

    @property
    def title(self) -> str:
        commits = f"{self._findings.old}..{self._findings.new}"
        return self._code(re.sub("[0-9a-f]{40,}", lambda found: short_hash(found[0]), commits))

    @property
    def headline(self) -> str:
        state = self._status.state
        worse = [change for change in self._timeline.changes if change.is_worse]
        if state == State.REGRESSED:
            commits = dict.fromkeys(self.commits(change) for change in worse if not change.is_accepted)
            return f"{state} (worse at {listing(commits, _MOST_LISTED)})"
        if state == State.CLEAN and worse:
            return f"{state} (no regression that is not accepted)"
        return f"{state} ({HEADLINES[state]})"

    @property
    def described(self) -> list[Culprit]:
        """Of very many changes, the regressions that count and the latest of the others."""
        changes = self._timeline.changes
        ranked = sorted(changes, key=lambda change: change.urgency, reverse=True)
        return [change for change in changes if change in ranked[:_MOST_DESCRIBED]]

    def commits(self, change: Culprit) -> str:
        since = "" if change.commits == 1 else f"{short_hash(change.since)}.."
        return self._code(since + short_hash(change.commit))

    def origin(self, change: Culprit) -> str:
        """The commit with its subject and author, or what is known of a range."""
        if change.is_gradual:
            return f"{self.commits(change)}, gradually over {counted(change.commits, 'commit')}"
        told = f"{self._code(shorten(change.subject))} by {self._code(change.author)}, {change.date}"
        if change.commits > 1:
            return f"{self.commits(change)}, of which only the last of {change.commits} works: {told}"
        return f"{self.commits(change)} {told}"

    def change(self, change: Culprit) -> str:
        return self._comparing.region(change) + (
            " (accepted)" if change.is_accepted and change.is_worse else ""
        )

    def summary(self) -> Iterator[str]:
        timeline, findings, status = self._timeline, self._findings, self._status
        if (more := len(timeline.changes) - len(self.described)) > 0:
            yield f"--json has {counted(more, 'more change')}."
        if status.state == State.FAILED:
            yield f"Nothing works. One run {self._code(self._outcome.old_failure)}"
        elif not timeline.measured and status.state == State.CLEAN:
            yield "Nothing was measured, since no commit changes a shipped file for good."
            return
        elif status.state not in (State.RUNNING, State.INTERRUPTED):
            yield from self._ruled_out()
        if not findings.is_paired:
            yield "These are stored, unpaired results. They cannot tell noise from change."
        new = f", {timeline.new_runs:,} of them new" if timeline.new_runs < status.runs else ""
        commits = f"{len(timeline.measured):,} of {counted(timeline.total + 1, 'commit')}"
        counts = f"{counted(status.runs, 'run')}{new}, on {commits}"
        yield f"This rests on {counts}. They took {duration(status.elapsed)}. Intervals have 95% confidence."

    def notes(self) -> Iterator[str]:
        findings, status, skipped = self._findings, self._status, self._timeline.skipped
        if skipped:
            named = listing((self._code(short_hash(row["commit"])) for row in skipped), _MOST_LISTED)
            yield f"Skipped, since they do not work: {named}. Of the last: {self._code(skipped[-1]['why'])}"
        if findings.where:
            yield f"The space is limited to {self._code(' and '.join(findings.where))}."
        if status.limit and status.state != State.CLEAN:
            yield LIMITS[status.limit]
        if status.state == State.REGRESSED:
            yield "To keep a known regression from failing this command, name its commit with --accept."
        yield from map(self._prose, findings.notes)

    def _ruled_out(self) -> Iterator[str]:
        findings, timeline, code = self._findings, self._timeline, self._code
        ways = (
            f"{'more' if goal == 'min' else 'less'} {code(metric)}" for metric, goal in findings.goals.items()
        )
        place = (
            "each configuration"
            if findings.method == "each"
            else f"any {percent(findings.share)} of the space"
        )
        for row in timeline.unsettled[-_MOST_LISTED:]:
            commits = code(f"{short_hash(row['since'])}..{short_hash(row['commit'])}")
            yield f"Not ruled out in {commits}: {self._prose(row['why'])}."
        if (more := len(timeline.unsettled) - _MOST_LISTED) > 0:
            yield f"Nor in {counted(more, 'earlier range')}."
        if timeline.settled:
            elsewhere = "Elsewhere, ruled" if timeline.changes or timeline.unsettled else "Ruled"
            change = f"{percent(findings.threshold)} {' or '.join(ways)} in {place}"
            yield f"{elsewhere} out with 95% confidence between each two measured commits: {change}."
        if timeline.longest:
            yield f"A change undone within {counted(timeline.longest, 'commit')} may have been missed."


def as_text(outcome: Outcome, timeline: Timeline) -> str:
    wording = HistoryWording(outcome, timeline, lambda text: f"`{text}`")
    sections = [
        "\n  ".join([wording.origin(change), wording.change(change), *example_lines(change)])
        for change in wording.described
    ]
    summary, notes = "\n".join(wording.summary()), "\n".join(wording.notes())
    return "\n\n".join(filter(None, [f"{wording.title}: {wording.headline}", *sections, summary, notes]))


def as_markdown(outcome: Outcome, timeline: Timeline) -> str:
    wording = HistoryWording(outcome, timeline, code_span, prose)
    blocks = [f"### perfcamp: {wording.headline}", wording.title]
    for change in wording.described:
        kind = "Worse" if change.is_worse else "Better"
        blocks += [
            f"**{kind}:** {wording.origin(change)}",
            f"{wording.change(change)}.",
            code_block(example_lines(change)),
        ]
    blocks += [*wording.summary(), "\n".join(f"- {note}" for note in wording.notes())]
    return "\n\n".join(filter(None, blocks)) + "\n"


def as_junit(outcome: Outcome, timeline: Timeline) -> str:
    """A test for each regression, and one for the verdict."""
    wording, state, cases = HistoryWording(outcome, timeline, str), outcome.status.state, []
    for change in (change for change in timeline.changes if change.is_worse):
        told = "\n".join([wording.origin(change), wording.change(change), *example_lines(change)])
        ending = "skipped" if change.is_accepted else "failure"
        cases.append(Case(f"{wording.commits(change)}: {change.where}", ending, wording.change(change), told))
    cases.append(
        Case("it has a verdict", "" if state in (State.CLEAN, State.REGRESSED) else "error", wording.headline)
    )
    return junit_of(
        "history", cases, outcome.status.elapsed, "\n".join([*wording.summary(), *wording.notes()])
    )
