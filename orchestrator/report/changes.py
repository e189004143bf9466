"""A comparison's result in words and as JSON. Each format marks users' text in its own way, by `code`."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from perfcamp.inventory.metrics import metric_named
from perfcamp.orchestrator.changes import EVERYWHERE, Change, Findings, Region
from perfcamp.orchestrator.records import State
from perfcamp.orchestrator.status import Status
from perfcamp.orchestrator.store.reader import StoreReader
from perfcamp.orchestrator.wording import counted, duration, percent, settings

_WIDE = 1.25  # the ratio of an interval's halves from which it is too lopsided to be written with ±
_HEADLINES = {
    State.CLEAN: "no regression",
    State.REGRESSED: "the new version is worse",
    State.UNDECIDED: "a regression is neither confirmed nor ruled out",
    State.FAILED: "nothing could be compared",
    State.RUNNING: "it is measuring",
    State.INTERRUPTED: "it was stopped, and the same command resumes it",
}
_LIMITS = {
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
            **asdict(findings),
            "regions": [asdict(region) for region in findings.regions if region.metric],
            "failing": [asdict(region) for region in findings.regions if not region.metric],
            "suspects": [suspect._asdict() for suspect in findings.suspects],
            "configurations": status.measured + status.failed,
            **{name: getattr(status, name) for name in ("elapsed", "limit", "seed", "hosts")},
            "directory": str(self.folder),
        }


class Wording:
    """The sentences of an outcome. `code` wraps a name, a condition or a message that is not perfcamp's."""

    def __init__(self, outcome: Outcome, code: Callable[[str], str]) -> None:
        self._outcome, self._code = outcome, code
        self._findings, self._status = outcome.findings, outcome.status

    @property
    def title(self) -> str:
        return f"{self._code(self._findings.new)} against {self._code(self._findings.old)}"

    @property
    def headline(self) -> str:
        return f"{self._status.state} ({_HEADLINES[self._status.state]})"

    def region(self, region: Region) -> str:
        share = percent(float(f"{region.share:.2g}" if region.share < 0.995 else 1))
        place = f"{self._code(region.where)} ({share} of the space)"
        if region.where == EVERYWHERE:
            place = "The whole space"
        if region.metric:
            return f"{place} {self._change(region.metric, region)}"
        if not region.is_worse:
            return f"{place} failed before, and works now"
        often = f" in {percent(round(region.change, 2))} of its runs" if region.change < 1 else ""
        return f"{place} worked before, and fails now{often}: {self._code(f'it {region.failure}')}"

    def summary(self) -> Iterator[str]:
        """What was ruled out, the change over the whole space, and what that rests on."""
        findings, status = self._findings, self._status
        if status.state == State.CLEAN:
            yield from map(self._ruled_out, findings.ruled_out)
        if status.state == State.FAILED and self._outcome.old_failure:
            yield f"Nothing works in the old version. One run {self._code(self._outcome.old_failure)}"
        for metric, change in findings.changes.items():
            yield f"Over the whole space, the new version {self._change(metric, change)}."
        configurations = counted(status.measured + status.failed, "configuration")
        counts = f"{counted(status.runs, 'run')} of {configurations}"
        yield f"This rests on {counts}, which took {duration(status.elapsed)}. Intervals have 95% confidence."

    def notes(self) -> Iterator[str]:
        findings, status, code = self._findings, self._status, self._code
        for suspect in findings.suspects:
            what = f"worse {code(suspect.metric)}" if suspect.metric else "new failures"
            place = "in the whole space" if suspect.where == EVERYWHERE else f"where {code(suspect.where)}"
            yield f"Suspected, and not confirmed: {what} {place}."
        for metric, share in findings.scattered.items():
            yield (
                f"{percent(round(share, 3))} of the configurations drawn have worse {code(metric)}, with no "
                f"condition in common. One is {code(settings(findings.unexplained[0]))}"
            )
        for side, values in findings.held.items():
            if values:
                yield f"Options that only the {side} version has were held at {code(settings(values))}"
        if status.limit and status.state != State.CLEAN:
            yield _LIMITS[status.limit]
        elif status.state == State.UNDECIDED:
            yield "Every row of the tables is compared. They differ by about the threshold."
        yield from findings.notes

    def _ruled_out(self, metric: str) -> str:
        findings, conditions = self._findings, self._findings.ruled_out[metric]
        way = "more" if findings.goals[metric] == "min" else "less"
        region = f"region of up to {conditions} conditions that holds " if conditions else ""
        change = f"{percent(findings.threshold)} {way} {self._code(metric)}"
        where = f"any {region}{percent(findings.share)} of the space"
        return f"Ruled out with 95% confidence: {change} in {where}."

    def _change(self, metric: str, change: Change) -> str:
        below, above = change.change - change.low, change.high - change.change
        digits = 2 if above >= 0.015 else 3
        amount = percent(round(abs(change.change), digits))
        if above > _WIDE * below > 0:
            amount += f" ({change.low:+.0%} to {change.high:+.0%})"
        else:
            amount += f" ± {percent(round((below + above) / 2, digits))}"
        if metric_named(metric).is_wall_time:
            return f"takes {amount} {'less time' if change.change < 0 else 'longer'}"
        return f"has {amount} {'less' if change.change < 0 else 'more'} {self._code(metric)}"


def example_lines(region: Region) -> list[str]:
    """The example, and the commands that run it. Those that both versions share are given once."""
    old, new = (region.commands.get(side, {}) for side in ("old", "new"))
    lines = [settings(region.example)]
    for step in ("build", "run"):
        both = {f"{side} {step}": own[step] for side, own in (("old", old), ("new", new)) if step in own}
        same = len(both) == 2 and old[step] == new[step]
        lines += [f"{step}: {new[step]}"] if same else [f"{name}: {line}" for name, line in both.items()]
    return lines + ([f"to repeat it: {new['try']}"] if "try" in new else [])


def as_text(outcome: Outcome) -> str:
    wording, sections = Wording(outcome, lambda text: f"`{text}`"), []
    for region in outcome.findings.regions:
        first, *commands = example_lines(region)
        sections.append("\n  ".join([wording.region(region), f"for example: {first}", *commands]))
    summary, notes = "\n".join(wording.summary()), "\n".join(wording.notes())
    return "\n\n".join(filter(None, [f"{wording.title}: {wording.headline}", *sections, summary, notes]))
