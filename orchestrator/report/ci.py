"""A comparison for continuous integration: a Markdown summary, and JUnit XML."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from perfcamp.inventory.errors import shorten
from perfcamp.inventory.tables.cells import printable
from perfcamp.orchestrator.records import State
from perfcamp.orchestrator.report.changes import Outcome, Wording, example_lines

_LONGEST = 1000  # characters of a condition or a command. A comment on a pull request has a limited size.


def as_markdown(outcome: Outcome) -> str:
    wording = Wording(outcome, _code_span)
    blocks = [f"### perfcamp: {wording.headline}", wording.title]
    for region in outcome.findings.regions:
        kind = "Worse" if region.is_worse else "Better"
        example = "\n".join(f"    {_one_line(line)}" for line in example_lines(region))
        blocks += [f"**{kind}:** {wording.region(region)}. For example:", example]
    blocks += wording.summary()
    for note in wording.notes():
        blocks.append(f"- {_code_span(note) if note in outcome.findings.notes else note}")
    return "\n\n".join(blocks) + "\n"


def as_junit(outcome: Outcome) -> str:
    """A test for each metric, and one for failures. Their names stay the same from one change to the next."""
    wording, findings, status = Wording(outcome, printable), outcome.findings, outcome.status
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name="perfcamp compare", time=f"{status.elapsed:.3f}")
    told = "\n".join([wording.title, *wording.summary(), *map(printable, wording.notes())])
    for metric in (*findings.goals, None):
        name = f"{printable(metric)} is not worse" if metric else "no configuration newly fails"
        case = SubElement(suite, "testcase", classname="perfcamp.compare", name=name)
        regions = [region for region in findings.regions if region.metric == metric]
        lines: list[str] = []
        for region in regions:
            lines += map(printable, [wording.region(region), *example_lines(region)])
        if worse := [region for region in regions if region.is_worse]:
            SubElement(case, "failure", message=wording.region(worse[0])).text = "\n".join(lines)
        elif status.state == State.REGRESSED:
            SubElement(case, "skipped", message="Nothing was found, but it was not ruled out either.")
        elif status.state != State.CLEAN:
            SubElement(case, "error", message=wording.headline).text = told
        SubElement(case, "system-out").text = "\n".join([*lines, told])
    counts = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    suite.attrib |= {name: str(len(suite.findall(path))) for name, path in counts.items()}
    indent(root)
    return tostring(root, encoding="unicode", xml_declaration=False) + "\n"


def _one_line(text: str) -> str:
    return shorten(" ".join(printable(text).splitlines()), _LONGEST)


def _code_span(text: str) -> str:
    """Within it, no link, mention or HTML has any effect."""
    text = _one_line(text)
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{ticks} {text} {ticks}" if "`" in text or not text else f"`{text}`"
