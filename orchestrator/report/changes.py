"""A comparison's result in words and as JSON. Each format marks users' text in its own way, by `code`."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

from perfcamp.inventory.errors import listing
from perfcamp.inventory.metrics import metric_named
from perfcamp.orchestrator.changes import EVERYWHERE, Change, Findings, Gap, Region
from perfcamp.orchestrator.records import State
from perfcamp.orchestrator.report.change_table import ChangeTable, interval, is_relative, rounded
from perfcamp.orchestrator.status import Status
from perfcamp.orchestrator.store.reader import StoreReader
from perfcamp.orchestrator.wording import aligned, counted, duration, percent, quantity, settings

MOST_DESCRIBED = 10  # regions that get a paragraph

_WIDE = 1.25  # the ratio of an interval's halves from which it is too lopsided to be written with ±
_SAMPLE_ROWS, _LIST_ROWS = 10, 30  # of the table in a terminal
_LONGEST_HEADLINE = 400  # characters of the conditions that it names
_MOST_FUNCTIONS = 3
_MOST_NAMED = 5  # configurations in a sentence
_GAPS = {
    "fails": "fails in both versions",
    "only old": "is only in the old version",
    "only new": "is only in the new version",
}
HEADLINES = {
    State.CLEAN: "no regression",
    State.REGRESSED: "the new version is worse",
    State.UNDECIDED: "a regression is neither confirmed nor ruled out",
    State.FAILED: "nothing could be compared",
    State.RUNNING: "it is measuring",
    State.INTERRUPTED: "it was stopped, and the same command resumes it",
}
LIMITS = {
    "max_runs": "It reached its limit of runs. To go on, run it again with a higher --max-runs.",
    "max_time": "It reached its time limit. To go on, run it again with a higher --max-time.",
    "max_configurations": "It reached `max_configurations`. To go on, run it again with --max-runs.",
}


@dataclass(frozen=True)
class Outcome:
    """A comparison as its folder has it."""

    folder: Path
    status: Status
    findings: Findings
    old_failure: str = ""  # how the old version first failed

    @classmethod
    def of(cls, store: StoreReader) -> "Outcome | None":
        """None if the store is a campaign's."""
        if not (findings := store.findings()):
            return None
        sides = (pair.old for _, pair in store.pairs() if pair.old and pair.old.failure)
        return cls(store.folder, store.status(), findings, next((side.failure for side in sides), ""))

    def to_data(self) -> dict[str, Any]:
        findings, status = self.findings, self.status
        first = findings.changes.get(next(iter(findings.goals)))
        return {
            "verdict": status.state,
            "runs": status.runs,
            "change": first and first.change,
            **{name: value for name, value in asdict(findings).items() if name != "timeline"},
            "regions": [asdict(region) for region in findings.regions if region.metric],
            "failing": [asdict(region) for region in findings.regions if not region.metric],
            "uncompared_share": findings.uncompared_share,
            "suspects": [suspect._asdict() for suspect in findings.suspects],
            "configurations": status.measured + status.failed,
            **{name: getattr(status, name) for name in ("elapsed", "limit", "seed", "hosts")},
            "directory": str(self.folder),
        }


