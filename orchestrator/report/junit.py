"""A comparison as JUnit XML. The names of its tests stay the same from one change to the next."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from perfcamp.inventory.names import BENCHMARK
from perfcamp.inventory.tables.cells import printable
from perfcamp.orchestrator.changes import Region, Standing
from perfcamp.orchestrator.records import State
from perfcamp.orchestrator.report.change_table import ChangeTable
from perfcamp.orchestrator.report.changes import Outcome, Wording, example_lines

_NOT_RULED_OUT = "Nothing was found, but it was not ruled out either."


class Case(NamedTuple):
    """One test. Its `ending` is "failure", "error", "skipped", or empty if it has passed."""

    name: str
    ending: str = ""
    message: str = ""
    details: str = ""


def as_junit(outcome: Outcome) -> str:
    wording = Wording(outcome, str)
    told = "\n".join([wording.title, *wording.summary(), *wording.notes()])
    return junit_of("compare", _Cases(outcome, wording), outcome.status.elapsed, told)


def error_as_junit(command: str, message: str) -> str:
    return junit_of(command, [Case("it has a verdict", "error", message.partition("\n")[0], message)], 0, "")


def junit_of(command: str, cases: Iterable[Case], seconds: float, output: str) -> str:
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name=f"perfcamp {command}", time=f"{seconds:.3f}")
    for name, ending, message, details in cases:
        case = SubElement(suite, "testcase", classname=f"perfcamp.{command}", name=printable(name))
        if ending:
            SubElement(case, ending, message=printable(message)).text = printable(details)
        elif details:
            SubElement(case, "system-out").text = printable(details)
    SubElement(suite, "system-out").text = printable(output)
    counts = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    suite.attrib |= {name: str(len(suite.findall(path))) for name, path in counts.items()}
    indent(root)
    return tostring(root, encoding="unicode", xml_declaration=False) + "\n"


class _Cases:
    """A test for each configuration if all are run. Otherwise one for each metric, or a suite's benchmark."""

    def __init__(self, outcome: Outcome, wording: Wording) -> None:
        self._findings, self._state, self._wording = outcome.findings, outcome.status.state, wording
        self._table = ChangeTable(outcome.findings, outcome.status.units)

    def __iter__(self) -> Iterator[Case]:
        findings = self._findings
        cases = [*self._of_each(), *self._of_gaps()] if findings.method == "each" else [*self._of_sample()]
        yield from cases
        if findings.is_incomplete:
            gaps = "\n".join(map(self._wording.gap, findings.uncompared))
            yield Case("the space can be compared", "error", gaps.partition("\n")[0], gaps)
        elif self._state != State.CLEAN and not any(case.ending in ("failure", "error") for case in cases):
            yield Case("it has a verdict", "error", self._wording.headline)

    def _of_each(self) -> Iterator[Case]:
        names = self._table.header[1:]
        failing = {
            self._table.label(region.example) if region.is_single else region.where: region
            for region in self._findings.regions
            if region.is_worse and not region.metric
        }
        for label, figures, _, row in sorted(self._table.rows, key=lambda cells: cells.label):
            told = ", ".join(
                f"{name} {figure}" for name, figure in zip(names, figures, strict=True) if figure
            )
            if row.standing == Standing.WORSE:
                yield Case(label, "failure", f"{label} is worse: {told}", told)
            elif label not in failing:
                yield self._open(label, told) if row.standing == Standing.OPEN else Case(label, details=told)
        yield from (self._judged(name or "it works", [region]) for name, region in failing.items())

    def _of_gaps(self) -> Iterator[Case]:
        for gap in self._findings.uncompared:
            message = f"Not compared: {self._wording.gap(gap)}"
            yield from (
                Case(self._table.label(example) or "it works", "skipped", message) for example in gap.examples
            )

    def _of_sample(self) -> Iterator[Case]:
        findings = self._findings
        benchmarks = sorted(
            {str(row.configuration[BENCHMARK]) for row in findings.table if BENCHMARK in row.configuration}
        )
        for metric in findings.goals:
            regions = [region for region in findings.regions if region.metric == metric]
            if not (findings.is_suite and benchmarks):
                yield self._judged(f"{metric} is not worse", regions)
            for name in benchmarks if findings.is_suite else ():
                yield self._judged(name, [region for region in regions if region.example[BENCHMARK] == name])
        yield self._judged(
            "no configuration newly fails", [region for region in findings.regions if not region.metric]
        )

    def _judged(self, name: str, regions: Sequence[Region]) -> Case:
        told = "\n".join(
            line for region in regions for line in (self._wording.region(region), *example_lines(region))
        )
        if worse := [region for region in regions if region.is_worse]:
            return Case(name, "failure", self._wording.region(worse[0]), told)
        return Case(name, details=told) if self._state == State.CLEAN else self._open(name, told)

    def _open(self, name: str, told: str) -> Case:
        if self._state in (State.REGRESSED, State.CLEAN):
            return Case(name, "skipped", _NOT_RULED_OUT, told)
        return Case(name, "error", self._wording.headline, told)