class Wording:
    """The sentences of an outcome.

    `code` wraps a name, a condition or a message that is not perfcamp's. `prose` wraps a stored note.
    """

    def __init__(
        self, outcome: Outcome, code: Callable[[str], str], prose: Callable[[str], str] = str
    ) -> None:
        self._outcome, self._code, self._prose = outcome, code, prose
        self._findings, self._status = outcome.findings, outcome.status

    @property
    def title(self) -> str:
        return f"{self._code(self._findings.new)} against {self._code(self._findings.old)}"

    @property
    def headline(self) -> str:
        findings, state = self._findings, self._status.state
        meaning = HEADLINES[state]
        places = list(dict.fromkeys(region.where for region in findings.regions if region.is_worse))
        if state == State.REGRESSED and places != [EVERYWHERE]:
            named = ["everywhere" if where == EVERYWHERE else self._code(where) for where in places]
            fitting = sum(length <= _LONGEST_HEADLINE for length in accumulate(map(len, places)))
            meaning += f": {listing(named, max(fitting, 1))}"
        elif state == State.UNDECIDED and findings.is_incomplete:
            meaning = f"{_share(findings.uncompared_share)} of the space could not be compared"
        elif findings.method == "same":
            meaning = "the revisions ship the same files"
        return f"{state} ({meaning})"

    def region(self, region: Region) -> str:
        place = self._code(region.where)
        if region.where == EVERYWHERE:
            place = "The new version" if region.is_single else "The whole space"
        elif not (region.is_single and self._findings.method == "each"):
            place += f" ({_share(region.share)} of the space)"
        if region.metric:
            return f"{place} {self._change(region.metric, region)}"
        if not region.is_worse:
            return f"{place} failed before, and works now"
        often = f" in {percent(round(region.change, 2))} of its runs" if region.change < 1 else ""
        return f"{place} worked before, and fails now{often}: {self._code(f'it {region.failure}')}"

    @property
    def further_regions(self) -> str:
        more = len(self._findings.regions) - len(described_regions(self._findings))
        return (
            f"{counted(more, 'more difference')} of this kind {'is' if more == 1 else 'are'} confirmed."
            if more
            else ""
        )

    def gap(self, gap: Gap) -> str:
        examples = [self._code(settings(example)) for example in gap.examples]
        what = self._code(gap.where) if gap.where else listing(examples, _MOST_NAMED)
        what = "The whole space" if gap.where == EVERYWHERE else f"{what} ({_share(gap.share)} of the space)"
        return f"{what} {_GAPS[gap.cause]}" + (f": {self._code(f'it {gap.failure}')}" if gap.failure else ".")

    def summary(self) -> Iterator[str]:
        """What was ruled out or not compared, the change over the whole space, and what that rests on."""
        findings, status = self._findings, self._status
        if findings.method == "same":
            yield "Nothing was measured, since both revisions run the same program."
            return
        if not findings.is_paired:
            yield "These are stored, unpaired results. They cannot tell noise from change."
        if status.state == State.CLEAN:
            yield from map(self._ruled_out, findings.ruled_out)
        if status.state == State.FAILED and self._outcome.old_failure:
            yield f"Nothing works in the old version. One run {self._code(self._outcome.old_failure)}"
        else:
            yield from (f"Not compared: {self.gap(gap)}" for gap in findings.uncompared)
        count = status.measured + status.failed
        whole = {region.metric for region in findings.regions if region.where == EVERYWHERE}
        for metric, change in findings.changes.items():
            if metric not in whole and count > 1:
                yield f"Over the whole space, the new version {self._change(metric, change)}."
        if findings.is_paired:
            is_plain_suite = findings.is_suite and all(len(row.configuration) == 1 for row in findings.table)
            kind = "benchmark" if is_plain_suite and findings.table else "configuration"
            counts = f"{counted(status.runs, 'run')} of {counted(count, kind)}"
            took = duration(status.elapsed)
            yield f"This rests on {counts}, which took {took}. Intervals have 95% confidence."
        else:
            yield f"This rests on {counted(count, 'row')} of each."

    def notes(self) -> Iterator[str]:
        findings, status, code = self._findings, self._status, self._code
        for suspect in findings.suspects[:_MOST_NAMED]:
            what = f"worse {code(suspect.metric)}" if suspect.metric else "new failures"
            place = "in the whole space" if suspect.where == EVERYWHERE else f"where {code(suspect.where)}"
            yield f"Suspected, and not confirmed: {what} {place}."
        if (more := len(findings.suspects) - _MOST_NAMED) > 0:
            yield f"So {'is' if more == 1 else 'are'} {more:,} more."
        for metric, share in findings.scattered.items() if findings.method == "sample" else ():
            yield (
                f"{percent(round(share, 3))} of the configurations drawn have worse {code(metric)}, with no "
                f"condition in common. One is {code(settings(findings.unexplained[0]))}"
            )
        for side, values in findings.held.items():
            if values:
                yield f"Options that only the {side} version has were held at {code(settings(values))}"
        if findings.where:
            yield f"The space is limited to {code(' and '.join(findings.where))}."
        if findings.unmeasured and status.state != State.FAILED:
            yield f"{counted(findings.unmeasured, 'configuration')} did not get a run."
        if status.state != State.CLEAN and (step := self._next_step):
            yield step
        yield from map(self._prose, findings.notes)

    @property
    def _next_step(self) -> str:
        if self._status.limit:
            return LIMITS[self._status.limit]
        if self._status.state != State.UNDECIDED:
            return ""
        if self._findings.is_incomplete:
            return "To accept that, leave those configurations out with --where, or raise --share."
        if self._findings.is_paired:
            return (
                "More runs would hardly decide it: the change is near the threshold, or the noise is large."
            )
        return "Every row of the tables is compared. They differ by about the threshold."

    def _ruled_out(self, metric: str) -> str:
        findings, conditions = self._findings, self._findings.ruled_out[metric]
        way = "more" if findings.goals[metric] == "min" else "less"
        change = f"{percent(findings.threshold)} {way} {self._code(metric)}"
        rest = " that was compared" if findings.uncompared else ""
        if findings.method == "each" and not findings.is_paired:
            return f"No row{rest} has {change}."
        if findings.method == "each":
            where = f" in each configuration{rest}" if self._status.measured > 1 or rest else ""
        else:
            region = f"region of up to {conditions} conditions that holds " if conditions else ""
            where = f" in any {region}{percent(findings.share)} of the space{rest}"
        return f"Ruled out with 95% confidence: {change}{where}."

    def _change(self, metric: str, change: Change) -> str:
        if change.old is not None and change.new is not None and not is_relative(change):
            old, new = (
                quantity(value, self._status.units.get(metric, "")) for value in (change.old, change.new)
            )
            return f"goes from {old} to {new} in {self._code(metric)}"
        below, above = change.change - change.low, change.high - change.change
        amount = rounded(abs(change.change), change)
        if max(above, below) > _WIDE * min(above, below) > 0:
            amount += f" ({interval(change)})"
        elif self._findings.is_paired or above:
            amount += f" ± {rounded((below + above) / 2, change)}"
        if metric_named(metric).is_wall_time:
            return f"takes {amount} {'less time' if change.change < 0 else 'longer'}"
        return f"has {amount} {'less' if change.change < 0 else 'more'} {self._code(metric)}"


def _share(share: float) -> str:
    return percent(float(f"{share:.2g}") if share < 0.995 else 1)


def described_regions(findings: Findings) -> list[Region]:
    """The worst ones, and the largest gains."""
    worse = [region for region in findings.regions if region.is_worse]
    return [*worse[:MOST_DESCRIBED], *findings.regions[len(worse) :][-MOST_DESCRIBED // 2 :]]


def example_lines(region: Region) -> list[str]:
    """The example, and the commands that run it. Those that both versions share are given once."""
    old, new = (region.commands.get(side, {}) for side in ("old", "new"))
    example = settings(region.example)
    lines = [f"for example: {example}"] if example and not region.is_single else []
    for function in region.functions[:_MOST_FUNCTIONS]:
        before, after = (quantity(function[side], function["unit"]) for side in ("old", "new"))
        lines.append(f"in {function['name']} ({function['file']}): from {before} to {after}")
    for step in ("build", "run"):
        both = {f"{side} {step}": own[step] for side, own in (("old", old), ("new", new)) if step in own}
        same = len(both) == 2 and old[step] == new[step]
        lines += [f"{step}: {new[step]}"] if same else [f"{name}: {line}" for name, line in both.items()]
    return lines + ([f"to repeat it: {new['try']}"] if "try" in new else [])


def as_text(outcome: Outcome) -> str:
    wording, findings = Wording(outcome, lambda text: f"`{text}`"), outcome.findings
    sections = [
        "\n  ".join([wording.region(region), *example_lines(region)])
        for region in described_regions(findings)
    ]
    table = ChangeTable(findings, outcome.status.units)
    most = _LIST_ROWS if findings.method == "each" else _SAMPLE_ROWS
    if rows := table.rows[:most]:
        lines = aligned(
            table.header, ([row.label, *row.figures] for row in rows), (row.remark for row in rows)
        )
        more = len(table.rows) - most
        rest = [f"and {more:,} more, which --json and --html have"] if more > 0 else []
        sections += [wording.further_regions, "\n".join([*map(str.rstrip, lines.splitlines()), *rest])]
    summary, notes = "\n".join(wording.summary()), "\n".join(wording.notes())
    return "\n\n".join(filter(None, [f"{wording.title}: {wording.headline}", *sections, summary, notes]))
